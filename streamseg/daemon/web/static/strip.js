// One source's coloured timeline: what its files hold, and after that the span or gap that is still open.

import { toSeconds } from "./api.js";
import { colourOf } from "./colours.js";
import { daemon } from "./daemon.js";
import { create } from "./dom.js";

const ALARM_COLOUR = "#ff4d38";
const PIXELS_PER_BIN = 2;
const RETRY_S = 5;
const ROUNDING_S = 0.01;

const monotonicS = () => performance.now() / 1000;

export class Strip {
  #source = null;
  #size = { width: 0, height: 0 };
  #loaded = { question: null, at: 0, until: 0, pieces: [], alarms: [], error: null };
  #open = [];

  constructor(name, canvas) {
    this.name = name;
    this.canvas = canvas;
  }

  get bins() {
    return Math.min(4000, Math.max(20, Math.round(this.#size.width / PIXELS_PER_BIN)));
  }

  get loadedAt() {
    return this.#loaded.at;
  }

  // Apart from drawing, because reading a size between two changes makes the browser lay the page out again.
  measure() {
    this.#size = { width: this.canvas.clientWidth, height: this.canvas.clientHeight };
  }

  follow(source) {
    this.#source = source;
    // The piece that was open stays until its stored form has come, or the strip would blink.
    if (!this.#isBehind()) this.#open = openPieces(source);
  }

  isDue(view) {
    const { question, at, error } = this.#loaded;
    if (question !== this.#question(view)) return true;
    const waitS = error ? RETRY_S : Math.max(0.5, view.seconds / this.#size.width);
    return (error || this.#isBehind()) && monotonicS() - at > waitS;
  }

  // Call this when asking for the stored timeline, and what it returns with the answer.
  expect(view) {
    const question = this.#question(view);
    const isStoredToItsEnd = !view.live && toSeconds(this.#source.stored_until_utc) > view.end;
    return ({ start_utc, pieces = [], alarms = [], error = null }) => {
      const origin = toSeconds(start_utc);
      const placed = (each) => ({ ...each, start: origin + each.start, end: origin + each.end });
      const until = isStoredToItsEnd ? Infinity : origin + (pieces.at(-1)?.end ?? 0);
      const stored = { pieces: pieces.map(placed), alarms: alarms.map(placed) };
      this.#loaded = { question, at: monotonicS(), until, error, ...stored };
      this.#open = openPieces(this.#source);
    };
  }

  // Everything that is drawn, later things over earlier ones.
  marks() {
    const pieces = [...this.#open, ...this.#loaded.pieces];
    const active = this.#source.alarms.map((each) => ({ ...each, start: toSeconds(each.since_utc), end: daemon.now }));
    const [spans, gaps] = ["label", "reason"].map((key) => pieces.filter((piece) => key in piece));
    return [...spans, ...gaps, ...this.#loaded.alarms, ...active];
  }

  draw(view) {
    const { canvas } = this;
    const [width, height] = [this.#size.width, this.#size.height].map((each) => Math.round(each * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const context = canvas.getContext("2d");
    const toX = (time) => Math.round(Math.min(1, Math.max(0, (time - view.start) / view.seconds)) * width);
    const fill = ({ start, end }, style, leastPixels, top = 0) => {
      const least = Math.round(leastPixels * devicePixelRatio);
      context.fillStyle = style;
      const left = Math.min(toX(start), width - least);
      context.fillRect(left, Math.round(top * height), Math.max(least, toX(end) - left), height);
    };
    context.clearRect(0, 0, width, height);
    for (const mark of this.marks().filter(({ start, end }) => end > view.start && start < view.end)) {
      if ("label" in mark) fill(mark, colourOf(mark.label), 0);
      else if ("reason" in mark) fill(mark, hatching(context), 2);
      else {
        fill(mark, "#000", 3, 0.68);
        fill(mark, ALARM_COLOUR, 3, 0.75);
      }
    }
    if (this.#loaded.error) {
      const font = `${Math.min(height, 13 * devicePixelRatio)}px system-ui`;
      Object.assign(context, { fillStyle: "#fff", font, textBaseline: "middle" });
      context.fillText(`No history: ${this.#loaded.error}`, 6, height / 2);
    }
    canvas.ariaBusy = this.#loaded.question !== this.#question(view);
  }

  #question({ live, end, seconds }) {
    return JSON.stringify([live || end, seconds, this.bins, this.#source.alarms, daemon.connections]);
  }

  #isBehind() {
    return toSeconds(this.#source.stored_until_utc) > this.#loaded.until + ROUNDING_S;
  }
}

function openPieces({ stored_until_utc, unstored }) {
  const edges = [stored_until_utc, ...unstored.map(({ end_utc }) => end_utc)].map(toSeconds);
  return unstored.map((piece, index) => ({ ...piece, start: edges[index], end: edges[index + 1] }));
}

let pattern;
function hatching(context) {
  if (!pattern) {
    const size = Math.round(6 * devicePixelRatio);
    const tile = create("canvas", { width: size, height: size });
    const pen = tile.getContext("2d");
    pen.fillRect(0, 0, size, size);
    pen.fillStyle = "#8b96a5";
    for (let x = 0; x < size; x++) pen.fillRect(x, size - 1 - x, Math.ceil(devicePixelRatio), 1);
    pattern = context.createPattern(tile, "repeat");
  }
  return pattern;
}
