/**
 * @param {Response} response
 * @param {string} text Its body.
 */
export function fromAnswer({ status, headers }: Response, text: string): errors.FlatrunError;
/**
 * @param {unknown} cause What `fetch` threw. Only Node.js says whether it had connected.
 * @param {string} url
 */
export function fromNetwork(cause: unknown, url: string): errors.UnavailableError;
/**
 * Whether the same request may soon succeed. A full inbox can stay so for long, so the caller decides.
 * @param {unknown} error
 * @returns {error is errors.UnavailableError | errors.BusyError}
 */
export function isTransient(error: unknown): error is errors.UnavailableError | errors.BusyError;
/** @param {unknown} error */
export function mayHaveTakenEffect(error: unknown): boolean;
import * as errors from "./errors.js";
