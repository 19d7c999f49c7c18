// The colour of each label, and the legend that explains them.

import { ask } from "./api.js";
import { $, create } from "./dom.js";

const colours = new Map();
let spare = null;

export async function loadColours(timeoutS) {
  if (spare) return;
  const palette = await ask("colours", {}, timeoutS);
  if (spare) return;
  spare = palette.spare;
  for (const kind of ["gap", "alarm"]) $("#legend").append(legendItem(kind, { className: kind }));
  for (const [label, colour] of Object.entries(palette.labels)) assign(label, colour);
}

export function colourOf(label) {
  if (!colours.has(label)) {
    assign(label, spare[0]);
    spare.push(spare.shift());
  }
  return colours.get(label);
}

function assign(label, colour) {
  const item = legendItem(label);
  item.firstChild.style.background = colour;
  $("#legend .gap").parentNode.before(item);
  colours.set(label, colour);
}

function legendItem(text, swatch) {
  const item = create("li");
  item.append(create("i", swatch), text);
  return item;
}
