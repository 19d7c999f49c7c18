// The buttons and fields that choose what is shown.

import { $ } from "./dom.js";
import { choose, currentView, move, resize, windowAt } from "./view.js";
import { dateAndTime, parseDateAndTime } from "./wording.js";

export const ZOOM = 3;

const [lengths, layouts] = ["#lengths", "#layouts"].map((selector) => [...$(selector).children]);
const [findField, momentField] = [$("#find"), $("#moment")];

for (const button of lengths) button.onclick = () => resize(Number(button.value));
for (const button of layouts) button.onclick = () => choose({ view: button.value });
$("#zoom-in").onclick = () => resize(currentView().seconds / ZOOM);
$("#zoom-out").onclick = () => resize(currentView().seconds * ZOOM);
$("#earlier").onclick = () => move(-1);
$("#later").onclick = () => move(1);
$("#live").onclick = () => choose({ end: null, incident: null });
$("#clock").onclick = () => choose({ zone: currentView().utc ? null : "utc" });
$("#show-incidents").onclick = () => choose({ list: currentView().listed ? "off" : "on" });
findField.oninput = () => choose({ find: findField.value }, { gesture: true });
momentField.onchange = () => {
  if (!momentField.value || !momentField.validity.valid) return; // Still being typed.
  const { seconds, utc } = currentView();
  choose({ ...windowAt(parseDateAndTime(momentField.value, utc), seconds), incident: null }, { gesture: true });
};
addEventListener("hashchange", () => momentField.blur());

export function renderControls({ end, seconds, live, tiles, listed, find, utc }) {
  for (const button of lengths) button.ariaPressed = Number(button.value) === seconds;
  for (const button of layouts) button.ariaPressed = (button.value === "tiles") === tiles;
  $("#live").ariaPressed = $("#later").disabled = live;
  $("#show-incidents").ariaPressed = listed;
  if (findField.value !== find) findField.value = find;
  if (document.activeElement !== momentField) momentField.value = dateAndTime(live ? end : end - seconds / 2, utc);
}
