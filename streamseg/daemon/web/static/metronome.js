// A worker that ticks each second. A hidden tab's own timers run once a minute, and its title would show alarms late.

setInterval(() => postMessage(null), 1000);
