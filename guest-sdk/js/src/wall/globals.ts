// What QuickJS lacks, or would freeze at build time. The bundle runs this before the author's code.

import { getStderr } from "wasi:cli/stderr@0.2.12";
import { getRandomU64 } from "wasi:random/random@0.2.12";

import { utf8 } from "../utf8.ts";
import { show } from "./errors.ts";

/** The most that WASI takes in one blocking write. */
const WRITE = 4096;

/** The top level of the script runs in the build, where no import answers. */
let building = true;
let stderr: ReturnType<typeof getStderr> | undefined;

export function enterRun(): void {
  building = false;
}

function log(...values: unknown[]): void {
  if (building) return;
  const line = utf8(`${values.map(show).join(" ")}\n`);
  const bytes = Uint8Array.from(line, (byte) => byte.charCodeAt(0));
  stderr ??= getStderr();
  for (let at = 0; at < bytes.length; at += WRITE) stderr.blockingWriteAndFlush(bytes.slice(at, at + WRITE));
}

const builtinRandom = Math.random;

function random(): number {
  return building ? builtinRandom() : Number(getRandomU64() >> 11n) / 2 ** 53;
}

function getRandomValues<T extends ArrayBufferView>(array: T): T {
  const bytes = new Uint8Array(array.buffer, array.byteOffset, array.byteLength);
  for (const at of bytes.keys()) bytes[at] = random() * 256;
  return array;
}

function randomUUID(): string {
  const digit = (place: string) => (place === "x" ? random() * 16 : 8 + random() * 4);
  return "xxxxxxxx-xxxx-4xxx-yxxx-xxxxxxxxxxxx".replace(/[xy]/g, (it) => Math.floor(digit(it)).toString(16));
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
