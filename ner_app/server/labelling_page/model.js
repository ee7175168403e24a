// The panel on the model: what it is doing, and its learning curve with a 95% interval.

import { byId } from "./elements.js";

// These are the edges of the plot, in the units of the picture's `viewBox`.
const LEFT = 30;
const RIGHT = 305;
const TOP = 8;
const BOTTOM = 155;

const points100 = (fraction) => Math.round(100 * fraction);

export function drawModel(summary) {
  byId("training").textContent = activity(summary);
  byId("failure").textContent = summary.failure;
  byId("failure").hidden = !summary.failure;
  byId("curve").toggleAttribute("hidden", !summary.curve.length);
  byId("score").textContent = verdict(summary.curve, summary.has_entities ? "F1" : "Accuracy");
  if (summary.curve.length) drawCurve(summary.curve);
}

function activity(summary) {
  if (summary.training === "training") return "It is training. You need not wait.";
  if (summary.has_model) return "It fills in its answer, and chooses the texts that it is least sure of.";
  const need = summary.has_entities ? "some entities" : "two classes";
  return `It starts to learn after about a dozen texts, with ${need} among them.`;
}

function verdict(curve, measure) {
  const last = curve.at(-1);
  if (!last) return "Its score appears after about 30 texts. One in six is kept for scoring.";
  const interval = `${points100(last.low)} to ${points100(last.high)}`;
  const score = `${measure} ${points100(last.score)} (${interval}), on ${last.texts} texts kept for scoring.`;
  const halfway = curve.findLast((point) => point.labels <= last.labels / 2);
  if (!halfway) return score;
  return `${score} At ${halfway.labels} labelled texts it was ${points100(halfway.score)}.`;
}

function shape(tag, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}

/** Return a round distance between ticks, such as 20 or 500, which gives at most six of them. */
function tickStep(most) {
  const power = 10 ** Math.floor(Math.log10(most / 6));
  return [1, 2, 5, 10].map((factor) => factor * power).find((step) => most / step <= 6);
}

function drawCurve(curve) {
  const step = tickStep(curve.at(-1).labels);
  const most = step * Math.ceil(curve.at(-1).labels / step);
  const x = (labels) => LEFT + ((RIGHT - LEFT) * labels) / most;
  const y = (score) => BOTTOM - (BOTTOM - TOP) * score;
  const along = (field) => curve.map((point) => `${x(point.labels)},${y(point[field])}`);

  const shapes = [];
  for (const score of [0, 0.25, 0.5, 0.75, 1]) {
    shapes.push(shape("line", { class: "grid", x1: LEFT, x2: RIGHT, y1: y(score), y2: y(score) }));
    const place = { "x": LEFT - 6, "y": y(score) + 4, "text-anchor": "end" };
    shapes.push(shape("text", place, points100(score)));
  }
  for (let labels = 0; labels <= most; labels += step) {
    shapes.push(shape("text", { "x": x(labels), "y": BOTTOM + 15, "text-anchor": "middle" }, labels));
  }
  const titlePlace = { "x": x(most / 2), "y": BOTTOM + 31, "text-anchor": "middle" };
  shapes.push(shape("text", titlePlace, "Labelled texts"));

  const outline = [...along("high"), ...along("low").reverse()];
  shapes.push(shape("polygon", { class: "band", points: outline.join(" ") }));
  shapes.push(shape("polyline", { class: "line", points: along("score").join(" ") }));
  for (const point of curve) {
    shapes.push(shape("circle", { cx: x(point.labels), cy: y(point.score), r: 3 }));
  }
  byId("curve").replaceChildren(...shapes);
}
