// What the user has chosen to see. It lives in the address, so that it can be bookmarked, sent on and gone back to.

import { toSeconds, toStamp } from "./api.js";
import { daemon } from "./daemon.js";
import { isNarrow } from "./dom.js";
import { matching } from "./find.js";

export const DAY_S = 86400;
const SHORTEST_S = 5;
const DEFAULT_S = 600;
const TILES_FROM = 41;
const GESTURE_ENDS_MS = 500;

const readAddress = () => new URLSearchParams(location.hash.slice(1));
const limited = (seconds) => Math.round(Math.min(DAY_S, Math.max(SHORTEST_S, seconds)));
let chosen = readAddress();
let unfinishedGesture = null;
let onChange = () => {};

export function followView(listener) {
  onChange = listener;
  addEventListener("hashchange", () => {
    clearTimeout(unfinishedGesture);
    chosen = readAddress();
    onChange();
  });
}

export function currentView() {
  const seconds = limited(Number(chosen.get("seconds")) || DEFAULT_S);
  const chosenEnd = toSeconds(chosen.get("end")?.replace(" ", "+")); // An unescaped + is read as a space.
  const live = !(chosenEnd > DAY_S);
  const end = live ? daemon.now : chosenEnd;
  const [find, incident] = [chosen.get("find") ?? "", chosen.get("incident")];
  const shown = new Set(matching(daemon.status?.sources.map(({ name }) => name) ?? [], find));
  const tiles = chosen.has("view") ? chosen.get("view") === "tiles" : shown.size >= TILES_FROM && !incident;
  const listed = chosen.has("list") ? chosen.get("list") === "on" : Boolean(incident) || !(tiles || isNarrow());
  const utc = chosen.get("zone")?.toLowerCase() === "utc";
  return { start: end - seconds, end, seconds, live, find, shown, tiles, listed, incident, utc };
}

// An empty value restores the default. The many changes of one gesture, such as a drag, are one step for Back.
export function choose(settings, { gesture = false } = {}) {
  for (const [key, value] of Object.entries(settings)) {
    if (value) chosen.set(key, value);
    else chosen.delete(key);
  }
  clearTimeout(unfinishedGesture);
  if (gesture) unfinishedGesture = setTimeout(writeAddress, GESTURE_ENDS_MS);
  else writeAddress();
  onChange();
}

function writeAddress() {
  if (`${chosen}` !== `${readAddress()}`) history.pushState(null, "", `#${`${chosen}`.replaceAll("%3A", ":")}`);
}

// The settings for a window in which `time` lies at `share` of the width. One that reaches the present is live.
export function windowAt(time, seconds, share = 0.5) {
  const length = limited(seconds);
  const end = Math.round(10 * (time + (1 - share) * length)) / 10;
  return { seconds: length, end: end < daemon.now ? toStamp(end).replace(".000", "") : null };
}

export function move(windows) {
  const { end, seconds } = currentView();
  choose(windowAt(end + windows * seconds, seconds, 1));
}

// `around` stays where it is on the screen. By default that is the middle, or the present in a live window.
export function resize(seconds, { around, gesture } = {}) {
  const view = currentView();
  const time = around ?? (view.live ? view.end + 1 : view.end - view.seconds / 2);
  choose(windowAt(time, seconds, Math.min(1, (time - view.start) / view.seconds)), { gesture });
}
