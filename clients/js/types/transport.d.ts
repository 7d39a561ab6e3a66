/**
 * An id as one segment of a path. A URL would take `.` and `..` as steps to another route.
 * @param {string} id
 */
export function segment(id: string): string;
/** @param {object} options What is left when the known options are taken out. */
export function refuseUnknown(options: object): void;
/**
 * @typedef {object} Call
 * @property {"GET" | "POST" | "PUT" | "DELETE"} [method] The default is POST with a body, and else GET.
 * @property {string} path
 * @property {Record<string, string | string[] | number | boolean | undefined>} [query] A list repeats its name.
 * @property {Record<string, string>} [headers]
 * @property {string} [body] JSON.
 * @property {number} [timeoutMs]
 * @property {AbortSignal | undefined} [signal]
 */
/** A request that was open for this long had been accepted, so its failure is not the last one again. */
export const ACCEPTED_MS: 1000;
/** For a call on many sessions, where the host says nothing until it has been through each. */
export const LONGEST_SILENCE_MS: 3600000;
/** Sends requests to one host, and decides which are tried again. */
export class Transport {
    /**
     * @param {string | URL} url
     * @param {Token} token
     * @param {ClientOptions} [options]
     */
    constructor(url: string | URL, token: Token, { retryMs, timeoutMs, fetch: send, ...others }?: ClientOptions);
    url: string;
    credentials: Credentials;
    retryMs: number;
    /**
     * One try, up to the head of a good answer. The caller closes the exchange.
     * @param {Call} call
     */
    open({ path, query, body, method, headers, timeoutMs, signal }: Call): Promise<{
        exchange: Exchange;
        response: Response;
    }>;
    /**
     * One try.
     * @template T
     * @param {Call} call
     * @returns {Promise<T>}
     */
    once<T>(call: Call): Promise<T>;
    /**
     * For a request that does no harm if the host gets it twice.
     * @template T
     * @param {Call} call
     * @param {() => void} [onLost] Called for each try that may have taken effect unseen.
     * @returns {Promise<T>}
     */
    repeating<T>(call: Call, onLost?: () => void): Promise<T>;
    /**
     * For any other request. It is tried again only while it is known to have done nothing.
     * @template T
     * @param {Call} call
     * @returns {Promise<T>}
     */
    atMostOnce<T>(call: Call): Promise<T>;
    /**
     * For a request that the host may rightly leave unanswered for days.
     * @template T
     * @param {Call} call
     * @param {Call} probe A quick request, which tells a host that is at work from one that is gone.
     * @returns {Promise<T>}
     */
    waiting<T>(call: Call, probe: Call): Promise<T>;
    #private;
}
export type Call = {
    /**
     * The default is POST with a body, and else GET.
     */
    method?: "GET" | "POST" | "PUT" | "DELETE" | undefined;
    path: string;
    /**
     * A list repeats its name.
     */
    query?: Record<string, string | number | boolean | string[] | undefined> | undefined;
    headers?: Record<string, string> | undefined;
    /**
     * JSON.
     */
    body?: string | undefined;
    timeoutMs?: number | undefined;
    signal?: AbortSignal | undefined;
};
import { Credentials } from "./credentials.js";
import { Exchange } from "./exchange.js";
import type { Token } from "../shapes/options.js";
import type { ClientOptions } from "../shapes/options.js";
