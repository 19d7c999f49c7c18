// What the mouse, a finger and the keyboard do on a strip.

import { ZOOM } from "./controls.js";
import { $ } from "./dom.js";
import { stripOf } from "./sources.js";
import { hideTip, showTip } from "./tip.js";
import { choose, currentView, move, resize, windowAt } from "./view.js";

const REACH_PIXELS = { mouse: 3, pen: 3, touch: 8 };
const DRAG_FROM_PIXELS = 6;
const WHEEL_PIXELS_TO_DOUBLE = 150;

let drag = null;
let cursor = null; // The time that the keyboard is at.

function onStrips(type, handle) {
  const listener = (event) => stripOf(event.target) && handle(event, stripOf(event.target), currentView());
  $("main").addEventListener(type, listener, { passive: false });
}

const timeAt = ({ offsetX, target }, { start, seconds }) => start + (seconds * offsetX) / target.clientWidth;
const point = (event, strip, view) => showTip(strip, timeAt(event, view), REACH_PIXELS[event.pointerType] ?? 3);

onStrips("pointerdown", (event, strip, view) => {
  if (event.button) return;
  drag = { x: event.clientX, view, moving: false };
  event.target.setPointerCapture(event.pointerId);
  point(event, strip, view);
});

onStrips("pointermove", (event, strip, view) => {
  const pixels = drag ? event.clientX - drag.x : 0;
  if (!drag?.moving && Math.abs(pixels) < DRAG_FROM_PIXELS) return point(event, strip, view);
  drag.moving = true;
  const { end, seconds } = drag.view;
  choose(windowAt(end - (seconds * pixels) / event.target.clientWidth, seconds, 1), { gesture: true });
});

for (const type of ["pointerup", "pointercancel"]) {
  addEventListener(type, () => {
    if (drag?.moving) choose({});
    drag = null;
  });
}

onStrips("dblclick", (event, _, view) => resize(view.seconds / ZOOM, { around: timeAt(event, view) }));

// A touchpad's pinch also arrives as a wheel with Ctrl. The plain wheel is left to scroll the page.
onStrips("wheel", (event, _, view) => {
  if (!event.ctrlKey) return;
  event.preventDefault();
  const change = view.seconds * (2 ** (event.deltaY / WHEEL_PIXELS_TO_DOUBLE) - 1);
  const wholeChange = Math.sign(change) * Math.ceil(Math.abs(change));
  resize(view.seconds + wholeChange, { around: timeAt(event, view), gesture: true });
});

onStrips("keydown", (event, strip, view) => {
  const around = cursor > view.start && cursor < view.end ? cursor : undefined;
  const action = {
    ArrowLeft: () => step(strip, view, around ?? view.end, -1),
    ArrowRight: () => step(strip, view, around ?? view.start, 1),
    PageUp: () => move(-1),
    PageDown: () => move(1),
    "+": () => resize(view.seconds / ZOOM, { around }),
    "-": () => resize(view.seconds * ZOOM, { around }),
    Escape: hideTip,
  }[event.key === "=" ? "+" : event.key];
  if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  action();
});

// To the middle of the next thing that is drawn, or on to the next window if there is none.
function step(strip, view, from, direction) {
  const ahead = strip
    .marks()
    .map(({ start, end }) => ({ start: Math.max(start, view.start), end: Math.min(end, view.end) }))
    .filter(({ start, end }) => start < end)
    .map(({ start, end }) => ({ middle: (start + end) / 2, seconds: end - start }))
    .filter(({ middle }) => direction * (middle - from) > (view.live ? 1 : 0))
    .sort((a, b) => direction * (a.middle - b.middle));
  if (!ahead.length) return move(direction / 2);
  cursor = ahead[0].middle;
  const pixels = (strip.canvas.clientWidth * ahead[0].seconds) / view.seconds;
  showTip(strip, cursor, Math.min(REACH_PIXELS.mouse, pixels / 2));
}

onStrips("pointerout", (event) => event.pointerType === "touch" || hideTip());
onStrips("focusout", (event) => event.relatedTarget?.matches("canvas:hover") || hideTip());
addEventListener("pointerdown", (event) => stripOf(event.target) || hideTip());
addEventListener("scroll", hideTip);
