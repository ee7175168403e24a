// Making elements. Users' text only ever becomes text nodes, so it cannot turn into markup.

// Steps of the golden angle keep any number of hues well apart.
const HUE_STEP = 137.5;
const FIRST_HUE = 40;

export const byId = (id) => document.getElementById(id);

export function make(tag, ...children) {
  const element = document.createElement(tag);
  element.append(...children);
  return element;
}

/** Give an element the colour of the type with this label. `types` lists their names. */
export function colour(element, label, types) {
  element.style.setProperty("--hue", FIRST_HUE + HUE_STEP * types.indexOf(label));
  return element;
}

/** Make the element of an entity, which shows its label after its content. */
export function entityElement(label, types, ...children) {
  const element = colour(make("mark", ...children), label, types);
  element.dataset.label = label;
  return element;
}
