// The page. Names, titles and labels come from strangers, so they only ever become text nodes.

import { Strip, apiUrl, toSeconds } from "./strip.js";

const LOST_AFTER_MS = 6000;
const RETRY_MS = 2000;
const STUCK_AFTER_S = 10;
const TILES_FROM = 41;
const TICKS_S = [15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];
const RANKS = ["alarm", "down", "fine", "ended"];

const $ = (selector, root = document) => root.querySelector(selector);
const main = $("main");
const rows = new Map();
const colours = new Map();
let spareColours = [];
let status = null;
let lost = false;
let loading = false;

// The settings live in the address, so that a wall screen can be pointed at them.
function settings() {
  const given = new URLSearchParams(location.hash.slice(1));
  const find = given.get("find") ?? "";
  const names = (status?.sources ?? []).map(({ name }) => name);
  const matching = names.filter((name) => name.toLowerCase().includes(find.toLowerCase()));
  const shown = new Set(names.includes(find) ? [find] : matching);
  return {
    find,
    shown,
    seconds: Math.min(86400, Math.max(10, Number(given.get("seconds")) || 600)),
    view: given.get("view") ?? (shown.size >= TILES_FROM ? "tiles" : "rows"),
    utc: given.get("zone") === "utc",
  };
}

function choose(key, value) {
  const given = new URLSearchParams(location.hash.slice(1));
  if (value) given.set(key, value);
  else given.delete(key);
  history.replaceState(null, "", `#${given}`);
  render();
}

function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

const words = (name) => name.replaceAll("_", " ");
const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;
const offsetS = (time, utc) => (utc ? 0 : -60 * new Date(time * 1000).getTimezoneOffset());
const clock = (time, utc) => new Date((time + offsetS(time, utc)) * 1000).toISOString().slice(11, 19);

function duration(seconds) {
  if (seconds < 100) return `${Math.max(0, Math.round(seconds))} s`;
  if (seconds < 6000) return `${Math.round(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86400)} d`;
}

function addToLegend(text, swatch) {
  const item = document.createElement("li");
  item.append(swatch, text);
  $("#legend").insertBefore(item, swatch.className ? null : ($("#legend .gap")?.parentNode ?? null));
}

function colourOf(label, colour) {
  if (!colours.has(label)) {
    colours.set(label, colour ?? spareColours[0]);
    if (!colour) spareColours.push(spareColours.shift());
    const swatch = document.createElement("i");
    swatch.style.background = colours.get(label);
    addToLegend(label, swatch);
  }
  return colours.get(label);
}

function condition(source) {
  if (source.alarms.length) return "alarm";
  if (source.reason === "ended") return "ended";
  return source.up ? "fine" : "down";
}

// Only the timelines on the screen are loaded and drawn.
const sight = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      const row = rows.get(target.dataset.source);
      if (row) row.visible = isIntersecting;
      if (row && !isIntersecting) row.strip.forget();
    }
    render();
  },
  { rootMargin: "200px" },
);

function addRow(name) {
  const element = $("#source").content.firstElementChild.cloneNode(true);
  const [title, swatch, label, alarms, meter, dbfs, canvas] = [
    ".title", ".label i", ".label span", ".alarms", ".meter i", ".dbfs", "canvas",
  ].map((selector) => $(selector, element));
  element.dataset.source = name;
  Object.assign($(".name", element), { textContent: name, value: name, title: name });
  canvas.ariaLabel = `Timeline of ${name}`;
  rows.set(name, { element, title, swatch, label, alarms, meter, dbfs, strip: new Strip(name, canvas), visible: false });
  sight.observe(element);
  return rows.get(name);
}

function fillRow(row, source, now) {
  const absent = words(source.reason ?? "connecting");
  const alarms = source.alarms.map((each) => `▲ ${words(each.alarm)} ${duration(now - toSeconds(each.since_utc))}`);
  const level = source.level_dbfs;
  row.element.className = condition(source);
  setText(row.title, (row.title.title = source.title ?? ""));
  setText(row.label, (row.label.title = source.up ? (source.label ?? "listening") : absent));
  setText(row.alarms, alarms.join("\n"));
  setText(row.dbfs, level === null ? "" : `${Math.round(level)} dBFS`.replace("-", "−"));
  row.swatch.className = source.up ? "" : "gap";
  row.swatch.style.background = source.label ? colourOf(source.label) : "";
  row.meter.style.transform = `scaleX(${Math.min(1, Math.max(0, 1 + (level ?? -60) / 60))})`;
}

function renderRows(now, { shown, seconds }) {
  const names = new Set(status.sources.map(({ name }) => name));
  for (const [name, { element }] of rows) {
    if (names.has(name)) continue;
    sight.unobserve(element);
    element.remove();
    rows.delete(name);
  }
  const ordered = [...status.sources].sort((a, b) => RANKS.indexOf(condition(a)) - RANKS.indexOf(condition(b)));
  const visible = [];
  ordered.forEach((source, index) => {
    const row = rows.get(source.name) ?? addRow(source.name);
    if (main.children[index] !== row.element) main.insertBefore(row.element, main.children[index] ?? null);
    row.element.hidden = !shown.has(source.name);
    fillRow(row, source, now);
    if (!row.visible || row.element.hidden) return;
    row.strip.follow(source, now - status.age_s);
    visible.push(row.strip);
  });
  const sizes = visible.map(({ canvas }) => [canvas.clientWidth, canvas.clientHeight]);
  const toPixels = (length) => Math.round(length * devicePixelRatio);
  visible.forEach((strip, index) => strip.draw(now, seconds, sizes[index].map(toPixels), colourOf));
  loadHistory();
}

