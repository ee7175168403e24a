// Keeps the results in step with the text and the choices. Typing is debounced, and only one
// question is with the server at a time.
import { MOST_EXPLAINED_CHARACTERS, drawClasses } from "./classes.js";
import { byId, setOptions } from "./elements.js";
import { acceptFiles, showJob } from "./files.js";
import { failure, warning } from "./notices.js";
import { Unavailable, request } from "./server.js";
import { drawLegend, drawRedacted, drawSpans, filterOptions, useModel } from "./spans.js";

// Times are in milliseconds. The pause after the last key grows with the text, since a longer
// text's answer costs more.
const SHORTEST_PAUSE = 150;
const LONGEST_PAUSE = 1000;
const PAUSE_PER_CHARACTER = 0.02;
const RETRY_PAUSE = 1500;
const TIMEOUT = 120_000;
const MODELS_LIFETIME = 5000; // The server may restart with other models while the page is idle.

const SELECT_OF_COMMAND = { tag: "tagger", redact: "tagger", classify: "classifier" };

let served; // This is the last reply of /models.
let servedExpiry = 0;
let questionNumber = 0; // This counts changes, so that an answer to an earlier question is known.
let updateTimer;
let redrawFrame;
let isAsking = false;
let shownRecords = {}; // This holds the record on show for each command.
let summaries = {}; // These are the parts of the status line.

/** Returns the model that is selected for a command, if it can run that command. */
function modelFor(command) {
  const name = byId(SELECT_OF_COMMAND[command]).value;
  return served?.models.find((model) => model.name === name && model.commands.includes(command));
}

async function fetchModels(signal) {
  const isFirstTime = served === undefined;
  served = await request("models", { signal });
  servedExpiry = Date.now() + MODELS_LIFETIME;
  document.documentElement.style.setProperty("--ink", served.ink);
  setOptions(byId("style"), served.styles);
  for (const command of ["tag", "classify"]) {
    const models = served.models.filter((model) => model.commands.includes(command));
    const names = models.map((model) => model.name);
    const select = byId(SELECT_OF_COMMAND[command]);
    setOptions(select, names);
    select.parentElement.hidden = names.length < 2;
  }
  if (isFirstTime && modelFor("tag")?.sentiment) byId("judge").checked = true;
  if (isFirstTime && byId("job").value === "tag" && !modelFor("tag")) {
    byId("job").value = "classify";
  }
}

/**
 * Greys out the jobs that the selected models cannot do. The chosen job stays chosen even then,
 * since a file that is tagged instead of redacted still has its personal details.
 */
function markAvailableJobs() {
  for (const option of byId("job").options) option.disabled = !modelFor(option.value);
}

/** Returns the option that asks for each name's sentiment, if the selected tagger finds names. */
function sentimentOption() {
  const canJudge = typeof modelFor("tag")?.sentiment === "boolean";
  return canJudge ? { sentiment: byId("judge").checked } : {};
}

/** Returns the record that the server gives for each command that applies to the text. */
async function ask() {
  const signal = AbortSignal.timeout(TIMEOUT);
  if (Date.now() > servedExpiry) await fetchModels(signal);
  markAvailableJobs();
  const text = byId("text").value;
  const records = {};
  if (!text.trim()) return records;

  async function run(command, options) {
    const model = modelFor(command);
    if (!model) return;
    const body = JSON.stringify({ texts: [text], model: model.name, ...options });
    const { results } = await request(command, { body, type: "application/json", signal });
    records[command] = results[0];
  }

  const isRedacting = byId("redact").checked && Boolean(modelFor("redact"));
  const explain = text.length <= MOST_EXPLAINED_CHARACTERS && !isRedacting;
  const requests = [
    isRedacting ? run("redact", { style: byId("style").value }) : run("tag", sentimentOption()),
    run("classify", { explain }),
  ];
  // If one fails, the other must still end before the next question is sent.
  await Promise.allSettled(requests);
  await Promise.all(requests);
  return records;
}

