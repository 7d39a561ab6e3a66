// TextEncoder and TextDecoder. encoding_rs does the decoding.

import { natives } from "../wall/natives.ts";
import { type BufferSource, bytesOf, toUtf8 } from "./bytes.ts";

export class TextEncoder {
  get encoding(): string {
    return "utf-8";
  }

  encode(text = ""): Uint8Array<ArrayBuffer> {
    return toUtf8(`${text}`);
  }

  /** Writes as many whole characters as fit. */
  encodeInto(text: string, into: Uint8Array): { read: number; written: number } {
    if (!(into instanceof Uint8Array)) throw new TypeError("`into` must be a Uint8Array");
    const bytes = toUtf8(`${text}`.slice(0, into.length + 1));
    let written = Math.min(bytes.length, into.length);
    while (isContinuation(bytes[written] ?? 0)) written--;
    const fitted = bytes.subarray(0, written);
    into.set(fitted);
    // A character of four bytes is two UTF-16 units.
    const read = fitted.reduce((units, byte) => units + (isContinuation(byte) ? 0 : byte < 0xf0 ? 1 : 2), 0);
    return { read, written };
  }
}

function isContinuation(byte: number): boolean {
  return (byte & 0xc0) === 0x80;
}

export class TextDecoder {
  readonly #encoding: string;
  readonly #fatal: boolean;
  readonly #ignoreBOM: boolean;
  readonly #start: Uint8Array;
  /** Only in the middle of a stream. */
  #state: Uint8Array | undefined;

  constructor(label = "utf-8", options?: { fatal?: boolean; ignoreBOM?: boolean }) {
    this.#fatal = !!options?.fatal;
    this.#ignoreBOM = !!options?.ignoreBOM;
    const made = natives.newDecoder(`${label}`, this.#ignoreBOM);
    if (!made) throw new RangeError(`the encoding "${label}" is not supported`);
    this.#start = made[0];
    this.#encoding = made[1].toLowerCase();
  }

  get encoding(): string {
    return this.#encoding;
  }

  get fatal(): boolean {
    return this.#fatal;
  }

  get ignoreBOM(): boolean {
    return this.#ignoreBOM;
  }

  decode(input: BufferSource = new Uint8Array(), options?: { stream?: boolean }): string {
    const [state, isLast] = [this.#state ?? this.#start.slice(), !options?.stream];
    const text = natives.decode(state, bytesOf(input, "input"), isLast, this.#fatal);
    this.#state = isLast || text === undefined ? undefined : state;
    if (text === undefined) throw new TypeError(`the data is not valid ${this.#encoding}`);
    return text;
  }
}