async function loadHistory() {
  if (loading) return;
  loading = true;
  while (!lost) {
    const { seconds } = settings();
    const inOrder = [...main.children].map((element) => rows.get(element.dataset.source));
    const strip = inOrder.find((row) => row.visible && row.strip.isDue(seconds))?.strip;
    if (!strip) break;
    await strip.load(seconds);
    strip.draw(toSeconds(status.now_utc), settings().seconds, [strip.canvas.width, strip.canvas.height], colourOf);
  }
  loading = false;
}

function renderAxis(now, { seconds, utc }) {
  const axis = $("#axis");
  const room = 5 * parseFloat(getComputedStyle(axis).fontSize);
  const step = TICKS_S.find((each) => (each / seconds) * axis.clientWidth > 1.2 * room) ?? TICKS_S.at(-1);
  const ticks = [];
  for (let time = now - ((now + offsetS(now, utc)) % step); time > now - seconds; time -= step) {
    const share = 1 - (now - time) / seconds;
    if ((1 - share) * axis.clientWidth < 0.7 * room) continue;
    const tick = document.createElement("span");
    tick.textContent = clock(Math.round(time), utc).slice(0, step < 60 ? 8 : 5);
    tick.style.left = `${100 * share}%`;
    ticks.push(tick);
  }
  axis.replaceChildren(...ticks);
}

function renderHeader(now, chosen) {
  const alarms = status.sources.filter((source) => source.alarms.length).length;
  const down = status.sources.filter((source) => !source.up && source.reason !== "ended").length;
  const troubles = [alarms && `${alarms} in alarm`, down && `${down} down`].filter(Boolean);
  const shown = chosen.find && `${chosen.shown.size} shown`;
  const parts = [count(status.sources.length, "source"), ...(troubles.length ? troubles : ["no alarms"]), shown];
  setText($("#summary"), parts.filter(Boolean).join(" · "));
  $("#summary").classList.toggle("trouble", troubles.length > 0);
  setText($("#clock"), `${clock(now, chosen.utc)} ${chosen.utc ? "UTC" : "local"}`);
  $("#clock").value = chosen.utc ? "" : "utc";
  $("#find").value = chosen.find;
  for (const button of document.querySelectorAll("nav button")) {
    button.ariaPressed = String(chosen[button.name]) === button.value;
  }
  return troubles;
}

function render() {
  const chosen = settings();
  const now = status && toSeconds(status.now_utc);
  const stuck = status?.age_s > STUCK_AFTER_S;
  let warnings = status?.problems ?? [];
  if (stuck) warnings = [`The daemon has processed no audio for ${duration(status.age_s)}.`, ...warnings];
  if (lost) warnings = [`No contact with the daemon${now ? ` since ${clock(now, chosen.utc)}` : ""}. Nothing here is live.`];
  setText($("#banner"), warnings.join("\n"));
  $("#banner").hidden = !warnings.length;
  document.body.classList.toggle("stale", lost || stuck);
  document.body.classList.toggle("tiles", chosen.view === "tiles");
  const troubles = status ? renderHeader(now, chosen) : [];
  document.title = [...(lost ? ["NO CONTACT"] : stuck ? ["STUCK"] : troubles), "streamseg"].join(" · ");
  if (!status) return;
  renderRows(now, chosen);
  renderAxis(now, chosen);
}

function showTip({ target, offsetX, clientX, clientY }) {
  const tip = $("#tip");
  const row = target instanceof HTMLCanvasElement && rows.get(target.parentNode.dataset.source);
  tip.hidden = !row;
  if (!row) return;
  const { seconds, utc } = settings();
  const time = toSeconds(status.now_utc) - seconds * (1 - offsetX / target.clientWidth);
  const lines = row.strip.at(time).map(({ label, reason, alarm, start, end }) => {
    const what = label ?? (reason ? `gap: ${words(reason)}` : `alarm: ${words(alarm)}`);
    return `${what}, ${clock(start, utc)} to ${clock(end, utc)} (${duration(end - start)})`;
  });
  tip.textContent = lines.join("\n") || `nothing stored at ${clock(time, utc)}`;
  tip.style.left = `${Math.max(0, Math.min(clientX, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${Math.max(0, clientY - tip.offsetHeight - 12)}px`;
}

async function loadColours() {
  const palette = await (await fetch(apiUrl("colours"), { signal: AbortSignal.timeout(LOST_AFTER_MS) })).json();
  spareColours = palette.spare;
  for (const [label, colour] of Object.entries(palette.labels)) colourOf(label, colour);
  for (const kind of ["gap", "alarm"]) addToLegend(kind, Object.assign(document.createElement("i"), { className: kind }));
}

// Returns when the stream fails or falls silent. A hung daemon or a pulled cable causes no error of its own.
function listen() {
  const events = new EventSource(apiUrl("events"));
  return new Promise((resolve) => {
    let watchdog = setTimeout(resolve, LOST_AFTER_MS);
    events.onerror = resolve;
    events.addEventListener("status", ({ data }) => {
      clearTimeout(watchdog);
      watchdog = setTimeout(resolve, LOST_AFTER_MS);
      if (lost) for (const { strip } of rows.values()) strip.forget();
      [status, lost] = [JSON.parse(data), false];
      render();
    });
  }).finally(() => events.close());
}

document.addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLButtonElement)) return;
  choose(target.name, target.name === "find" && target.value === settings().find ? "" : target.value);
});
$("#find").addEventListener("input", ({ target }) => choose("find", target.value));
for (const type of ["pointermove", "pointerdown"]) document.addEventListener(type, showTip);
for (const type of ["resize", "hashchange"]) addEventListener(type, render);

for (;;) {
  try {
    if (!colours.size) await loadColours();
    await listen();
  } catch (error) {
    console.warn(error);
  }
  lost = true;
  render();
  await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
}
