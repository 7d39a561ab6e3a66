/** @import { MessageOptions } from "../shapes/options.js" */
import { FlatrunError, TooLargeError } from "./errors.js";
import { randomId } from "./ids.js";
import { stringify } from "./json.js";

/** The host closes the connection on a longer request, which would look like an outage. */
const REQUEST_BYTES = 20 * 2 ** 20;

/**
 * Gives a message its id and its JSON, and has `send` send it. An error then names the id.
 * @template T
 * @param {unknown} body
 * @param {Omit<MessageOptions, "signal">} options
 * @param {(id: string, json: (wait: boolean) => string) => Promise<T>} send
 */
export async function withMessage(body, { id = randomId(), attachments = [], ...others }, send) {
  if (body === undefined) throw new TypeError("a message needs a body");
  const encoded = attachments.map(({ mediaType, data }) => ({
    media_type: mediaType,
    data: base64(data, "an attachment's `data`"),
  }));
  const text = stringify({ ...others, id, body, attachments: encoded });
  if (isLongerThan(text, REQUEST_BYTES)) throw new TooLargeError("too-large", "the message is over 20 MiB");
  try {
    return await send(id, (wait) => `{"wait":${wait},${text.slice(1)}`);
  } catch (error) {
    if (error instanceof FlatrunError) error.messageId = id;
    throw error;
  }
}

/**
 * @param {string} text
 * @param {number} bytes Of UTF-8.
 */
export function isLongerThan(text, bytes) {
  return text.length * 3 > bytes && new TextEncoder().encode(text).length > bytes;
}

/**
 * @param {Uint8Array | ArrayBuffer} data
 * @param {string} what What an error calls it.
 */
export function base64(data, what) {
  const bytes = data instanceof ArrayBuffer ? new Uint8Array(data) : data;
  if (!(bytes instanceof Uint8Array)) throw new TypeError(`${what} must be bytes`);
  let binary = "";
  for (let at = 0; at < bytes.length; at += 8192)
    binary += String.fromCharCode(...bytes.subarray(at, at + 8192));
  return btoa(binary);
}
