// This tab's way through the texts: answering, undoing and reopening.
//
// Its state lies in `sessionStorage`, so a reload keeps it, with any marks not yet accepted.

import { ask } from "./server.js";

const STORAGE_KEY = "labelling tab";
const UNDO_DEPTH = 200;

export class Tab {
  /** The server's view of the text on the screen, or null once every text has an answer. */
  view = null;
  #state = JSON.parse(sessionStorage.getItem(STORAGE_KEY)) ?? {
    id: crypto.getRandomValues(new Uint32Array(2)).join("-"),
    // A draft is a text's key, its marks as they stand, and the version of any answer that it has.
    draft: null,
    // These drafts were left for an earlier text, and come back in turn, the last one first.
    waiting: [],
    // Each of these says how to undo an answer: its key, its version, and what it replaced.
    answers: [],
  };

  get marks() {
    return this.#state.draft?.marks ?? [];
  }

  set marks(marks) {
    if (!this.#state.draft) return;
    this.#state.draft.marks = marks;
    this.#store();
  }

  /** Show the text that this tab had before a reload, or else the next one. */
  async resume() {
    this.#setAside();
    await this.advance();
  }

  /** Go on to a text that is waiting, or else to the one that the server chooses. */
  async advance() {
    const draft = this.#state.waiting.at(-1);
    let view = null;
    if (draft?.isReopened) {
      view = await ask(`texts/${draft.key}`).catch((refusal) => {
        if (refusal.status !== 409) throw refusal;
      });
    }
    view ??= (await ask("next", { tab: this.#state.id, wanted: draft?.key })).view;
    this.#state.waiting.pop();
    const isSameText = view && view.key === draft?.key && view.version === draft.version;
    this.#show(view, isSameText ? draft.marks : view?.marks);
  }

  /** Save these marks as the answer, or with null skip the text. Then move on. */
  async answer(marks) {
    const view = this.view;
    const { version } = await ask("answer", { key: view.key, marks, replaces: view.version });
    if (version !== view.version) {
      const replaced = view.version === null ? null : { marks: view.skipped ? null : view.marks };
      this.#noteVersion(view.key, version);
      this.#state.answers.push({ key: view.key, version, replaced });
      this.#state.answers = this.#state.answers.slice(-UNDO_DEPTH);
      view.version = version;
      this.#store();
    }
    await this.advance();
  }

  /** Take back this tab's last answer, or else the latest of all. Say whether there was one. */
  async undo() {
    const last = this.#state.answers.at(-1) ?? (await ask("earlier")).texts[0];
    if (!last) return false;
    const { key, version, replaced } = last;
    try {
      if (replaced) {
        const restored = await ask("answer", { key, marks: replaced.marks, replaces: version });
        this.#noteVersion(key, restored.version);
        await this.reopen(key);
      } else {
        const view = await ask("undo", { tab: this.#state.id, key, version });
        this.#setAside();
        this.#show(view, view.marks);
      }
    } catch (refusal) {
      // An undo that the server refuses would otherwise stand in the way of all the earlier ones.
      if (refusal.status) this.#state.answers.pop();
      throw refusal;
    }
    this.#state.answers.pop();
    this.#store();
    return true;
  }

  async reopen(key) {
    const view = await ask(`texts/${key}`);
    // Looking through several earlier texts does not queue them all up.
    if (!this.#state.draft?.isReopened) this.#setAside();
    this.#show(view, view.marks);
  }

  #setAside() {
    if (this.#state.draft) this.#state.waiting.push(this.#state.draft);
    this.#state.draft = null;
  }

  #show(view, marks) {
    this.view = view;
    this.#state.draft = null;
    if (view) {
      const { key, version } = view;
      this.#state.draft = { key, version, marks, isReopened: version !== null };
      this.#state.waiting = this.#state.waiting.filter((draft) => draft.key !== key);
    }
    this.#store();
  }

  #noteVersion(key, version) {
    for (const answer of this.#state.answers) {
      if (answer.key === key) answer.version = version;
    }
  }

  #store() {
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify(this.#state));
  }
}
