// Checks of what a program passes, whose errors name the field.

import { preview } from "./json.ts";

const MOST_MS = 2n ** 64n - 1n;

export function wrong(name: string, wanted: string, value: unknown): TypeError {
  const isPlain = value === undefined || typeof value === "number" || value instanceof Date;
  const found = isPlain ? String(value) : preview(value);
  return new TypeError(`\`${name}\` must be ${wanted}, not ${found.slice(0, 60)}`);
}

/** It rounds up, so that nothing happens early. What is negative is already past. */
export function durationMs(value: number | bigint, name: string): bigint {
  if (typeof value !== "bigint" && !Number.isFinite(value)) {
    throw wrong(name, "a finite number of milliseconds", value);
  }
  const ms = typeof value === "bigint" ? value : BigInt(Math.ceil(value));
  if (ms < 0n) return 0n;
  return ms > MOST_MS ? MOST_MS : ms;
}

export function timeMs(value: number | bigint | Date, name: string): bigint {
  if (!(value instanceof Date)) return durationMs(value, name);
  if (Number.isNaN(value.getTime())) throw wrong(name, "a valid date", value);
  return durationMs(value.getTime(), name);
}

export function refusePromise(result: unknown, name: string): void {
  if (result instanceof Promise) throw new TypeError(`\`${name}\` must run to its end: it cannot be async`);
}

export function refuseSuspending(run: unknown, what: string): void {
  if (typeof run !== "function") throw new TypeError(`${what} must be a function, not ${preview(run)}`);
  if (Symbol.toStringTag in run)
    throw new TypeError(`${what} must run to its end: it cannot be async or yield`);
}
