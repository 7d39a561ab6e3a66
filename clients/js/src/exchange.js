import { MAX_TIMER_MS } from "./backoff.js";
import { UnavailableError } from "./errors.js";
import { fromNetwork } from "./failures.js";

/** One request and its answer. Each step fails if the other side is silent for too long. */
export class Exchange {
  #controller = new AbortController();
  #abort = () => this.#controller.abort();
  #decoder = new TextDecoder();
  /** @type {ReadableStreamDefaultReader<Uint8Array> | undefined} */
  #reader;
  #url;
  #silenceMs;
  #signal;

  /**
   * @param {string} url
   * @param {number} silenceMs
   * @param {AbortSignal} [signal]
   */
  constructor(url, silenceMs, signal) {
    signal?.throwIfAborted();
    signal?.addEventListener("abort", this.#abort);
    this.#url = url;
    this.#silenceMs = silenceMs;
    this.#signal = signal;
  }

  /**
   * @param {typeof fetch} send
   * @param {RequestInit & { body: string | null }} init
   */
  async start(send, init) {
    const signal = this.#controller.signal;
    // `fetch` does not show an upload's progress, so allow for one at 10 kB a second.
    const uploadMs = (init.body?.length ?? 0) / 10;
    // With the cache, Chromium holds a GET back while another for the same URL is open.
    const request = send(this.#url, { ...init, signal, cache: "no-store", redirect: "manual" });
    const response = await this.#watch(request, this.#silenceMs + uploadMs);
    this.#reader = response.body?.getReader();
    return response;
  }

  /** The next part of the body, or `undefined` at its end. */
  async read() {
    const part = this.#reader && (await this.#watch(this.#reader.read(), this.#silenceMs));
    if (part?.value) return this.#decoder.decode(part.value, { stream: true });
    this.#reader = undefined;
    return undefined;
  }

  async readAll() {
    let text = "";
    for (let part; (part = await this.read()) !== undefined;) text += part;
    return text;
  }

  close() {
    this.#signal?.removeEventListener("abort", this.#abort);
    if (this.#reader) this.#abort();
  }

  /**
   * @template T
   * @param {Promise<T>} step
   * @param {number} ms
   */
  async #watch(step, ms) {
    const timer = setTimeout(this.#abort, Math.min(ms, MAX_TIMER_MS));
    try {
      return await step;
    } catch (cause) {
      this.#signal?.throwIfAborted();
      const where = this.#url.replace(/\?.*/, "");
      if (!this.#controller.signal.aborted) throw fromNetwork(cause, where);
      throw new UnavailableError("timeout", `${where} was silent for ${Math.round(ms)} ms`);
    } finally {
      clearTimeout(timer);
    }
  }
}
