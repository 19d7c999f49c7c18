// The dates and times above the timelines.

import { $, create, setText } from "./dom.js";
import { clock, day, offsetS, period } from "./wording.js";

const STEPS_S = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];
const ZONE_GRID_S = 900; // Every zone's offset is a multiple of this.
const TICK_EM = 5.5;

export function renderAxis({ start, end, seconds, live, utc }) {
  setText($("#range"), live ? "" : `Looking back: ${period(start, end, utc)}`);
  const axis = $("#axis");
  if (!axis.clientWidth) return;
  const tickS = (seconds * TICK_EM * parseFloat(getComputedStyle(axis).fontSize)) / axis.clientWidth;
  const step = STEPS_S.find((each) => each > tickS) ?? STEPS_S.at(-1);
  const grid = Math.min(step, ZONE_GRID_S);
  const ticks = [];
  let lastDay = null;
  for (let time = Math.ceil(start / grid) * grid; time < end - 0.8 * tickS; time += grid) {
    if ((time + offsetS(time, utc)) % step) continue;
    const date = day(time, utc);
    const text = `${date === lastDay ? "" : date}\n${clock(time, utc).slice(0, step < 60 ? 8 : 5)}`;
    const tick = create("span", { textContent: text.trim() });
    tick.style.left = `${(100 * (time - start)) / seconds}%`;
    ticks.push(tick);
    lastDay = date;
  }
  axis.replaceChildren(...ticks);
}
