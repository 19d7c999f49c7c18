// One source's coloured timeline: stored pieces from the API, continued by the live status. Times are Unix seconds.

const LONGEST_OPEN_S = 65; // The daemon stores a piece at least once a minute.
const SHORTEST_REFRESH_S = 30;
const ALARM_COLOUR = "#ff4d38";

export const toSeconds = (stamp) => Date.parse(stamp) / 1000;
// Without any password that the address bar holds, which fetch would refuse.
export const apiUrl = (path) => new URL(`api/${path}`, location.origin + location.pathname);

export class Strip {
  pieces = [];
  pastAlarms = [];
  alarms = [];
  error = null;
  #loaded = { seconds: 0, at: 0 };

  constructor(source, canvas) {
    this.source = source;
    this.canvas = canvas;
  }

  forget() {
    this.pieces = [];
    this.#loaded = { seconds: 0, at: 0 };
  }

  // Pieces that came from the status are approximate, so the stored ones replace them from time to time.
  isDue(seconds) {
    const periodS = this.error ? SHORTEST_REFRESH_S : Math.max(SHORTEST_REFRESH_S, seconds / 60);
    return this.#loaded.seconds !== seconds || performance.now() / 1000 - this.#loaded.at > periodS;
  }

  async load(seconds) {
    this.#loaded = { seconds, at: performance.now() / 1000 };
    const bins = Math.min(4000, Math.max(50, Math.round(this.canvas.clientWidth / 2)));
    const query = new URLSearchParams({ source: this.source, seconds, bins });
    try {
      const response = await fetch(apiUrl(`timeline?${query}`), { signal: AbortSignal.timeout(70000) });
      const answer = await response.json();
      if (!response.ok) throw new Error(answer.error);
      const origin = toSeconds(answer.start_utc);
      const placed = (each) => ({ ...each, start: origin + each.start, end: origin + each.end });
      const stored = answer.pieces.map(placed);
      const until = stored.at(-1)?.end ?? 0;
      const live = this.pieces.filter((piece) => piece.end > until + 0.01);
      this.pieces = [...stored, ...live.map((piece) => ({ ...piece, start: Math.max(piece.start, until) }))];
      this.pastAlarms = answer.alarms.map(placed);
      this.error = null;
    } catch (error) {
      this.error = error.message;
    }
  }

  follow(status, now) {
    const alarms = status.alarms.map(({ alarm, since_utc }) => ({ alarm, start: toSeconds(since_utc), end: now }));
    if (alarms.length < this.alarms.length) this.#loaded.seconds = 0;
    this.alarms = alarms;
    if (!status.stored_until_utc || (status.up && !status.label)) return;
    const start = toSeconds(status.stored_until_utc);
    while (this.pieces.at(-1)?.start > start - 0.01) this.pieces.pop();
    const last = this.pieces.at(-1);
    if (last && last.end > start - 3) last.end = start;
    const what = status.up ? { label: status.label } : { reason: status.reason ?? "connecting" };
    this.pieces.push({ start, end: Math.min(now, start + LONGEST_OPEN_S), ...what });
  }

  at(time) {
    return [...this.pieces, ...this.pastAlarms, ...this.alarms].filter(({ start, end }) => start <= time && time < end);
  }

  draw(now, seconds, [width, height], colourOf) {
    const { canvas } = this;
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const context = canvas.getContext("2d");
    const toX = (time) => Math.round((1 - (now - time) / seconds) * width);
    const fill = ({ start, end }, style, leastWidth, top = 0) => {
      const [left, right] = [Math.max(0, toX(start)), toX(end)];
      if (right < 0) return;
      context.fillStyle = style;
      context.fillRect(left, top, Math.max(leastWidth, right - left), height);
    };
    context.clearRect(0, 0, width, height);
    for (const piece of this.pieces) if ("label" in piece) fill(piece, colourOf(piece.label), 0);
    for (const piece of this.pieces) if ("reason" in piece) fill(piece, hatching(context), 2 * devicePixelRatio);
    for (const alarm of [...this.pastAlarms, ...this.alarms]) {
      fill(alarm, "#000", 3 * devicePixelRatio, Math.round(height * 0.72));
      fill(alarm, ALARM_COLOUR, 3 * devicePixelRatio, Math.round(height * 0.78));
    }
    if (this.error) {
      context.fillStyle = "#fff";
      context.font = `${Math.min(height, 13 * devicePixelRatio)}px system-ui`;
      context.textBaseline = "middle";
      context.fillText(`No history: ${this.error}`, 6, height / 2);
    }
  }
}

let pattern;
function hatching(context) {
  if (!pattern) {
    const size = Math.round(6 * devicePixelRatio);
    const tile = Object.assign(document.createElement("canvas"), { width: size, height: size });
    const pen = tile.getContext("2d");
    pen.fillRect(0, 0, size, size);
    pen.fillStyle = "#8b96a5";
    for (let x = 0; x < size; x++) pen.fillRect(x, size - 1 - x, Math.ceil(devicePixelRatio), 1);
    pattern = context.createPattern(tile, "repeat");
  }
  return pattern;
}
