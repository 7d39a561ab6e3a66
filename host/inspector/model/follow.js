// Keeps a journal up to date.
/** @import { Journal } from "./journal.js" */
import { get, listen } from "../lib/api.js";
import { inSight, sleep } from "../lib/poll.js";

const RETRY_MS = 1000;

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
 * Reads `path` from the journal's end, and again after any break. A browser allows one host few
 * connections, so a hidden page gives its own up.
 * @param {string} path @param {Journal} journal @param {AbortSignal} signal
 * @param {(event: string, data: string) => void} take
 */
export async function follow(path, journal, signal, take) {
  while (!signal.aborted) {
    const attempt = new AbortController();
    const over = AbortSignal.any([signal, attempt.signal]);
    document.addEventListener("visibilitychange", () => document.hidden && attempt.abort(), { signal: over });
    // The page's other requests meet the same failure, and tell of it.
    await listen(`${path}?after=${journal.seq}`, over, take).catch(() => {});
    attempt.abort();
    await (document.hidden ? inSight() : sleep(RETRY_MS));
  }
}
