// The page for labelling: its keys and buttons, and keeping its parts in step with the server.

import { drawEarlier, moveInEarlier } from "./earlier.js";
import { Editor } from "./editor.js";
import { byId, colour, make } from "./elements.js";
import { drawModel } from "./model.js";
import { ask, Refusal, setToken } from "./server.js";
import { Tab } from "./tab.js";

const POLL_MILLISECONDS = 2000;
const NUMBER_KEYS = 9;

const tab = new Tab();
const editor = new Editor(byId("text"), () => {
  if (hasEntities) tab.marks = editor.marks;
  byId("spoken").textContent = editor.description;
});
let hasEntities = true;
let types = [];
let isBusy = false;
let isServerLost = false;
let isAddingType = false;
let drawnSummary = "";

// Talking to the server

/** Run an action that may change the text. Keys are ignored meanwhile, so none hits a text unseen. */
async function act(action) {
  if (isBusy) return;
  isBusy = true;
  byId("current").ariaBusy = "true";
  try {
    const note = await action();
    byId("problem").hidden = true;
    drawText(note);
    refreshSummary();
    refreshEarlier();
  } catch (refusal) {
    report(refusal);
  } finally {
    isBusy = false;
    byId("current").ariaBusy = "false";
  }
}

function report(refusal) {
  if (!(refusal instanceof Refusal)) throw refusal;
  isServerLost = refusal.status === 0;
  const needsToken = refusal.status === 401;
  byId("token-form").hidden = !needsToken;
  byId("problem").hidden = false;
  byId("problem").textContent = needsToken
    ? "Open the whole address that the command printed, or paste its token here."
    : refusal.message;
  if (needsToken) byId("work").hidden = true;
}

function refreshSummary() {
  return ask("summary").then(drawSummary, report);
}

async function refreshEarlier() {
  const search = byId("search").value;
  const reply = await ask(`earlier?${new URLSearchParams({ search })}`).catch(report);
  // The reply to an older search may arrive after that to a newer one.
  if (reply && search === byId("search").value) {
    drawEarlier(reply.texts, types, (key) => act(() => tab.reopen(key)));
  }
}

// Drawing

function drawSummary(summary) {
  if (isServerLost) byId("problem").hidden = true;
  isServerLost = false;
  // Drawing the same again would take the focus from a button.
  if (JSON.stringify(summary) === drawnSummary) return;
  drawnSummary = JSON.stringify(summary);

  hasEntities = summary.has_entities;
  types = summary.types.map((type) => type.name);
  editor.types = types;
  editor.isEditable = hasEntities;
  document.body.className = hasEntities ? "entities" : "classes";
  const [labelled, skipped, texts] = [summary.labelled, summary.skipped, summary.texts].map(
    (count) => count.toLocaleString("en"),
  );
  byId("progress").textContent = `${labelled} labelled and ${skipped} skipped, of ${texts} texts`;
  byId("types").replaceChildren(...summary.types.map(typeButton));
  byId("find-type").hidden = types.length <= NUMBER_KEYS;
  drawProposedClass();
  drawModel(summary);
}

function typeButton({ name, count }, index) {
  const key = index < NUMBER_KEYS ? [make("kbd", index + 1), " "] : [];
  const button = make("button", ...key, make("bdi", name), make("small", `(${count})`));
  button.addEventListener("click", () => choose(name));
  return colour(button, name, types);
}

function drawProposedClass() {
  if (hasEntities) return;
  Array.from(byId("types").children).forEach((button, index) => {
    button.ariaPressed = String(types[index] === tab.marks[0]?.label);
  });
}

function drawText(note) {
  const view = tab.view;
  byId("text").hidden = !view;
  byId("finished").hidden = Boolean(view);
  for (const id of ["accept", "remove", "skip"]) byId(id).disabled = !view;
  if (view) editor.show(view, hasEntities ? tab.marks : [], types);
  drawProposedClass();
  say(note ?? noteOn(view));
}

function noteOn(view) {
  if (!view) return "";
  const notes = [];
  if (view.version !== null) notes.push(`You ${view.skipped ? "skipped" : "labelled"} this before.`);
  if (!hasEntities && tab.marks.length) notes.push(`Enter accepts ${tab.marks[0].label}.`);
  if (view.scoring) notes.push("This text is kept for scoring.");
  return notes.join(" ");
}

/** Write a note under the text, and give the text the keyboard again. */
function say(note) {
  byId("note").textContent = note;
  byId("text").focus();
}

// What the keys and buttons do

function send(marks) {
  if (!tab.view) return;
  act(async () => {
    try {
      await tab.answer(marks);
    } catch (refusal) {
      if (refusal.status !== 409) throw refusal;
      await tab.advance();
      return refusal.message;
    }
  });
}

function accept() {
  if (hasEntities || tab.marks.length) send(tab.marks);
  else say("Choose a class first.");
}

