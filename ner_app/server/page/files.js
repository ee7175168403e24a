// The file panel. A file that is opened or dropped goes to the server, and comes back with its
// results.
import { byId, element } from "./elements.js";
import { controlsNamedIn, failure, note, warning } from "./notices.js";
import { request } from "./server.js";

// These fields appear only once a file needs them. Each is listed with its name in the query.
const READING_FIELDS = new Map([
  ["sheet", "sheet"],
  ["encoding", "encoding"],
  ["data-format", "data_format"],
]);
const WORKBOOK_NAME = /\.xls[xm]$/i;
const WARNING_PREFIX = "warning: ";
const DOWNLOAD_LIFETIME = 60_000; // In milliseconds. By then the browser has surely read it.

let openFile;
let upload; // This is the AbortController of the request that is under way.

/**
 * Makes the page take files. `settingsFor(command)` returns `{options, mostBytes}`, which are the
 * page's choices for that job and the server's limit, or throws if the job cannot be done.
 */
export function acceptFiles(settingsFor) {
  byId("open").addEventListener("click", () => byId("file").click());
  byId("close").addEventListener("click", () => setFile(undefined));
  byId("file").addEventListener("change", ({ target }) => {
    setFile(target.files[0]);
    target.value = ""; // The same file, once it is mended, can then be chosen again.
  });
  for (const type of ["dragover", "dragleave", "drop"]) window.addEventListener(type, handleDrag);
  byId("file-panel").addEventListener("submit", (event) => {
    event.preventDefault();
    runJob(settingsFor);
  });
  byId("job").addEventListener("change", showJob);
  // A result that waits to be saved belongs to the choices with which it was made.
  for (const id of ["job", "format", "keep", "style", "tagger"]) {
    byId(id).addEventListener("input", withdrawResult);
  }
}

/** Fits the panel to its job. A redacted file is saved only after its count has been shown. */
export function showJob() {
  const isRedacting = byId("job").value === "redact";
  byId("keep").parentElement.hidden = !isRedacting;
  byId("download").textContent = isRedacting ? "Redact the file" : "Download with results";
}

function withdrawResult() {
  if (byId("save")) showStatus();
}

function handleDrag(event) {
  if (!event.dataTransfer.types.includes("Files")) return; // Dragged text goes into the box.
  event.preventDefault();
  document.body.classList.toggle("dropping", event.type === "dragover");
  if (event.type !== "drop") return;
  const { files } = event.dataTransfer;
  setFile(files[0]);
  if (files.length > 1) showStatus(warning("Only the first file was taken: drop one at a time."));
}

/** Opens the panel for a file, or closes it. */
function setFile(file) {
  upload?.abort();
  // How one file is read says nothing of another, but holds for a new version of the same one.
  if (file?.name !== openFile?.name) {
    byId("column").value = "";
    byId("keep").value = "";
    for (const id of READING_FIELDS.keys()) {
      byId(id).value = "";
      byId(id).parentElement.hidden = true;
    }
  }
  openFile = file;
  byId("file-panel").hidden = !file;
  byId("file-name").textContent = file?.name ?? "";
  if (file && WORKBOOK_NAME.test(file.name)) byId("sheet").parentElement.hidden = false;
  showJob();
  showStatus();
  byId(file ? "download" : "open").focus();
}

function showStatus(...children) {
  byId("file-status").replaceChildren(...children);
}

async function runJob(settingsFor) {
  upload?.abort();
  upload = new AbortController();
  const { signal } = upload;
  showStatus("Working…");
  try {
    const command = byId("job").value;
    const { options, mostBytes } = settingsFor(command);
    const query = jobQuery(command, options);
    const body = await readFile(openFile, mostBytes);
    const { name, content, messages } = await send(query, body, signal);
    messages.forEach(revealFields);
    const finish = () => {
      save(name, content);
      showStatus(`Saved ${name}.`, ...messages.map(noticeFor));
    };
    if (command === "redact") {
      const button = element("button", { id: "save", type: "button" }, `Download ${name}`);
      button.addEventListener("click", () => {
        finish();
        byId("download").focus();
      });
      showStatus(...messages.map(noticeFor), button);
      button.focus();
    } else {
      finish();
    }
  } catch (error) {
    if (signal.aborted) return;
    revealFields(error.message);
    showStatus(failure(error.message));
  }
}

function jobQuery(command, { types, ...options }) {
  if (types?.length === 0) throw new Error("Every type is hidden: tick at least one.");
  const query = new URLSearchParams({ command, name: openFile.name, ...options });
  for (const type of types ?? []) query.append("types", type);
  for (const column of columnsIn("column")) query.append("text_column", column);
  if (command === "redact") {
    for (const column of columnsIn("keep")) query.append("keep_column", column);
  }
  for (const [id, name] of [["format", "format"], ...READING_FIELDS]) {
    const value = byId(id).value.trim();
    if (value) query.set(name, value);
  }
  if (query.get("format") === "summary") {
    if (command !== "tag") throw new Error("A summary is made by the job Tag: choose that job.");
    query.set("format", "html");
    query.set("counts", true);
    query.set("group", true);
  }
  return query;
}

function columnsIn(id) {
  const columns = byId(id).value.split(",");
  return columns.map((column) => column.trim()).filter(Boolean);
}

/** Reads the file before it is sent, since a failure during `fetch` looks like a dead server. */
async function readFile(file, mostBytes) {
  if (file.size > mostBytes) {
    const limit = `${mostBytes / 1e6} MB`;
    throw new Error(`The file is over ${limit}, the server's limit: use the ner-app command.`);
  }
  try {
    return await file.arrayBuffer();
  } catch {
    throw new Error(
      "The file has changed or moved since it was opened, or it is a folder: open it again.",
    );
  }
}

function send(query, body, signal) {
  const sent = { body, type: "application/octet-stream", signal };
  return request(`file?${query}`, sent, async (reply) => {
    const [, encodedName] = reply.headers.get("Content-Disposition").split("UTF-8''");
    return {
      name: decodeURIComponent(encodedName),
      messages: JSON.parse(reply.headers.get("X-Notes")),
      content: await reply.blob(),
    };
  });
}

function save(name, content) {
  const href = URL.createObjectURL(content);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_LIFETIME);
}

/** Shows the fields that a message tells the user to fill in. */
function revealFields(message) {
  for (const control of controlsNamedIn(message)) {
    if (READING_FIELDS.has(control.id)) control.parentElement.hidden = false;
  }
}

function noticeFor(message) {
  if (message.startsWith(WARNING_PREFIX)) return warning(message.slice(WARNING_PREFIX.length));
  return note(message);
}
