// Draws a tagger's answer: entities or token labels under their filters, or the redacted text.
import { byId, element } from "./elements.js";
import { drawPassage } from "./passage.js";

const FALLBACK_COLOUR = "#cccccc"; // This is for a label that the server gave no colour.

const hiddenTypes = new Set();
let colours = new Map();
let shownModelName;

/** Takes this model's colours. Types that were hidden for another model are shown again. */
export function useModel(model) {
  if (model.name !== shownModelName) hiddenTypes.clear();
  shownModelName = model.name;
  colours = new Map(Object.entries(model.colours));
}

/** Returns the options of `tag` that do what the page's filters do. */
export function filterOptions(model) {
  const options = {};
  if (threshold() > 0) options.min_score = threshold();
  if (model.name === shownModelName && hiddenTypes.size > 0) {
    options.types = model.labels.filter((label) => !hiddenTypes.has(label));
  }
  return options;
}

/** Draws a checkbox for each type, with the number of its spans that reach the threshold. */
export function drawLegend(record) {
  const labels = [...spansOf(record).map((span) => span.label), ...hiddenTypes];
  const counts = new Map(labels.sort().map((label) => [label, 0]));
  for (const { label } of likelySpans(record)) counts.set(label, counts.get(label) + 1);
  const entries = Array.from(counts, ([label, count]) => legendEntry(label, count));
  byId("legend").replaceChildren(...entries);
  byId("threshold-value").textContent = threshold().toFixed(2);
}

function legendEntry(label, count) {
  const checkbox = element("input", { type: "checkbox", checked: !hiddenTypes.has(label) });
  checkbox.addEventListener("input", () => {
    if (checkbox.checked) hiddenTypes.delete(label);
    else hiddenTypes.add(label);
  });
  const entry = element("label", {}, checkbox, element("bdi", {}, label), ` ${count}`);
  entry.style.background = colourOf(label);
  return entry;
}

/** Draws a record of /tag, and returns a few words for the status line. */
export function drawSpans(record) {
  const spans = spansOf(record);
  const shown = likelySpans(record).filter((span) => !hiddenTypes.has(span.label));
  const marks = shown.map(({ start, end, label, score, source, sentiment }) => {
    const certainty = source === "rule" ? "rule" : score.toFixed(2);
    const note = `${label}\u00a0${certainty}`;
    return { start, end, note, sentiment, colour: colourOf(label) };
  });
  drawPassage(byId("entities"), record.text, marks);

  const hasRuleMatch = spans.some((span) => span.source === "rule");
  byId("names-title").textContent = record.tags ? "Token labels" : "Names";
  byId("names-note").textContent =
    "Each has its label, and the probability that it is exactly right" +
    (hasRuleMatch ? ", unless a rule found it." : ".") +
    (spans.some((span) => span.sentiment) ? " Then comes how the text speaks of it." : "");

  const total = counted(spans.length, record.tags ? "token" : "name");
  if (shown.length === spans.length) return total;
  return `${shown.length.toLocaleString("en")} of ${total} shown`;
}

/** Draws a record of /redact, and returns a few words for the status line. */
export function drawRedacted({ text, entities }) {
  const marks = entities.map(({ start, end, label, text: placeholder }) => {
    const note = placeholder.includes(label) ? "" : label; // A mask does not say what it hides.
    return { start, end, note, colour: colourOf(label) };
  });
  drawPassage(byId("entities"), text, marks);
  byId("names-title").textContent = "Redacted text";
  return `${counted(entities.length, "detail")} removed`;
}

function threshold() {
  return byId("threshold").valueAsNumber;
}

function colourOf(label) {
  return colours.get(label) ?? FALLBACK_COLOUR;
}

function spansOf(record) {
  return record.entities ?? record.tags;
}

function likelySpans(record) {
  const leastScore = threshold();
  return spansOf(record).filter((span) => span.score >= leastScore);
}

function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}