function choose(label) {
  if (!tab.view || isBusy) return;
  if (!hasEntities) send([{ start: 0, end: 0, label }]);
  else say(editor.mark(label) ? "" : "Select some words first.");
}

function remove() {
  say(editor.remove() ? "" : "Select an entity first.");
}

function undo() {
  if (tab.view && !isBusy && editor.undo()) return say("");
  act(async () => ((await tab.undo()) ? "Your answer to this text is undone." : "There is nothing to undo."));
}

function openTypeForm(isAdding) {
  isAddingType = isAdding;
  byId("type-prompt").textContent = isAdding ? "The new type's name" : "The start of a type's name";
  byId("type-submit").textContent = isAdding ? "Add" : "Choose";
  byId("type-form").hidden = false;
  byId("type-name").value = "";
  byId("type-name").focus();
}

function typeNamed(start) {
  const typed = start.trim().toLowerCase();
  const exact = types.find((name) => name.toLowerCase() === typed);
  return exact ?? types.find((name) => name.toLowerCase().startsWith(typed));
}

async function submitType(event) {
  event.preventDefault();
  let name = typeNamed(byId("type-name").value);
  if (isAddingType) {
    name = (await ask("types", { name: byId("type-name").value }).catch(report))?.name;
    await refreshSummary();
  }
  if (!name) return;
  byId("problem").hidden = true;
  byId("type-form").hidden = true;
  say("");
  // A new type is given to the selection, but no text is sent on before its user has seen that.
  if (!isAddingType || editor.selection) choose(name);
}

/** These keys work on any text. Holding one down does not repeat it. */
const COMMANDS = {
  enter: accept,
  s: () => send(null),
  u: undo,
  n: () => openTypeForm(true),
  t: () => openTypeForm(false),
  e: () => byId("search").focus(),
};
/** These keys edit entities. Each is told whether Shift is down. */
const EDITS = {
  "arrowleft": (shift) => editor.moveSideways(-1, shift),
  "arrowright": (shift) => editor.moveSideways(1, shift),
  "arrowup": (shift) => editor.moveVertically(-1, shift),
  "arrowdown": (shift) => editor.moveVertically(1, shift),
  "home": (shift) => editor.moveToEdge(false, shift),
  "end": (shift) => editor.moveToEdge(true, shift),
  " ": (shift) => editor.selectLikelyName(shift ? -1 : 1),
  "backspace": remove,
  "delete": remove,
  "c": () => editor.cutIntoCharacters(),
};

/** Name a key. On a layout without Latin letters or unshifted digits, its place names it. */
function keyOf(event) {
  const place = /^(?:Key|Digit)(.)$/.exec(event.code)?.[1];
  return (place && !/^[a-z0-9]$/i.test(event.key) ? place : event.key).toLowerCase();
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (byId("work").hidden) return;
  const key = keyOf(event);
  let action;
  if (key === "escape") {
    action = () => {
      byId("type-form").hidden = true;
      byId("text").focus();
    };
  } else if (event.target.closest("#history") && ["arrowup", "arrowdown"].includes(key)) {
    action = () => moveInEarlier(key === "arrowup" ? -1 : 1);
  } else if (event.target.matches("input")) {
    return;
  } else if (event.target.matches("button") && ["enter", " "].includes(key)) {
    return;
  } else if (key in EDITS) {
    if (hasEntities && tab.view) action = () => isBusy || EDITS[key](event.shiftKey);
  } else if (key in COMMANDS) {
    action = () => event.repeat || COMMANDS[key]();
  } else if (/^[1-9]$/.test(key) && types[key - 1]) {
    action = () => event.repeat || choose(types[key - 1]);
  }
  if (action) {
    event.preventDefault();
    action();
  }
}

// Starting

function start() {
  return act(async () => {
    drawSummary(await ask("summary"));
    await tab.resume();
    byId("token-form").hidden = true;
    byId("work").hidden = false;
  });
}

addEventListener("keydown", onKey);
byId("accept").addEventListener("click", accept);
byId("remove").addEventListener("click", remove);
byId("skip").addEventListener("click", COMMANDS.s);
byId("undo").addEventListener("click", undo);
byId("new-type").addEventListener("click", COMMANDS.n);
byId("find-type").addEventListener("click", COMMANDS.t);
byId("type-form").addEventListener("submit", submitType);
byId("type-name").addEventListener("input", ({ target }) => {
  if (!isAddingType) byId("type-submit").textContent = typeNamed(target.value) ?? "No such type";
});
byId("search").addEventListener("input", refreshEarlier);
byId("token-form").addEventListener("submit", (event) => {
  event.preventDefault();
  setToken(byId("token").value);
  start();
});
setInterval(() => byId("work").hidden || document.hidden || refreshSummary(), POLL_MILLISECONDS);
start();
