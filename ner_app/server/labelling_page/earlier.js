// The list of earlier texts, each of which is a button that reopens it.

import { byId, colour, entityElement, make } from "./elements.js";

const SHOWN_CHARACTERS = 240;

export function drawEarlier(texts, types, reopen) {
  const items = texts.map((text) => {
    const button = make("button", ...excerpt(text, types));
    button.dir = "auto";
    button.addEventListener("click", () => reopen(text.key));
    return make("li", button);
  });
  byId("earlier").replaceChildren(...items);
}

/** Move the focus down (1) or up (-1) the list. Above its top is the search box. */
export function moveInEarlier(direction) {
  const stops = [byId("search"), ...byId("earlier").querySelectorAll("button")];
  stops[stops.indexOf(document.activeElement) + direction]?.focus();
}

function excerpt({ text, marks, skipped }, types) {
  const characters = Array.from(text);
  const between = (start, end) => characters.slice(start, end).join("");
  const parts = skipped ? [make("em", "Skipped"), " "] : [];
  let position = 0;
  for (const { start, end, label } of marks.toSorted((one, other) => one.start - other.start)) {
    if (start >= SHOWN_CHARACTERS) break;
    const isClass = start === end;
    if (isClass) {
      parts.push(colour(make("mark", make("bdi", label)), label, types), " ");
    } else {
      parts.push(between(position, start), entityElement(label, types, between(start, end)));
      position = end;
    }
  }
  parts.push(between(position, SHOWN_CHARACTERS), characters.length > SHOWN_CHARACTERS ? "…" : "");
  return parts;
}
