// The daemon's latest status. It is polled: a browser allows six connections to a host for all of its tabs together,
// and an event stream would hold one of them for each tab.

import { TokenNeeded, ask, siteUrl, toSeconds } from "./api.js";
import { loadColours } from "./colours.js";

const LOST_AFTER_S = 6;

export const daemon = {
  status: null,
  now: Date.now() / 1000, // By the daemon's clock, once it has answered.
  contact: "connecting", // Then "live", "lost" or "locked".
  connections: 0, // Counts each return to "live", after which the stored files may hold anything.
};

export function followDaemon(onNews) {
  let asking = false;
  async function poll() {
    if (asking) return;
    asking = true;
    try {
      const [status] = await Promise.all([ask("status", {}, LOST_AFTER_S), loadColours(LOST_AFTER_S)]);
      if (daemon.contact !== "live") daemon.connections += 1;
      Object.assign(daemon, { status, now: toSeconds(status.now_utc), contact: "live" });
    } catch (error) {
      Object.assign(daemon, error instanceof TokenNeeded ? { status: null, contact: "locked" } : { contact: "lost" });
    }
    asking = false;
    onNews();
  }
  new Worker(siteUrl("metronome.js")).onmessage = poll;
  poll();
}
