// Slots in a text. Their offsets count code points, and the browser's count UTF-16 units.

import { h } from "./dom.js";

const TINTS = 5;

const length = (text) => [...text].length;

export const spanned = (text, start, end) => [...text].slice(start, end).join("");

export const tint = (name) => `tint${[...name].reduce((sum, letter) => sum + letter.codePointAt(0), 0) % TINTS}`;

/** The names are drawn by the style sheet, so that they are no part of a selection. */
export function marked(text, slots = []) {
  let done = 0;
  const parts = slots.toSorted((a, b) => a.start - b.start).map(({ name, start, end }) => {
    const before = spanned(text, done, start);
    const mark = h(`mark.${tint(name)}`, spanned(text, Math.max(start, done), end));
    mark.dataset.name = name;
    done = Math.max(done, end);
    return [before, mark];
  });
  return [parts, spanned(text, done)];
}

/** The span between two of the browser's offsets, less the spaces at its ends, or null if that is all. */
export function spanOf(text, from, to) {
  const chosen = text.slice(from, to);
  const end = length(text.slice(0, from) + chosen.trimEnd());
  return chosen.trim() ? { start: end - length(chosen.trim()), end } : null;
}

/** The span of an element's text that is selected, or null. */
export function selectedIn(element) {
  const selection = getSelection();
  if (!selection.rangeCount || !element.contains(selection.anchorNode)) return null;
  const { startContainer, startOffset, endContainer, endOffset } = selection.getRangeAt(0);
  const distanceTo = (node, offset) => {
    const range = new Range();
    range.selectNodeContents(element);
    range.setEnd(node, offset);
    return range.toString().length;
  };
  return spanOf(element.textContent, distanceTo(startContainer, startOffset), distanceTo(endContainer, endOffset));
}
