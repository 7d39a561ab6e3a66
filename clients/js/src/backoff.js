/** @import { FlatrunError } from "./errors.js" */

const FIRST_MS = 100;
const LONGEST_MS = 2000;

/** `setTimeout` fires at once for a longer time. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

/**
 * @param {number} ms
 * @param {AbortSignal} [signal]
 * @returns {Promise<void>}
 */
export function sleep(ms, signal) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const abort = () => {
      clearTimeout(timer);
      reject(signal?.reason);
    };
    const ring = () => {
      signal?.removeEventListener("abort", abort);
      resolve();
    };
    const timer = setTimeout(ring, Math.min(ms, MAX_TIMER_MS));
    signal?.addEventListener("abort", abort, { once: true });
  });
}

/** The pauses between the tries of one request. */
export class Backoff {
  #boundMs;
  #nextMs = FIRST_MS;
  /** @type {number | undefined} */
  #deadline;

  /** @param {number} boundMs How long after the first failure to give up. */
  constructor(boundMs) {
    this.#boundMs = boundMs;
  }

  /**
   * Waits until the next try is due, or throws `error` if that would pass the bound.
   * @param {FlatrunError} error
   * @param {AbortSignal} [signal]
   */
  async pause(error, signal) {
    const now = performance.now();
    this.#deadline ??= now + this.#boundMs;
    const ms = Math.max(error.retryAfterMs ?? 0, this.#nextMs * (0.5 + Math.random() / 2));
    if (now + ms > this.#deadline) throw error;
    this.#nextMs = Math.min(this.#nextMs * 2, LONGEST_MS);
    await sleep(ms, signal);
  }
}
