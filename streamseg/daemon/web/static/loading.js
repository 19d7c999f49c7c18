// Fetches the stored timelines that strips lack. It asks for a few at a time, so that the screen fills as they come
// and other questions get their turn.

import { ask, toStamp } from "./api.js";
import { daemon } from "./daemon.js";
import { currentView } from "./view.js";

const BATCH_STRIPS = 25;
const BATCH_CHARACTERS = 4000; // Proxies refuse addresses of more than 8 kB.
const BATCHES_AT_ONCE = 2; // The daemon reads the next while we draw the last.

const underWay = new Set();
let batches = 0;

export async function loadStrips(visibleStrips) {
  const view = currentView();
  if (batches >= BATCHES_AT_ONCE || daemon.contact !== "live" || document.hidden) return;
  const due = visibleStrips().filter((strip) => !underWay.has(strip) && strip.isDue(view));
  due.sort((a, b) => a.loadedAt - b.loadedAt);
  if (!due.length) return;
  const query = new URLSearchParams({ seconds: view.seconds, bins: due[0].bins });
  if (!view.live) query.set("end", toStamp(view.end));
  const batch = [];
  for (const strip of due.filter(({ bins }) => bins === due[0].bins)) {
    if (batch.length === BATCH_STRIPS || `${query}`.length > BATCH_CHARACTERS) break;
    query.append("source", strip.name);
    underWay.add(strip);
    batch.push({ strip, accept: strip.expect(view) });
  }
  batches += 1;
  loadStrips(visibleStrips);
  const answer = await ask("timelines", query).catch((error) => ({ error: error.message }));
  const latestView = currentView();
  batch.forEach(({ strip, accept }, index) => {
    accept(answer.timelines?.[index] ?? answer);
    strip.draw(latestView);
    underWay.delete(strip);
  });
  batches -= 1;
  loadStrips(visibleStrips);
}