function showRecords(records) {
  const { tag, redact, classify } = records;
  shownRecords = records;
  summaries = {};
  if (tag || redact) useModel(modelFor("tag"));
  if (tag) {
    drawLegend(tag);
    summaries.spans = drawSpans(tag);
  }
  if (redact) summaries.spans = drawRedacted(redact);
  if (classify) summaries.classes = drawClasses(classify);

  byId("names").hidden = !(tag || redact);
  byId("filters").hidden = !tag;
  byId("judge-row").hidden = !("sentiment" in sentimentOption());
  byId("redaction").hidden = !redact;
  byId("redact-row").hidden = !modelFor("redact");
  byId("sentiment").hidden = !classify;
  setBusy(false);
  showSummary();

  const messages = [tag, redact, classify].flatMap((record) => record?.warnings ?? []);
  showNotices(messages.map(warning));
}

function isBusy() {
  return byId("results").ariaBusy === "true";
}

function setBusy(busy) {
  byId("results").ariaBusy = String(busy);
}

function showSummary() {
  if (!isBusy()) byId("status").textContent = Object.values(summaries).join(", ");
}

/** Shows each notice once. A screen reader announces every change, so none is made needlessly. */
function showNotices(notices) {
  const byText = new Map(notices.map((notice) => [notice.textContent, notice]));
  if (Array.from(byText.keys()).join("") === byId("notices").textContent) return;
  byId("notices").replaceChildren(...byText.values());
}

/** Clears the results. The controls stay, since a choice among them may be what failed. */
function showFailure(error) {
  shownRecords = {};
  summaries = {};
  for (const id of ["entities", "legend", "status"]) byId(id).replaceChildren();
  byId("sentiment").hidden = true;
  setBusy(false);
  if (error instanceof Unavailable) {
    showNotices([failure(`${error.message} This page keeps trying.`)]);
    servedExpiry = 0;
    updateAfter(RETRY_PAUSE);
  } else {
    showNotices([failure(error.message)]);
  }
}

/** Asks and shows. A request is never abandoned, as the server would work on it all the same. */
async function update() {
  updateTimer = undefined;
  if (isAsking) return;
  isAsking = true;
  const askedNumber = questionNumber;
  try {
    const records = await ask();
    if (askedNumber === questionNumber) showRecords(records);
  } catch (error) {
    if (askedNumber === questionNumber) showFailure(error);
  }
  isAsking = false;
  // A newer question's timer may have fired while this one was still with the server.
  if (askedNumber !== questionNumber && updateTimer === undefined) update();
}

function updateAfter(pause) {
  clearTimeout(updateTimer);
  updateTimer = setTimeout(update, pause);
}

function questionChanged(pause) {
  questionNumber += 1;
  if (!isBusy()) {
    setBusy(true);
    const hasResults = Object.keys(shownRecords).length > 0;
    byId("status").textContent = hasResults
      ? "Working… The results below are out of date."
      : "Working…";
  }
  updateAfter(pause);
}

function textChanged() {
  const pause = SHORTEST_PAUSE + PAUSE_PER_CHARACTER * byId("text").textLength;
  questionChanged(Math.min(pause, LONGEST_PAUSE));
}

/** Redraws at most once a frame, since a slider moves faster than a long text is drawn. */
function filtersChanged({ target }) {
  cancelAnimationFrame(redrawFrame);
  redrawFrame = requestAnimationFrame(() => {
    if (!shownRecords.tag) return;
    if (target.id === "threshold") drawLegend(shownRecords.tag);
    summaries.spans = drawSpans(shownRecords.tag);
    showSummary();
  });
}

/** Whoever sees a redacted text expects a redacted file. Only the user changes the job back. */
function followRedactBox() {
  if (byId("redact").checked) byId("job").value = "redact";
  showJob();
}

/** Returns the page's choices for running a command on a file, and the server's limit. */
function fileSettings(command) {
  if (!served) throw new Error("The server does not answer.");
  const model = modelFor(command);
  if (!model) throw new Error(`The selected model cannot ${command}: choose another job or model.`);
  const options = { model: model.name };
  if (command === "tag") Object.assign(options, filterOptions(model), sentimentOption());
  if (command === "redact") options.style = byId("style").value;
  return { options, mostBytes: served.file_bytes };
}

byId("text").addEventListener("input", textChanged);
byId("token").addEventListener("input", textChanged);
for (const id of ["tagger", "classifier", "redact", "style", "judge"]) {
  byId(id).addEventListener("change", () => questionChanged(0));
}
byId("redact").addEventListener("change", followRedactBox);
// After a reload or the Back button, a browser may restore the ticked box without an event.
window.addEventListener("pageshow", () => setTimeout(followRedactBox));
byId("filters").addEventListener("input", filtersChanged);
acceptFiles(fileSettings);
questionChanged(0);
