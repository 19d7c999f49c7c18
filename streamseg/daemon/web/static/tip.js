// Says what is at a point of a strip. A strip may be drawn in slices, so the facts always come from the daemon.

import { ask, toSeconds, toStamp } from "./api.js";
import { $ } from "./dom.js";
import { currentView } from "./view.js";
import { duration, moment, period, words } from "./wording.js";

const tip = $("#tip");
let wanted = null;
let asking = false;

export function hideTip() {
  wanted = null;
  tip.hidden = true;
}

// `pixels` is how far from `time` the user may have meant. Only the newest wish waits for an answer under way.
export async function showTip(strip, time, pixels) {
  wanted = { strip, time, pixels };
  if (asking) return;
  asking = true;
  for (let asked = null; wanted && wanted !== asked; ) {
    asked = wanted;
    const lines = await describe(asked);
    if (wanted) place(asked, lines);
  }
  asking = false;
}

async function describe({ strip, time, pixels }) {
  const { seconds, utc } = currentView();
  const query = { source: strip.name, at: toStamp(time), within: (pixels * seconds) / strip.canvas.clientWidth };
  try {
    const { alarms, pieces, more } = await ask("moment", query);
    const lines = [...alarms, ...pieces].map(({ alarm, label, reason, start_utc, end_utc, duration_s }) => {
      const what = alarm ? `alarm: ${words(alarm)}` : (label ?? `gap: ${words(reason)}`);
      const length = `${duration(duration_s)}${end_utc ? "" : " so far"}`;
      return `${what}, ${length}, ${period(toSeconds(start_utc), toSeconds(end_utc), utc)}`;
    });
    if (more) lines.push(`and ${more} more: zoom in`);
    return lines.length ? lines : [`nothing stored at ${moment(time, utc)}`];
  } catch (error) {
    return [`No history: ${error.message}`];
  }
}

// The tip stands above the strip, with a line that runs down through the point.
function place({ strip, time }, lines) {
  const { start, seconds } = currentView();
  const box = strip.canvas.getBoundingClientRect();
  const x = box.left + (box.width * (time - start)) / seconds;
  Object.assign(tip, { hidden: false, textContent: lines.join("\n") });
  tip.style.left = "0";
  const left = Math.max(4, Math.min(x - 20, document.documentElement.clientWidth - tip.offsetWidth - 4));
  Object.assign(tip.style, { left: `${left}px`, top: `${Math.max(0, box.top - tip.offsetHeight - 4)}px` });
  tip.style.setProperty("--line-left", `${x - left - 2}px`);
  tip.style.setProperty("--line-height", `${box.height + 6}px`);
}
