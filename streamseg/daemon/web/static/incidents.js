// The list of incidents, and the player of their clips.

import { ask, siteUrl, toSeconds, toStamp } from "./api.js";
import { daemon } from "./daemon.js";
import { $, create, fromTemplate, setText } from "./dom.js";
import { DAY_S, choose, windowAt } from "./view.js";
import { count, dateAndTime, day, duration, moment, parseDateAndTime, words } from "./wording.js";

const REFRESH_MS = 10_000; // A clip is stored some time after its alarm.
const MARGIN_S = 20;

const [panel, list, player, audio] = ["aside", "aside ol", "#player", "audio"].map((selector) => $(selector));
let loaded = { question: null, at: 0, rows: [], more: 0, problems: [] };
let loading = false;
let listedAs = null;
let playerShows = null;

// A source's name cannot hold a slash.
const keyOf = ({ source, alarm, start_utc }) => `${source}/${alarm}/${start_utc}`;
export const incidentSource = (view) => view.incident?.split("/")[0];

export function renderIncidents(view, onLoad) {
  panel.hidden = !view.listed || !daemon.status;
  if (!daemon.status) loaded = { ...loaded, question: null, rows: [] };
  renderPlayer(panel.hidden ? undefined : loaded.rows.find((row) => keyOf(row) === view.incident), view);
  if (panel.hidden) return;
  const { name, query } = scope(view);
  const question = JSON.stringify([query, daemon.connections, daemon.status.sources.map(({ alarms }) => alarms)]);
  if (question !== loaded.question || performance.now() - loaded.at > REFRESH_MS) load(question, query, onLoad);
  const rows = loaded.rows.filter((row) => view.shown.has(row.source));
  const number = `${loaded.more ? "The newest " : ""}${rows.length ? count(rows.length, "incident") : "No incidents"}`;
  const heading = `${number} ${name}${loaded.problems.length ? `, but ${loaded.problems[0]}` : ""}`;
  setText($("h2", panel), JSON.stringify(query) === loaded.query ? heading : "Looking for incidents…");
  renderList(rows, view);
}

// The last 24 hours, or the day that is being looked at.
function scope({ live, end, seconds, utc, shown }) {
  const only = shown.size === 1 ? { source: [...shown][0] } : {};
  if (live) return { name: "in the last 24 hours", query: { seconds: DAY_S, ...only } };
  const midnight = (time) => parseDateAndTime(`${dateAndTime(time, utc).slice(0, 10)}T00:00`, utc);
  const first = midnight(end - seconds / 2);
  const last = midnight(first + 1.5 * DAY_S);
  return { name: `on ${day(first, utc)}`, query: { seconds: last - first, end: toStamp(last), ...only } };
}

async function load(question, query, onLoad) {
  if (loading || daemon.contact !== "live" || document.hidden) return;
  loading = true;
  const answer = await ask("incidents", query).catch((error) => ({ rows: [], problems: [error.message] }));
  loaded = { question, query: JSON.stringify(query), at: performance.now(), ...answer };
  loading = false;
  onLoad();
}

function renderList(rows, { incident, utc }) {
  const content = JSON.stringify([utc, rows.map((row) => ({ ...row, duration_s: row.end_utc && row.duration_s }))]);
  if (content !== listedAs) {
    listedAs = content;
    const focusedKey = list.contains(document.activeElement) && document.activeElement.value;
    list.replaceChildren(...rows.map((row) => listItem(row, utc)));
    [...list.querySelectorAll("button")].find(({ value }) => value === focusedKey)?.focus({ preventScroll: true });
  }
  for (const button of list.querySelectorAll("button")) button.ariaPressed = button.value === incident;
}

function listItem(row, utc) {
  const item = fromTemplate("incident");
  const texts = {
    ".source": row.source,
    ".kind": `${words(row.alarm)}, ${row.end_utc ? duration(row.duration_s) : "still open"}`,
    ".when": `${moment(toSeconds(row.start_utc), utc)}${row.clips.length ? "  ▶" : ""}`,
    ".message": row.message ?? "",
    ".on-air": row.title ? `On air: ${row.title}` : "",
  };
  for (const [selector, text] of Object.entries(texts)) setText($(selector, item), text);
  item.classList.toggle("open", !row.end_utc);
  Object.assign($("button", item), { value: keyOf(row), onclick: () => goTo(row) });
  return item;
}

// The window holds the whole incident, or its beginning if that is too long.
function goTo(row) {
  const start = toSeconds(row.start_utc);
  const seconds = Math.min(DAY_S, 1.5 * row.duration_s + 2 * MARGIN_S);
  const share = Math.max(0.1, (1 - row.duration_s / seconds) / 2);
  choose({ ...windowAt(start, seconds, share), incident: keyOf(row) });
  $("#content").scrollIntoView();
  if (row.clips.length) play(row.clips[0]);
}

function renderPlayer(row, { utc }) {
  const content = JSON.stringify(row && [keyOf(row), row.clips, utc]);
  if (content === playerShows) return;
  playerShows = content;
  const clips = row?.clips ?? [];
  player.hidden = !row;
  audio.hidden = $("nav", player).hidden = !clips.length;
  if (row) setText($("p", player), `${row.source}: ${words(row.alarm)}${clips.length ? "" : ". It has no clip."}`);
  $("nav", player).replaceChildren(...clips.map(clipButton));
  cue(clips.find(isCued) ?? clips[0]);
}

const clipButton = (clip) =>
  create("button", { textContent: `▶ ${clip.edge}`, value: clip.url, onclick: () => play(clip) });
const isCued = (clip) => audio.src === siteUrl(clip.url).href;

function cue(clip) {
  if (!clip) {
    audio.removeAttribute("src");
    audio.load();
  } else if (!isCued(clip)) audio.src = siteUrl(clip.url);
  for (const button of $("nav", player).children) button.ariaPressed = button.value === clip?.url;
}

function play(clip) {
  cue(clip);
  audio.currentTime = 0;
  audio.play().catch(() => {}); // Another clip was chosen meanwhile, or this one failed, which `onerror` reports.
}

audio.onerror = () => setText($("p", player), "This clip cannot be played. It may have been deleted.");
