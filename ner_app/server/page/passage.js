// Draws a text with its marks, which may nest. A long text is cut into blocks, so that the browser
// lays out only those near the screen.
import { element } from "./elements.js";

// A block of this many characters ends at the next line's end.
const BLOCK_CHARACTERS = 2000;
// A block of this many ends before the next mark, even within a line.
const MOST_BLOCK_CHARACTERS = 6000;

const SENTIMENT_SIGNS = new Map([["negative", "▼"], ["neutral", "●"], ["positive", "▲"]]);

/** Returns a badge with a sentiment's sign and its word, so that its colour is only an aid. */
function sentimentBadge(sentiment) {
  const sign = element("span", { ariaHidden: "true" }, SENTIMENT_SIGNS.get(sentiment) ?? "");
  const badge = element("small", { className: "sentiment" }, sign, sentiment);
  badge.dataset.sentiment = sentiment;
  return badge;
}

/**
 * Fills `target`. Marks are `{start, end, colour, note}`, with a `sentiment` if they have one.
 * They are ordered by start, and the longer first.
 */
export function drawPassage(target, text, marks) {
  const characters = Array.from(text); // Offsets count code points, which string indices do not.
  const blocks = [element("div", { dir: "auto" })];
  const openMarks = []; // These are the marks around the present position, outermost first.
  let position = 0;
  let blockStart = 0;
  let isNested = false;

  function container() {
    return openMarks.at(-1)?.node ?? blocks.at(-1);
  }

  function writeTextUpTo(end) {
    if (end <= position) return;
    container().append(characters.slice(position, end).join(""));
    position = end;
  }

  function closeMarksUpTo(offset) {
    while (openMarks.length > 0 && openMarks.at(-1).end <= offset) {
      writeTextUpTo(openMarks.at(-1).end);
      const { node, note, sentiment } = openMarks.pop();
      if (note) node.append(element("small", {}, note));
      if (sentiment) node.append(sentimentBadge(sentiment));
    }
  }

  function startBlockIfFull(markStart) {
    const lastLineBreak = characters.slice(position, markStart).lastIndexOf("\n");
    const endsLine = lastLineBreak >= 0;
    const cut = endsLine ? position + lastLineBreak + 1 : markStart;
    const leastLength = endsLine ? BLOCK_CHARACTERS : MOST_BLOCK_CHARACTERS;
    if (cut - blockStart < leastLength) return;
    writeTextUpTo(cut);
    blocks.push(element("div", { dir: "auto" }));
    blockStart = cut;
  }

  for (const { start, end, colour, note, sentiment } of marks) {
    closeMarksUpTo(start);
    if (openMarks.length > 0) {
      container().className = "outer";
      isNested = true;
    } else {
      startBlockIfFull(start);
    }
    writeTextUpTo(start);
    const node = document.createElement("mark");
    node.style.background = colour;
    container().append(node);
    openMarks.push({ node, end, note, sentiment });
  }
  closeMarksUpTo(Infinity);
  writeTextUpTo(characters.length);
  target.classList.toggle("nested", isNested);
  target.replaceChildren(...blocks);
}
