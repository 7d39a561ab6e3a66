// The global `crypto`.

import { secretBytes } from "../wall/random.ts";
import { bytesOf } from "./bytes.ts";
import { subtle } from "./subtle.ts";

function getRandomValues<T extends ArrayBufferView>(array: T): T {
  // Random bits are not evenly spread numbers.
  if ([Float16Array, Float32Array, Float64Array].some((type) => array instanceof type)) {
    throw new DOMException("`getRandomValues` takes an array of integers", "TypeMismatchError");
  }
  bytesOf(array, "array").set(secretBytes(array.byteLength));
  return array;
}

function randomUUID(): `${string}-${string}-${string}-${string}-${string}` {
  // Byte 6 has the version, and byte 8 the variant.
  const marked = (byte: number, at: number) =>
    at === 6 ? 0x40 | (byte & 0x0f) : at === 8 ? 0x80 | (byte & 0x3f) : byte;
  const hex = secretBytes(16).map(marked).toHex();
  return `${hex.slice(0, 8)}-${hex.slice(8, 12)}-${hex.slice(12, 16)}-${hex.slice(16, 20)}-${hex.slice(20)}`;
}

export const crypto = { getRandomValues, randomUUID, subtle };
