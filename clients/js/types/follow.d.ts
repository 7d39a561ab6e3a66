/**
 * Follows a stream of events across connections, each of which starts after the last event that was given.
 * @param {Transport} transport
 * @param {Pick<Call, "path" | "query">} call
 * @param {string[]} names The events to give. Others only move the cursor.
 * @param {StreamOptions & { after?: string | number | undefined }} options
 * @param {() => Promise<void>} [check] Throws if a new connection does not continue the last one.
 * @returns {AsyncGenerator<{ name: string, data: object, cursor: string | undefined }, never>}
 */
export function follow(transport: Transport, call: Pick<Call, "path" | "query">, names: string[], options: StreamOptions & {
    after?: string | number | undefined;
}, check?: () => Promise<void>): AsyncGenerator<{
    name: string;
    data: object;
    cursor: string | undefined;
}, never>;
import type { Transport } from "./transport.js";
import type { Call } from "./transport.js";
import type { StreamOptions } from "../shapes/options.js";
