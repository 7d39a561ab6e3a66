// What QuickJS lacks, or would freeze at build time. The bundle runs this before the author's code.

import { getStderr } from "wasi:cli/stderr@0.2.12";
import { getRandomBytes, getRandomU64 } from "wasi:random/random@0.2.12";

import { utf8Bytes } from "../utf8.ts";
import { show } from "./errors.ts";

/** The most that WASI takes in one blocking write. */
const WRITE = 4096;

/** The top level of the script runs in the build, where no import answers. */
let building = true;
let stderr: ReturnType<typeof getStderr> | undefined;

/** The state of `Math.random`. */
let state: bigint | undefined;

/** A plugin's call has no seed. */
export function enterRun(seed?: bigint): void {
  building = false;
  state = seed;
}

function log(...values: unknown[]): void {
  if (building) return;
  const bytes = utf8Bytes(`${values.map(show).join(" ")}\n`);
  stderr ??= getStderr();
  for (let at = 0; at < bytes.length; at += WRITE) stderr.blockingWriteAndFlush(bytes.slice(at, at + WRITE));
}

const builtinRandom = Math.random;

/** SplitMix64, so that the numbers follow from the seed. */
function random(): number {
  if (building) return builtinRandom();
  state = BigInt.asUintN(64, (state ?? getRandomU64()) + 0x9e3779b97f4a7c15n);
  let mixed = BigInt.asUintN(64, (state ^ (state >> 30n)) * 0xbf58476d1ce4e5b9n);
  mixed = BigInt.asUintN(64, (mixed ^ (mixed >> 27n)) * 0x94d049bb133111ebn);
  return Number((mixed ^ (mixed >> 31n)) >> 11n) / 2 ** 53;
}

function secretBytes(length: number): Uint8Array {
  if (building) {
    throw new Error("every run would share what the top level draws from `crypto`: call it in a function");
  }
  return getRandomBytes(BigInt(length));
}

function getRandomValues<T extends ArrayBufferView>(array: T): T {
  new Uint8Array(array.buffer, array.byteOffset, array.byteLength).set(secretBytes(array.byteLength));
  return array;
}

function randomUUID(): string {
  // Byte 6 has the version, and byte 8 the variant.
  const marked = (byte: number, at: number) =>
    at === 6 ? 0x40 | (byte & 0x0f) : at === 8 ? 0x80 | (byte & 0x3f) : byte;
  const hex = Array.from(secretBytes(16), (byte, at) => marked(byte, at).toString(16).padStart(2, "0"));
  return hex.join("").replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

function wait(): never {
  throw new Error("the program tried to sleep, but a run never waits: spawn work for the `timer` executor");
}

Math.random = random;
Object.assign(globalThis, {
  console: { debug: log, error: log, info: log, log, warn: log },
  crypto: { getRandomValues, randomUUID },
  setTimeout: wait,
  setInterval: wait,
});
