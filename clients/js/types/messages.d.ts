/**
 * Gives a message its id and its JSON, and has `send` send it. An error then names the id.
 * @template T
 * @param {unknown} body
 * @param {Omit<MessageOptions, "signal">} options
 * @param {(id: string, json: (wait: boolean) => string) => Promise<T>} send
 */
export function withMessage<T>(body: unknown, { id, attachments, ...others }: Omit<MessageOptions, "signal">, send: (id: string, json: (wait: boolean) => string) => Promise<T>): Promise<T>;
/**
 * @param {string} text
 * @param {number} bytes Of UTF-8.
 */
export function isLongerThan(text: string, bytes: number): boolean;
/**
 * @param {Uint8Array | ArrayBuffer} data
 * @param {string} what What an error calls it.
 */
export function base64(data: Uint8Array | ArrayBuffer, what: string): string;
import type { MessageOptions } from "../shapes/options.js";
