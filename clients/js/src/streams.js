// The host's three streams, as typed events.
/** @import { StreamOptions } from "../shapes/options.js" */
/** @import { JournalRecord } from "../shapes/sessions.js" */
/** @import { ConversationEvent, JournalEvent, TurnEnding } from "../shapes/streams.js" */
/** @import { Transport } from "./transport.js" */
import { NotFoundError } from "./errors.js";
import { follow } from "./follow.js";

const CONVERSATION = ["message", "text", "text-end", "text-discard", "answer", "questions"];
const JOURNAL = ["record", "progress", "reasoning"];

/** Well over the minute of endings that the host repeats. */
const REMEMBER_MS = 300_000;

/**
 * @template Reply
 * @param {Transport} transport
 * @param {string} path
 * @param {StreamOptions & { after?: string | undefined, message?: string }} options
 * @returns {AsyncGenerator<ConversationEvent<Reply>, void>}
 */
export async function* conversation(transport, path, { message, ...options }) {
  const events = follow(transport, { path, query: { message } }, CONVERSATION, options);
  for await (const { name, data, cursor } of events) {
    const event = /** @type {ConversationEvent<Reply>} */ ({ ...data, type: name, cursor });
    const isLast = message !== undefined && event.type === "answer" && (event.message ?? message) === message;
    yield event;
    if (isLast) return;
  }
}

/**
 * @param {Transport} transport
 * @param {string} path The session's.
 * @param {StreamOptions & { after?: number }} options
 * @returns {AsyncGenerator<JournalEvent, void>}
 */
export async function* journal(transport, path, options) {
  /** @type {JournalRecord | undefined} */
  let last;
  // If the session was deleted and its id used again, the host would resume in the middle of another journal.
  const check = async () => {
    if (!last) return;
    const call = { path: `${path}/log`, query: { after: last.seq - 1 }, signal: options.signal };
    const [same] = /** @type {JournalRecord[]} */ (await transport.once(call));
    if (same?.at !== last.at) throw new NotFoundError("unknown-session", "the session was deleted");
  };
  const events = follow(transport, { path: `${path}/events` }, JOURNAL, options, check);
  for await (const { name, data } of events) {
    if (name === "record") yield { type: name, record: (last = /** @type {JournalRecord} */ (data)) };
    else yield /** @type {JournalEvent} */ ({ ...data, type: name });
  }
}

/**
 * @template Reply
 * @param {Transport} transport
 * @param {StreamOptions & { after?: string | undefined, since?: string | number }} options
 * @returns {AsyncGenerator<TurnEnding<Reply>, void>}
 */
export async function* turnEndings(transport, { since, ...options }) {
  // Two sets bound the memory. The older goes after a long time on one connection, when no repeat is due.
  let [seen, seenBefore] = [new Set(), new Set()];
  let keptSince = 0;
  /** @param {boolean} connected */
  const onConnection = (connected) => {
    keptSince = performance.now();
    if (!connected) options.onConnection?.(false);
  };
  const call = { path: "/v1/turns", query: { since } };
  const events = follow(transport, call, ["ready", "turn"], { ...options, onConnection });
  for await (const { name, data, cursor } of events) {
    if (name === "ready") {
      // Only now is there a cursor, so that no later ending can be missed.
      options.onConnection?.(true);
      continue;
    }
    const ending = /** @type {TurnEnding<Reply>} */ ({ ...data, cursor });
    // A session that is deleted and opened again counts its turns afresh, so the time is part of the key.
    const key = `${ending.turn} ${ending.at} ${ending.session}`;
    if (seen.has(key) || seenBefore.has(key)) continue;
    if (performance.now() - keptSince > REMEMBER_MS) {
      [seen, seenBefore, keptSince] = [new Set(), seen, performance.now()];
    }
    seen.add(key);
    yield ending;
  }
}
