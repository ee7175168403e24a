// Text reaches the page only as text nodes, never as markup.
const HUES = [135, 220, 295, 30, 0, 185, 60, 260];
const PAUSE = 150; // milliseconds after the last key
const MOST_EXPLAINED = 1000; // characters
const MOST_CLASSES = 8;
const FAINTEST = 0.1; // of the strongest word's effect

const byId = (id) => document.getElementById(id);
const { labels } = await (await fetch("health")).json();
let timer, request;

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function drawPassage(target, text, marks) {
  const characters = Array.from(text); // offsets count code points, which string indices do not
  const piece = (start, end) => characters.slice(start, end).join("");
  const drawn = new DocumentFragment();
  let done = 0;
  for (const { start, end, note, hue, strength = 1 } of marks) {
    const mark = element("mark", piece(start, end), element("small", note));
    mark.style.background = `hsla(${hue}, 80%, 52%, ${0.1 + 0.25 * strength})`;
    drawn.append(piece(done, start), mark);
    done = end;
  }
  drawn.append(piece(done));
  target.replaceChildren(drawn);
}

function showNames({ text, entities }) {
  const marks = entities.map(({ start, end, label, score }) => {
    const hue = HUES[labels.ner.indexOf(label) % HUES.length];
    return { start, end, hue, note: `${label} ${score.toFixed(2)}` };
  });
  drawPassage(byId("entities"), text, marks);
  return `${entities.length} ${entities.length === 1 ? "name" : "names"}`;
}

function showClass({ text, label, probabilities, explanation }) {
  byId("verdict").textContent = label ?? "none";
  const likeliest = Object.entries(probabilities).sort((a, b) => b[1] - a[1]);
  const cells = likeliest.slice(0, MOST_CLASSES).flatMap(([name, value]) => [
    element("span", name),
    Object.assign(element("progress"), { value, ariaLabel: name }),
    element("span", value.toFixed(2)),
  ]);
  byId("chances").replaceChildren(...cells);

  const words = explanation ?? [];
  const strongest = Math.max(...words.map((word) => Math.abs(word.effect)));
  const marks = words
    .filter((word) => Math.abs(word.effect) > FAINTEST * strongest)
    .map(({ start, end, effect }) => ({
      start,
      end,
      hue: effect > 0 ? 135 : 0,
      note: (effect > 0 ? "+" : "−") + Math.abs(effect).toFixed(2),
      strength: Math.abs(effect) / strongest,
    }));
  drawPassage(byId("evidence"), explanation ? text : "", marks);
  byId("evidence-note").textContent = explanation
    ? "Words with + speak for this class, and words with − against it."
    : `The evidence is shown for texts of up to ${MOST_EXPLAINED} characters.`;
  return label ?? "no class";
}

async function ask(route, body, signal) {
  const headers = { "Content-Type": "application/json" };
  if (byId("token").value) headers.Authorization = `Bearer ${byId("token").value}`;
  const reply = await fetch(route, { method: "POST", headers, body: JSON.stringify(body), signal });
  if (reply.status === 401) {
    byId("token-row").hidden = false;
    throw new Error("Enter the right token above.");
  }
  const answer = await reply.json();
  if (!reply.ok) throw new Error(answer.detail);
  return answer.results[0];
}

function show(summary, hasResults) {
  byId("status").textContent = summary;
  byId("names").hidden = !(hasResults && labels.ner);
  byId("sentiment").hidden = !(hasResults && labels.sentiment);
}

async function update() {
  request?.abort(); // an answer to older text must not replace a newer one
  request = new AbortController();
  const { signal } = request;
  const text = byId("text").value;
  if (!text.trim()) return show("", false);
  const explain = text.length <= MOST_EXPLAINED;
  try {
    const found = await Promise.all([
      labels.ner && ask("tag", { texts: [text] }, signal).then(showNames),
      labels.sentiment && ask("classify", { texts: [text], explain }, signal).then(showClass),
    ]);
    show(found.filter(Boolean).join(", "), true);
  } catch (error) {
    const problem = error instanceof TypeError ? "The server does not answer." : error.message;
    if (!signal.aborted) show(`Error: ${problem}`, false);
  }
}

for (const field of ["text", "token"]) {
  byId(field).addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(update, PAUSE);
  });
}
update();
