// Which names a search means, whatever its letter case, accents and spaces.

// It knows that ø is o and ł is l, which Unicode's decompositions do not.
const collator = new Intl.Collator("en", { usage: "search", sensitivity: "base" });
const fold = (text) => text.normalize("NFKD").replace(/\p{Mn}/gu, "").toUpperCase().replace(/\s+/g, " ").trim();
const same = (one, other) => collator.compare(one, other) === 0;

function holds(name, part) {
  return Array.from(name, (_, at) => name.slice(at, at + part.length)).some((each) => same(each, part));
}

// A whole name means that source alone. Anything else means every name that holds it.
export function matching(names, search) {
  const wanted = fold(search);
  if (!wanted) return names;
  if (names.includes(search)) return [search];
  const whole = names.filter((name) => same(fold(name), wanted));
  return whole.length ? whole : names.filter((name) => holds(fold(name), wanted));
}
