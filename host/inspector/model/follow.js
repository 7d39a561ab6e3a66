// Keeps a journal up to date.
/** @import { Journal } from "./journal.js" */
import { get, listen, sessionPath } from "../lib/api.js";
import { inSight, sleep } from "../lib/poll.js";

const RETRY_MS = 1000;

/**
 * Whether the records read so far are no longer the host's, as after a delete, or with another store behind
 * the address.
 * @param {string} path @param {Journal} journal @param {AbortSignal} signal
 */
export async function isReplaced(path, journal, signal) {
  const { seq } = journal;
  if (seq === 0) return false;
  const [newest] = await get(`${path}?after=${seq - 1}`, signal);
  return newest?.at !== journal.record(seq).at;
}

/**
 * Reads pages from `path` up to the journal's end. Unlike a stream, this holds no connection open.
 * @param {string} path @param {Journal} journal @param {AbortSignal} signal
 */
export async function catchUp(path, journal, signal) {
  for (;;) {
    /** @type {unknown[]} */
    const page = await get(`${path}?after=${journal.seq}`, signal);
    if (page.length === 0) return;
    for (const record of page) journal.add(JSON.stringify(record));
  }
}

/**
 * Streams a session's events from the journal's end, and again after any break. A browser allows one host
 * few connections, so a hidden page gives its own up.
 * @param {Journal} journal @param {AbortSignal} signal
 * @param {(event: string, data: string) => void} take @param {() => void} replaced
 */
export async function follow(journal, signal, take, replaced) {
  while (!signal.aborted) {
    const attempt = new AbortController();
    const over = AbortSignal.any([signal, attempt.signal]);
    document.addEventListener("visibilitychange", () => document.hidden && attempt.abort(), { signal: over });
    try {
      if (await isReplaced(sessionPath(journal.session, "log"), journal, over)) return replaced();
      await listen(sessionPath(journal.session, `events?after=${journal.seq}`), over, take);
    } catch {
      // The page's other requests meet the same failure, and tell of it.
    }
    attempt.abort();
    await (document.hidden ? inSight() : sleep(RETRY_MS));
  }
}
