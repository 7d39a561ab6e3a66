/**
 * @template Reply
 * @param {Transport} transport
 * @param {string} path
 * @param {StreamOptions & { after?: string | undefined, message?: string }} options
 * @returns {AsyncGenerator<ConversationEvent<Reply>, void>}
 */
export function conversation<Reply>(transport: Transport, path: string, { message, ...options }: StreamOptions & {
    after?: string | undefined;
    message?: string;
}): AsyncGenerator<ConversationEvent<Reply>, void>;
/**
 * @param {Transport} transport
 * @param {string} path The session's.
 * @param {StreamOptions & { after?: number }} options
 * @returns {AsyncGenerator<JournalEvent, void>}
 */
export function journal(transport: Transport, path: string, options: StreamOptions & {
    after?: number;
}): AsyncGenerator<JournalEvent, void>;
/**
 * @template Reply
 * @param {Transport} transport
 * @param {StreamOptions & { after?: string | undefined, since?: string | number }} options
 * @returns {AsyncGenerator<TurnEnding<Reply>, void>}
 */
export function turnEndings<Reply>(transport: Transport, { since, ...options }: StreamOptions & {
    after?: string | undefined;
    since?: string | number;
}): AsyncGenerator<TurnEnding<Reply>, void>;
import type { Transport } from "./transport.js";
import type { StreamOptions } from "../shapes/options.js";
import type { ConversationEvent } from "../shapes/streams.js";
import type { JournalEvent } from "../shapes/streams.js";
import type { TurnEnding } from "../shapes/streams.js";
