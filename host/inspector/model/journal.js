// A journal as the page holds it: each record's text, and small indexes over them.
/** @import { Cutoff, JournalRecord, RecordOf } from "../types.d.ts" */
import { parse } from "../lib/json.js";
import { Timeline } from "./timeline.js";

/** @typedef {{ program: string, key: string, seq: number, at: number }} KvRow */
/** @typedef {{ at: number, tokens: number, fold?: { seq: number, before: number } }} Sample */

export class Journal {
  /** @type {string[]} */
  lines = [];
  timeline = new Timeline();
  /** The record of each cell, by index. @type {number[]} */
  cells = [];
  /** @type {Cutoff | undefined} */
  cutoff;
  folds = 0;
  /** @type {Map<string, KvRow>} */
  kv = new Map();
  /** The last record that changed the KV. */
  kvSeq = 0;
  /** @type {RecordOf<"program-adopted">[]} */
  adoptions = [];
  /** @type {RecordOf<"session-forked">[]} */
  forks = [];
  /** The context's size at each change. @type {Sample[]} */
  context = [];
  /** The body of each pending message. @type {Map<string, unknown>} */
  pending = new Map();

  /** @param {string} session */
  constructor(session) {
    this.session = session;
  }

  get seq() {
    return this.lines.length;
  }

  /** @param {number} seq @returns {JournalRecord} */
  record(seq) {
    return parse(this.lines[seq - 1]);
  }

  /** The session in which a record was made. A fork has copies of its original's. @param {number} seq */
  authorOf(seq) {
    return this.forks.find((fork) => fork.seq > seq)?.from ?? this.session;
  }

  /** @param {string} line */
  add(line) {
    /** @type {JournalRecord} */
    const record = parse(line);
    this.lines.push(line);
    this.#index(record);
    this.timeline.add(record);
    return record;
  }

  /** @param {JournalRecord} record */
  #index(record) {
    const { seq, at } = record;
    switch (record.kind) {
      case "session-forked":
        return this.forks.push(record);
      case "program-adopted":
        return this.adoptions.push(record);
      case "message-admitted":
        return this.pending.set(record.id, record.body);
      case "message-retried":
        return this.pending.set(record.message.id, record.message.body);
      case "message-delivered":
      case "message-withdrawn":
      case "message-rejected":
        return this.pending.delete(record.id);
      case "cell-appended":
        return (this.cells[record.index] = seq);
      case "kv-set":
        this.kvSeq = seq;
        return this.kv.set(`${record.program}\0${record.key}`, {
          program: record.program,
          key: record.key,
          seq,
          at,
        });
      case "kv-deleted":
        this.kvSeq = seq;
        return this.kv.delete(`${record.program}\0${record.key}`);
      case "run": {
        const tokens = record.views.context_tokens ?? 0;
        return tokens !== (this.context.at(-1)?.tokens ?? 0) && this.context.push({ at, tokens });
      }
      case "compaction-committed":
        this.cutoff = record.cutoff;
        this.folds++;
        return this.context.push({
          at,
          tokens: record.tokens_after,
          fold: { seq, before: record.tokens_before },
        });
    }
  }
}
