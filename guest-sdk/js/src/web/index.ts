// The globals and `node:` modules that a program has beyond the language's own.

import { natives } from "../wall/natives.ts";
import { random, secretBytes } from "../wall/random.ts";
import { isTopLevel } from "../wall/top-level.ts";
import { inspect } from "./inspect.ts";

export const nodeModules: Record<string, object> = {};

function log(...values: unknown[]): void {
  if (!isTopLevel()) natives.askText("log", `${values.map(inspect).join(" ")}\n`.toWellFormed());
}

function getRandomValues<T extends ArrayBufferView>(array: T): T {
  new Uint8Array(array.buffer, array.byteOffset, array.byteLength).set(secretBytes(array.byteLength));
  return array;
}

function randomUUID(): string {
  // Byte 6 has the version, and byte 8 the variant.
  const marked = (byte: number, at: number) =>
    at === 6 ? 0x40 | (byte & 0x0f) : at === 8 ? 0x80 | (byte & 0x3f) : byte;
  return secretBytes(16)
    .map(marked)
    .toHex()
    .replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

function wait(): never {
  throw new Error("the program tried to sleep, but a run never waits: spawn work for the `timer` executor");
}

export function installWeb(): void {
  Math.random = random;
  Object.assign(globalThis, {
    console: { debug: log, error: log, info: log, log, warn: log },
    crypto: { getRandomValues, randomUUID },
    setTimeout: wait,
    setInterval: wait,
  });
}
