/** @import { Call, Transport } from "../transport.js" */
import { Backoff } from "../backoff.js";
import { FlatrunError, ForbiddenError, UnauthorizedError, UnavailableError } from "../errors.js";
import { isTransient } from "../failures.js";

/** @typedef {{ lease_ms: number, heartbeat_ms: number }} Timing */
/**
 * @typedef {Timing & { name: string, input: unknown, session: string, lease: string, work: number,
 *   attempt: number, idempotency_key: string, sender: string }} Started
 */

/** The protocol allows at most this between two tries. */
const LONGEST_PAUSE_MS = 2000;

/**
 * Whether the host will not have this worker at all.
 * @param {unknown} error
 */
export function isRefusal(error) {
  if (error instanceof UnauthorizedError || error instanceof ForbiddenError) return true;
  return error instanceof FlatrunError && error.error === "unknown-worker";
}

/** The calls of the worker protocol, all of which are safe to send again. */
export class Calls {
  #report;
  #hasReached = false;
  #isInOutage = false;

  /**
   * @param {Transport} transport
   * @param {string} path The worker's.
   * @param {(error: unknown) => void} report
   */
  constructor(transport, path, report) {
    this.transport = transport;
    this.path = path;
    this.#report = report;
  }

  /**
   * @template T
   * @param {Call} call With a path below the worker's.
   * @returns {Promise<T>}
   */
  async once(call) {
    try {
      /** @type {T} */
      const answer = await this.transport.once({ ...call, path: this.path + call.path });
      [this.#hasReached, this.#isInOutage] = [true, false];
      return answer;
    } catch (error) {
      if (!call.signal?.aborted && this.#isOutage(error) && !this.#isInOutage) {
        this.#isInOutage = true;
        const message = `the worker cannot reach its host, and keeps trying: ${error}`;
        // A restart of the host is no bug, so a stack would only be noise.
        this.#report(Object.assign(new Error(message), { stack: message }));
      }
      throw error;
    }
  }

  /**
   * Tries until a host answers, however long that takes.
   * @template T
   * @param {Call} call
   * @param {() => void} [onLost] Called for each try that failed.
   * @returns {Promise<T>}
   */
  async untilAnswered(call, onLost) {
    const backoff = new Backoff(Infinity);
    for (;;) {
      try {
        return await this.once(call);
      } catch (error) {
        if (call.signal?.aborted || !this.#isOutage(error)) throw error;
        onLost?.();
        const asked = error instanceof FlatrunError ? error.retryAfterMs : undefined;
        const retryAfterMs = Math.min(asked ?? 0, LONGEST_PAUSE_MS);
        await backoff.pause(new UnavailableError("unavailable", "", { retryAfterMs }), call.signal);
      }
    }
  }

  /**
   * Once the address and the token have worked, the failures of a store, a load balancer or the token's
   * function count too, so that no result is lost to them.
   * @param {unknown} error
   */
  #isOutage(error) {
    if (isTransient(error)) return true;
    if (!this.#hasReached) return false;
    return !(error instanceof FlatrunError) || error.error === "unexpected-answer" || error.status === 500;
  }
}
