/** @import { ClientOptions, Token } from "../shapes/options.js" */
import { Backoff } from "./backoff.js";
import { Credentials } from "./credentials.js";
import { InvalidError, OutcomeUnknownError, UnauthorizedError } from "./errors.js";
import { Exchange } from "./exchange.js";
import { fromAnswer, isTransient, mayHaveTakenEffect } from "./failures.js";
import { parse, stringify } from "./json.js";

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
export const ACCEPTED_MS = 1000;
/** For a call on many sessions, where the host says nothing until it has been through each. */
export const LONGEST_SILENCE_MS = 3_600_000;

/** Sends requests to one host, and decides which are tried again. */
export class Transport {
  #fetch;
  #timeoutMs;

  /**
   * @param {string | URL} url
   * @param {Token} token
   * @param {ClientOptions} [options]
   */
  constructor(url, token, { retryMs = 60_000, timeoutMs = 30_000, fetch: send, ...others } = {}) {
    refuseUnknown(others);
    const { protocol, origin, pathname } = new URL(url);
    if (!/^https?:$/.test(protocol))
      throw new TypeError("the host's URL must start with http:// or https://");
    if (!(retryMs >= 0 && timeoutMs > 0)) throw new RangeError("`retryMs` or `timeoutMs` is out of range");
    this.url = origin + pathname.replace(/\/+$/, "");
    this.credentials = new Credentials(token);
    this.retryMs = retryMs;
    this.#timeoutMs = timeoutMs;
    this.#fetch = send;
  }

  /**
   * One try, up to the head of a good answer. The caller closes the exchange.
   * @param {Call} call
   */
  async open({ path, query = {}, body, method, headers, timeoutMs = this.#timeoutMs, signal }) {
    const given = Object.entries(query).filter(([, value]) => value !== undefined);
    const pairs = given.flatMap(([name, value]) => [value].flat().map((item) => [name, String(item)]));
    const search = String(new URLSearchParams(pairs));
    for (let isFirst = true; ; isFirst = false) {
      const token = this.credentials.get();
      const init = {
        method: method ?? (body ? "POST" : "GET"),
        headers: {
          ...headers,
          ...(body && { "content-type": "application/json" }),
          authorization: `Bearer ${await unlessAborted(token, signal)}`,
        },
        body: body ?? null,
      };
      const began = performance.now();
      const exchange = new Exchange(this.url + path + (search && `?${search}`), timeoutMs, signal);
      try {
        const response = await exchange.start(this.#fetch ?? fetch, init);
        if (response.ok) return { exchange, response };
        throw fromAnswer(response, await exchange.readAll());
      } catch (error) {
        exchange.close();
        const canRenew = error instanceof UnauthorizedError && this.credentials.forget(token);
        // A new token can expire in its turn, during a wait.
        if (!canRenew || !(isFirst || performance.now() - began >= ACCEPTED_MS)) throw error;
      }
    }
  }

  /**
   * One try.
   * @template T
   * @param {Call} call
   * @returns {Promise<T>}
   */
  async once(call) {
    const { exchange, response } = await this.open(call);
    const text = await exchange.readAll().finally(() => exchange.close());
    try {
      return /** @type {T} */ (response.status === 204 ? null : parse(text));
    } catch {
      throw fromAnswer(response, text);
    }
  }

  /**
   * For a request that does no harm if the host gets it twice.
   * @template T
   * @param {Call} call
   * @param {() => void} [onLost] Called for each try that may have taken effect unseen.
   * @returns {Promise<T>}
   */
  async repeating(call, onLost) {
    const backoff = new Backoff(this.retryMs);
    for (;;) {
      try {
        return await this.once(call);
      } catch (error) {
        if (!isTransient(error)) throw error;
        if (mayHaveTakenEffect(error)) onLost?.();
        await backoff.pause(error, call.signal);
      }
    }
  }

  /**
   * For any other request. It is tried again only while it is known to have done nothing.
   * @template T
   * @param {Call} call
   * @returns {Promise<T>}
   */
  async atMostOnce(call) {
    const backoff = new Backoff(this.retryMs);
    for (;;) {
      try {
        return await this.once(call);
      } catch (error) {
        if (!isTransient(error)) throw error;
        if (mayHaveTakenEffect(error)) throw new OutcomeUnknownError(error);
        await backoff.pause(error, call.signal);
      }
    }
  }

  /**
   * For a request that the host may rightly leave unanswered for days.
   * @template T
   * @param {Call} call
   * @param {Call} probe A quick request, which tells a host that is at work from one that is gone.
   * @returns {Promise<T>}
   */
  async waiting(call, probe) {
    let backoff = new Backoff(this.retryMs);
    for (;;) {
      const began = performance.now();
      try {
        return await this.once(call);
      } catch (error) {
        if (!isTransient(error)) throw error;
        if (error.error === "timeout" || performance.now() - began >= ACCEPTED_MS) {
          await this.repeating(probe);
          backoff = new Backoff(this.retryMs);
        } else await backoff.pause(error, call.signal);
      }
    }
  }
}

/**
 * An id as one segment of a path. A URL would take `.` and `..` as steps to another route.
 * @param {string} id
 */
export function segment(id) {
  if (typeof id === "string" && !/^\.{0,2}$|\p{Surrogate}/u.test(id)) return encodeURIComponent(id);
  throw new InvalidError("invalid", `${stringify(id)} cannot be an id`);
}

/** @param {object} options What is left when the known options are taken out. */
export function refuseUnknown(options) {
  const [name] = Object.keys(options);
  if (name !== undefined) throw new TypeError(`\`${name}\` is an unknown option`);
}

/**
 * @template T
 * @param {Promise<T>} promise
 * @param {AbortSignal} [signal]
 * @returns {Promise<T>}
 */
function unlessAborted(promise, signal) {
  if (!signal) return promise;
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort);
    promise.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}
