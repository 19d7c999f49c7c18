// Names, titles and labels come from strangers, so they only ever become text nodes.

export const $ = (selector, root = document) => root.querySelector(selector);
export const create = (tag, properties) => Object.assign(document.createElement(tag), properties);
export const fromTemplate = (id) => $(`template#${id}`).content.firstElementChild.cloneNode(true);
export const isNarrow = () => matchMedia("(max-width: 900px)").matches;

// Text that has not changed is left alone, so that it stays selected and is not read aloud again.
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}
