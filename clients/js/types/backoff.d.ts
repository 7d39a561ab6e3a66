/**
 * @param {number} ms
 * @param {AbortSignal} [signal]
 * @returns {Promise<void>}
 */
export function sleep(ms: number, signal?: AbortSignal): Promise<void>;
/** `setTimeout` fires at once for a longer time. */
export const MAX_TIMER_MS: number;
/** The pauses between the tries of one request. */
export class Backoff {
    /** @param {number} boundMs How long after the first failure to give up. */
    constructor(boundMs: number);
    /**
     * Waits until the next try is due, or throws `error` if that would pass the bound.
     * @param {FlatrunError} error
     * @param {AbortSignal} [signal]
     */
    pause(error: FlatrunError, signal?: AbortSignal): Promise<void>;
    #private;
}
import type { FlatrunError } from "./errors.js";
