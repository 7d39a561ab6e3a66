/** @import { StreamOptions } from "../shapes/options.js" */
/** @import { Call, Transport } from "./transport.js" */
import { Backoff } from "./backoff.js";
import { UnavailableError } from "./errors.js";
import { fromAnswer, isTransient } from "./failures.js";
import { parse } from "./json.js";
import { EventParser } from "./sse.js";
import { ACCEPTED_MS, refuseUnknown } from "./transport.js";

/** Three of the host's keep-alive comments. */
const SILENCE_MS = 45_000;

/**
 * Follows a stream of events across connections, each of which starts after the last event that was given.
 * @param {Transport} transport
 * @param {Pick<Call, "path" | "query">} call
 * @param {string[]} names The events to give. Others only move the cursor.
 * @param {StreamOptions & { after?: string | number | undefined }} options
 * @param {() => Promise<void>} [check] Throws if a new connection does not continue the last one.
 * @returns {AsyncGenerator<{ name: string, data: object, cursor: string | undefined }, never>}
 */
export async function* follow(transport, call, names, options, check) {
  const { after, signal, retryMs = Infinity, silenceMs = SILENCE_MS, onConnection, ...others } = options;
  refuseUnknown(others);
  let cursor = after?.toString();
  // Until it has connected once, the address may be wrong, so it gives up as any request does.
  let backoff = new Backoff(options.retryMs ?? transport.retryMs);
  let hasConnected = false;
  for (;;) {
    const resumedAt = cursor;
    let exchange, openedAt, failure;
    try {
      const headers = { accept: "text/event-stream", ...(cursor && { "last-event-id": cursor }) };
      const opened = await transport.open({ ...call, headers, timeoutMs: silenceMs, signal });
      exchange = opened.exchange;
      if (!opened.response.headers.get("content-type")?.startsWith("text/event-stream")) {
        throw fromAnswer(opened.response, await exchange.readAll());
      }
      await check?.();
      openedAt = performance.now();
      onConnection?.(true);
      const parser = new EventParser();
      for (let text; (text = await exchange.read()) !== undefined;) {
        for (const { name, data, id } of parser.feed(text)) {
          signal?.throwIfAborted();
          cursor = id ?? cursor;
          if (names.includes(name)) yield { name, data: /** @type {object} */ (parse(data || "{}")), cursor };
        }
      }
      failure = new UnavailableError("connection-lost", "the host ended the stream");
    } catch (error) {
      if (!isTransient(error)) throw error;
      failure = error;
    } finally {
      exchange?.close();
    }
    if (openedAt !== undefined) {
      onConnection?.(false);
      // A stream that ends as soon as it opens must not be asked for at full speed.
      const wasHealthy = cursor !== resumedAt || performance.now() - openedAt >= ACCEPTED_MS;
      if (wasHealthy || !hasConnected) backoff = new Backoff(retryMs);
      hasConnected = true;
    }
    await backoff.pause(failure, signal);
  }
}
