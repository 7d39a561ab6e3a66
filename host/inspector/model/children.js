// The journals of child sessions, read only while the timeline shows them.
/** @import { Span } from "../types.d.ts" */
import { get, sessionPath } from "../lib/api.js";
import { poll } from "../lib/poll.js";
import { catchUp } from "./follow.js";
import { Journal } from "./journal.js";

/** @typedef {{ parent: string, work: Span, journal?: Journal, complete: boolean }} Child */

const EVERY_MS = 500;

export class Children {
  /** By parent, work and attempt. @type {Map<string, Child>} */
  #known = new Map();
  /** @type {Set<Child>} */
  #wanted = new Set();
  #hurry;

  /** @param {AbortSignal} signal @param {() => void} changed */
  constructor(signal, changed) {
    // In pages and one after another, since a stream for each would use up the browser's connections.
    this.#hurry = poll(
      EVERY_MS,
      signal,
      async () => {
        for (const child of [...this.#wanted]) {
          this.#wanted.delete(child);
          await read(child, signal).catch((error) => {
            if (error.code !== "unknown-session") throw error;
            child.complete = true;
          });
          changed();
        }
      },
      changed,
    );
  }

  /** What is known so far of the session that `work` opened. @param {Journal} journal @param {Span} work */
  of(journal, work) {
    const parent = journal.authorOf(work.seqs[0]);
    const key = `${work.seqs[0]} ${work.attempt} ${parent}`;
    let child = this.#known.get(key);
    if (!child) {
      this.#known.set(key, (child = { parent, work, complete: false }));
      this.#hurry();
    }
    if (!child.complete) this.#wanted.add(child);
    return child.journal;
  }
}

/** @param {Child} child @param {AbortSignal} signal */
async function read(child, signal) {
  const { parent, work } = child;
  const sealed = work.end !== undefined;
  if (!child.journal) {
    const opened = await get(sessionPath(parent, `children?work=${work.seqs[0]}`), signal);
    const id = opened[(work.attempt ?? 1) - 1];
    if (id === undefined) return void (child.complete = sealed);
    child.journal = new Journal(id);
  }
  const { journal } = child;
  await catchUp(sessionPath(journal.session, "log"), journal, signal);
  // A child that was cancelled ends its turn after its work is sealed.
  child.complete = sealed && journal.timeline.spans.every((span) => span.end !== undefined);
}
