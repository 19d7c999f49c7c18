// What stays in sight wherever one has scrolled: the banner, the summary, the newest alarms and the tab's title.

import { daemon } from "./daemon.js";
import { $, setText } from "./dom.js";
import { condition } from "./sources.js";
import { choose } from "./view.js";
import { clock, count, duration, moment, words } from "./wording.js";

const STUCK_AFTER_S = 10;
const NEWEST_ALARMS = 5;

$("#sign-in").onclick = () => location.reload(); // The browser asks for the password when it loads a page.
$("#newest").onclick = () => {
  choose({ find: null, end: null, incident: null, list: null });
  scrollTo(0, 0);
};

export function renderHeader(view) {
  const { status, contact, now } = daemon;
  const sources = status?.sources ?? [];
  const inAlarm = sources.filter((source) => condition(source) === "alarm");
  const down = sources.filter((source) => !source.up && condition(source) !== "ended");
  const counts = Object.entries({ "in alarm": inAlarm.length, down: down.length });
  const troubles = counts.filter(([, number]) => number).map(([trouble, number]) => `${number} ${trouble}`);
  const { outage, warnings } = daemonTroubles(view);

  setText($("#banner span"), warnings.join("\n"));
  $("#banner").hidden = !warnings.length;
  $("#sign-in").hidden = contact !== "locked";
  document.body.classList.toggle("stale", Boolean(outage));
  document.title = [...(outage ? [outage] : troubles), "streamseg"].join(" · ");

  const summary = [count(sources.length, "source"), ...(troubles.length ? troubles : ["no alarms"])];
  if (view.find) summary.push(`${view.shown.size} shown`);
  setText($("#summary"), status ? summary.join(" · ") : "Not connected");
  $("#summary").classList.toggle("trouble", troubles.length > 0);
  setText($("#newest"), newestAlarms(inAlarm).join("   "));
  $("#newest").hidden = !inAlarm.length;
  setText($("#clock"), `${clock(now, view.utc)} ${view.utc ? "UTC" : "local"}`);
}

// With an `outage`, nothing on the page is live.
function daemonTroubles({ utc }) {
  const { status, contact, now } = daemon;
  if (contact === "locked") return { outage: "TOKEN NEEDED", warnings: ["This page needs the token."] };
  if (contact === "lost") {
    const since = status ? ` since ${moment(now, utc)}` : "";
    return { outage: "NO CONTACT", warnings: [`No contact with the daemon${since}. Nothing here is live.`] };
  }
  const warnings = [...(status?.problems ?? [])];
  if (status?.reload_error) warnings.push(`The last reload failed, and changed nothing: ${status.reload_error}`);
  if (!(status?.age_s > STUCK_AFTER_S)) return { warnings };
  const stuck = `The daemon has processed no audio for ${duration(Math.round(status.age_s))}.`;
  return { outage: "STUCK", warnings: [stuck, ...warnings] };
}

// In the order in which they tripped, which is not that of their faults' beginnings.
let tripped = [];
function newestAlarms(sources) {
  const active = sources.flatMap(({ name, alarms }) => alarms.map(({ alarm }) => `▲ ${name}: ${words(alarm)}`));
  tripped = [...active.filter((each) => !tripped.includes(each)), ...tripped.filter((each) => active.includes(each))];
  return tripped.slice(0, NEWEST_ALARMS);
}
