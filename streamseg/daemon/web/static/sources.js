// The row or tile of each source.

import { toSeconds } from "./api.js";
import { colourOf } from "./colours.js";
import { daemon } from "./daemon.js";
import { $, fromTemplate, isNarrow, setText } from "./dom.js";
import { incidentSource } from "./incidents.js";
import { loadStrips } from "./loading.js";
import { Strip } from "./strip.js";
import { choose, currentView } from "./view.js";
import { duration, words } from "./wording.js";

const RANKS = ["alarm", "down", "fine", "ended"];
const TILE_SCALES = [1, 0.9, 0.82, 0.76, 0.7, 0.65, 0.6];
const BEYOND_SCREEN_PIXELS = 200;

const main = $("main");
const rows = new Map();
let visibleStrips = [];
let fitted = null;

export const stripOf = (element) => element.matches?.("canvas") && rows.get(element.parentNode?.dataset.source)?.strip;

export function condition(source) {
  if (source.reason === "ended") return "ended";
  if (source.alarms.length) return "alarm";
  return source.up ? "fine" : "down";
}

export function renderSources(sources, view) {
  const names = new Set(sources.map(({ name }) => name));
  for (const [name, { element }] of rows) {
    if (names.has(name)) continue;
    element.remove();
    rows.delete(name);
  }
  const chosen = incidentSource(view);
  const rank = (source) => (source.name === chosen ? -1 : RANKS.indexOf(condition(source)));
  const focused = document.activeElement;
  [...sources].sort((a, b) => rank(a) - rank(b)).forEach((source, index) => {
    const row = rows.get(source.name) ?? addRow(source.name);
    if (main.children[index] !== row.element) main.insertBefore(row.element, main.children[index] ?? null);
    row.element.hidden = !view.shown.has(source.name);
    row.element.className = `${condition(source)}${source.name === chosen ? " chosen" : ""}`;
    fillRow(row, source);
  });
  if (focused !== document.activeElement) focused.focus({ preventScroll: true }); // Moving a row takes its focus away.
  fitTiles(sources, view);
  renderStrips(view);
}

// Only the timelines on the screen are loaded and drawn.
export function renderStrips(view) {
  visibleStrips = [...main.children].filter(isOnScreen).map((element) => rows.get(element.dataset.source).strip);
  for (const strip of visibleStrips) strip.measure();
  for (const strip of visibleStrips) strip.draw(view);
  loadStrips(() => visibleStrips);
}

function isOnScreen(element) {
  const { top, bottom, width } = element.getBoundingClientRect();
  return width && bottom > -BEYOND_SCREEN_PIXELS && top < innerHeight + BEYOND_SCREEN_PIXELS;
}

function addRow(name) {
  const element = fromTemplate("source");
  element.dataset.source = name;
  Object.assign($(".name", element), {
    textContent: name,
    onclick: () => choose({ find: currentView().find === name ? null : name }),
  });
  const canvas = $("canvas", element);
  canvas.ariaLabel = `Timeline of ${name}. The left and right arrows go through it, and plus and minus zoom.`;
  rows.set(name, { element, strip: new Strip(name, canvas) });
  return rows.get(name);
}

function fillRow({ element, strip }, source) {
  const alarms = condition(source) === "alarm" ? source.alarms : [];
  const lasted = (alarm) => duration(Math.round(daemon.now - toSeconds(alarm.since_utc)));
  const level = source.level_dbfs;
  const texts = {
    ".label span": source.up ? (source.label ?? "listening") : words(source.reason ?? "connecting"),
    ".title": source.title ?? "",
    ".alarms": alarms.map((each) => `▲ ${words(each.alarm)} ${lasted(each)}`).join("\n"),
    ".detail": source.detail ?? "",
    ".dbfs": level === null ? "" : `${Math.round(level)} dBFS`.replace("-", "−"),
  };
  for (const [selector, text] of Object.entries(texts)) setText($(selector, element), text);
  for (const selector of [".label span", ".title"]) $(selector, element).title = texts[selector];
  const swatch = $(".label i", element);
  swatch.className = source.up ? "" : "gap";
  swatch.style.background = source.label ? colourOf(source.label) : "";
  $(".meter i", element).style.transform = `scaleX(${Math.min(1, Math.max(0, 1 + (level ?? -60) / 60))})`;
  strip.follow(source);
}

// Names are never cut, so tiles shrink until all of them are on the screen.
function fitTiles(sources, { tiles, find, listed }) {
  const texts = sources.map(({ name, alarms, detail }) => [name, alarms.length, detail]);
  const layout = JSON.stringify([tiles, find, listed, innerWidth, innerHeight, main.offsetTop, texts]);
  if (layout === fitted) return;
  fitted = layout;
  for (const scale of TILE_SCALES) {
    main.style.setProperty("--scale", scale);
    if (!tiles || isNarrow() || main.offsetTop + main.offsetHeight <= innerHeight) break;
  }
}
