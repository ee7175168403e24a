// Shows a text, and edits its entities. Offsets count code points, as the server's do.
//
// The selection runs over *pieces*. These are the server's tokens, cut further wherever a mark
// starts or ends inside one, or where the user has asked for single characters.

import { entityElement, make } from "./elements.js";

const CAPITALISED = /^[\p{Lu}\p{Lt}]/u;

const overlap = (one, other) => one.start < other.end && other.start < one.end;

export class Editor {
  #element;
  #characters = [];
  #tokens = [];
  #cuts = new Set();
  #pieces = [];
  #types = [];
  // The selection goes from the anchor's piece to the cursor's. With no selection, both are -1.
  #anchor = -1;
  #cursor = -1;
  #earlierMarks = [];
  #onChange;
  marks = [];
  isEditable = true;

  /** `onChange` is called whenever the marks or the selection have changed. */
  constructor(element, onChange) {
    this.#element = element;
    this.#onChange = onChange;
    element.addEventListener("pointerdown", (event) => this.#point(event, event.shiftKey));
    element.addEventListener("pointermove", (event) => {
      const isDragging = event.buttons === 1;
      if (isDragging) this.#point(event, true);
    });
  }

  show(view, marks, types) {
    this.#characters = Array.from(view.text);
    this.#tokens = view.tokens;
    this.#cuts = new Set();
    this.#anchor = this.#cursor = -1;
    this.#earlierMarks = [];
    this.#types = types;
    this.marks = marks;
    this.#draw();
    this.#element.scrollTop = 0;
  }

  set types(types) {
    this.#types = types;
  }

  /** The selected stretch as `{start, end}`, or null. */
  get selection() {
    if (this.#cursor < 0) return null;
    const first = this.#pieces[Math.min(this.#anchor, this.#cursor)];
    const last = this.#pieces[Math.max(this.#anchor, this.#cursor)];
    return { start: first.start, end: last.end };
  }

  /** Describe the selection, or else the whole text, for a screen reader. */
  get description() {
    const stretch = this.selection ?? { start: 0, end: this.#characters.length };
    const marks = this.marks.filter((mark) => overlap(mark, stretch));
    const named = marks.map((mark) => `${this.#textOf(mark)} is ${mark.label}.`);
    return [this.#textOf(stretch), ...(this.isEditable ? named : [])].join(" ");
  }

  // Moving the selection

  /** Move to the left (-1) or the right (1), which is backwards in a right-to-left text. */
  moveSideways(direction, extend) {
    const isRightToLeft = getComputedStyle(this.#element).direction === "rtl";
    const step = isRightToLeft ? -direction : direction;
    if (this.#cursor < 0) {
      this.moveToEdge(step < 0, false);
    } else if (extend || this.#anchor === this.#cursor) {
      this.#moveTo(this.#cursor + step, extend);
    } else {
      // A longer selection first shrinks to its end, which takes "Dr. Yusuf" to "Yusuf".
      const leadingEnd = step > 0 ? Math.max : Math.min;
      this.#moveTo(leadingEnd(this.#anchor, this.#cursor), false);
    }
  }

  /** Move to the nearest piece in the line above (-1) or below (1). */
  moveVertically(direction, extend) {
    if (this.#cursor < 0) return this.moveToEdge(direction < 0, false);
    const here = this.#pieces[this.#cursor].element.getClientRects()[0];
    const y = here.top + here.height / 2 + direction * here.height;
    const isBeyond = (box) => direction * (box.top - here.top) > here.height / 2;
    this.#moveTo(this.#nearestPiece(here.left + here.width / 2, y, isBeyond) ?? this.#cursor, extend);
  }

  moveToEdge(toEnd, extend) {
    this.#moveTo(toEnd ? this.#pieces.length - 1 : 0, extend);
  }

  /** Select the next (1) or the previous (-1) entity, or run of capitalised words outside any. */
  selectLikelyName(direction) {
    const names = [...this.marks];
    let run = null;
    for (const piece of this.#pieces) {
      const isMarked = this.marks.some((mark) => overlap(mark, piece));
      if (isMarked || !CAPITALISED.test(this.#textOf(piece))) {
        run = null;
      } else if (run) {
        run.end = piece.end;
      } else {
        run = { start: piece.start, end: piece.end };
        names.push(run);
      }
    }
    names.sort((one, other) => direction * (one.start - other.start));
    const here = this.selection;
    const name = names.find(({ start }) => !here || direction * (start - here.start) > 0);
    this.#select(name ?? names[0] ?? here);
  }

  // Changing the marks

  /** Mark the selection, and say whether there was one. One word of an entity stands for it all. */
  mark(label) {
    const selection = this.selection;
    if (!selection) return false;
    const isOnePiece = this.#anchor === this.#cursor;
    const around = isOnePiece && this.marks.find((mark) => overlap(mark, selection));
    // If the entity has this type already, the user can only mean to shrink it to that word.
    const { start, end } = around && around.label !== label ? around : selection;
    const others = this.marks.filter((mark) => !overlap(mark, selection));
    this.#change([...others, { start, end, label }].sort((one, other) => one.start - other.start));
    return true;
  }

  /** Remove the marks that the selection touches, and say whether there were any. */
  remove() {
    const selection = this.selection;
    const others = this.marks.filter((mark) => !(selection && overlap(mark, selection)));
    if (others.length === this.marks.length) return false;
    this.#change(others);
    return true;
  }

  /** Take back the last change to this text's marks, and say whether there was one. */
  undo() {
    if (!this.#earlierMarks.length) return false;
    this.marks = this.#earlierMarks.pop();
    this.#draw();
    return true;
  }

  /** Cut the selection into characters, for a name that is only a part of a token. */
  cutIntoCharacters() {
    const selection = this.selection;
    if (!selection) return;
    let position = selection.start;
    for (const { segment } of new Intl.Segmenter().segment(this.#textOf(selection))) {
      this.#cuts.add(position);
      position += Array.from(segment).length;
    }
    this.#draw();
    this.#select({ start: selection.start, end: selection.start + 1 });
  }

  #change(marks) {
    this.#earlierMarks.push(this.marks);
    this.marks = marks;
    this.#draw();
  }

  // Drawing

  #textOf({ start, end }) {
    return this.#characters.slice(start, end).join("");
  }

  #draw() {
    const selection = this.selection;
    for (const mark of this.marks) this.#cuts.add(mark.start).add(mark.end);
    this.#pieces = this.#tokens.flatMap(([start, end]) => this.#piecesOf(start, end));

    const whole = document.createDocumentFragment();
    let drawnUpTo = 0;
    let openMark = null;
    let parent = whole;
    this.#pieces.forEach((piece) => {
      const mark = this.marks.find((candidate) => overlap(candidate, piece));
      piece.gap = make("span", this.#textOf({ start: drawnUpTo, end: piece.start }));
      (mark && mark === openMark ? parent : whole).append(piece.gap);
      if (mark !== openMark) {
        parent = mark ? whole.appendChild(entityElement(mark.label, this.#types)) : whole;
        openMark = mark;
      }
      piece.element = parent.appendChild(make("span", this.#textOf(piece)));
      piece.element.className = piece.isCut ? "piece cut" : "piece";
      drawnUpTo = piece.end;
    });
    whole.append(this.#textOf({ start: drawnUpTo }));
    this.#element.replaceChildren(whole);
    this.#select(selection);
  }

  #piecesOf(tokenStart, tokenEnd) {
    const pieces = [];
    let start = tokenStart;
    for (let end = start + 1; end <= tokenEnd; end++) {
      if (end === tokenEnd || this.#cuts.has(end)) {
        pieces.push({ start, end, isCut: end - start < tokenEnd - tokenStart });
        start = end;
      }
    }
    return pieces;
  }

  // The selection

  #select(stretch) {
    this.#anchor = this.#pieces.findIndex((piece) => stretch && overlap(piece, stretch));
    this.#cursor = this.#pieces.findLastIndex((piece) => stretch && overlap(piece, stretch));
    this.#drawSelection();
  }

  #moveTo(index, extend) {
    this.#cursor = Math.max(0, Math.min(index, this.#pieces.length - 1));
    if (!extend || this.#anchor < 0) this.#anchor = this.#cursor;
    this.#drawSelection();
  }

  #drawSelection() {
    const first = Math.min(this.#anchor, this.#cursor);
    const last = Math.max(this.#anchor, this.#cursor);
    this.#pieces.forEach((piece, index) => {
      piece.element.classList.toggle("selected", first <= index && index <= last);
      piece.gap.classList.toggle("selected", first < index && index <= last);
    });
    this.#pieces[this.#cursor]?.element.scrollIntoView({ block: "nearest" });
    this.#onChange();
  }

  #point(event, extend) {
    const isOnScrollBar = event.target === this.#element && event.offsetX >= event.target.clientWidth;
    if (!this.isEditable || event.button > 0 || isOnScrollBar) return;
    const index = this.#nearestPiece(event.clientX, event.clientY);
    if (index !== null) this.#moveTo(index, extend);
  }

  /** Return the index of the piece nearest to a point: in the nearest line, and then along it. */
  #nearestPiece(x, y, isAllowed = () => true) {
    let nearest = null;
    let leastDistance = Infinity;
    this.#pieces.forEach((piece, index) => {
      for (const box of Array.from(piece.element.getClientRects()).filter(isAllowed)) {
        const along = Math.max(box.left - x, x - box.right, 0);
        // Rounding makes the pieces of one line tie, though their fonts' heights may differ.
        const lines = Math.ceil(Math.max(box.top - y, y - box.bottom, 0) / box.height);
        const distance = lines * innerWidth + along;
        if (distance < leastDistance) {
          nearest = index;
          leastDistance = distance;
        }
      }
    });
    return nearest;
  }
}
