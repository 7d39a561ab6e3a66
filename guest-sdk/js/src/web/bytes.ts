// Bytes as the web's functions take them.

import { natives } from "../wall/natives.ts";

export type BufferSource = ArrayBufferLike | ArrayBufferView;

export function isArrayBuffer(value: unknown): value is ArrayBufferLike {
  return value instanceof ArrayBuffer || value instanceof SharedArrayBuffer;
}

/** A view of the same memory. */
export function bytesOf(source: BufferSource, name: string): Uint8Array {
  if (ArrayBuffer.isView(source)) return new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
  if (isArrayBuffer(source)) return new Uint8Array(source);
  throw new TypeError(`\`${name}\` must be an ArrayBuffer or a view of one`);
}

export function toUtf8(text: string): Uint8Array<ArrayBuffer> {
  return natives.encode(text.toWellFormed());
}

/** What is not UTF-8 becomes U+FFFD, and a byte order mark stays. */
export function fromUtf8(bytes: Uint8Array): string {
  const [state] = natives.newDecoder("utf-8", true) as [Uint8Array, string];
  return natives.decode(state, bytes, true, false) as string;
}

export function concat(parts: readonly Uint8Array[]): Uint8Array<ArrayBuffer> {
  const whole = new Uint8Array(parts.reduce((length, part) => length + part.length, 0));
  let at = 0;
  for (const part of parts) {
    whole.set(part, at);
    at += part.length;
  }
  return whole;
}

/** It looks at every byte, so that its time says nothing of where they differ. */
export function areEqual(a: Uint8Array, b: Uint8Array): boolean {
  return a.length === b.length && a.reduce((differs, byte, at) => differs | (byte ^ (b[at] ?? 0)), 0) === 0;
}
