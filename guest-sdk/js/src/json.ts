// JSON in which an integer keeps every digit, and a value with no faithful form is an error.
//
// The interpreter reads and writes plain data itself. The code here takes whatever that leaves.

import { whyChanged, whyLost } from "./losses.ts";
import { natives } from "./wall/natives.ts";

declare global {
  interface JSON {
    rawJSON(text: string): unknown;
  }
}

/** What a value is once it has been written as JSON and read back. A `Date`, for one, is then a string. */
export type Stored<T> = unknown extends T
  ? T
  : T extends string | number | boolean | null | undefined
    ? T
    : T extends bigint
      ? number | bigint
      : T extends { toJSON(): infer Json }
        ? Stored<Json>
        : T extends ReadonlyMap<unknown, infer Value>
          ? Record<string, Stored<Value>>
          : T extends ReadonlySet<infer Item>
            ? Stored<Item>[]
            : T extends symbol | ((...values: never) => unknown)
              ? undefined
              : { [Key in keyof T]: Stored<T[Key]> };

const { readJson, writeJson } = natives;
const { getPrototypeOf, prototype: OBJECT } = Object;
const { prototype: ARRAY } = Array;

/** Says what is wrong with a value that `holder` has, if anything is. `json` is what its `toJSON` gave. */
type Check = (json: unknown, holder: Record<string, unknown>, key: string) => string | undefined;

/** A value that has been written already, and that `stringify` passes on as it is. */
export class Written {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }
}

/** An integer that a number cannot hold is a bigint. */
export function parse(text: string): unknown {
  const value = readJson(text);
  if (value !== undefined) return value;
  return natives.hasLongNumber(text) ? JSON.parse(text, keepDigits) : JSON.parse(text);
}

/** `undefined` is written as null, or as a member of an object is left out. */
export function stringify(value: unknown): string {
  return writeJson(value) ?? (value instanceof Written ? value.text : write(value, "", whyLost));
}

/** The value as it will be read back. */
export function copy(value: unknown): unknown {
  return parse(stringify(value));
}

/** As `stringify`, for a value that must be read back with the types that it has now. */
export function stringifyExactly(value: unknown, name: string): string {
  return writeJson(value) ?? write(value, name, whyLostOrChanged);
}

/** Any value, for people. It never throws. */
export function preview(value: unknown): string {
  const shown = (_: string, inner: unknown) => {
    const isText = inner instanceof Error || inner instanceof RegExp || typeof inner === "symbol";
    return isText || (typeof inner === "number" && !Number.isFinite(inner)) ? String(inner) : plain(inner);
  };
  try {
    return JSON.stringify(value, shown) ?? (typeof value === "function" ? "a function" : "undefined");
  } catch {
    return "[an object with no JSON form]";
  }
}

function whyLostOrChanged(json: unknown, holder: Record<string, unknown>, key: string): string | undefined {
  return whyLost(json, holder, key) ?? whyChanged(holder[key]);
}

function keepDigits(_: string, value: unknown, context?: { source?: string }): unknown {
  const source = typeof value === "number" && !Number.isSafeInteger(value) ? context?.source : undefined;
  return source !== undefined && /^-?\d+$/.test(source) ? BigInt(source) : value;
}

function write(value: unknown, name: string, check: Check): string {
  const isExact = check !== whyLost;
  let isFaithful = true;
  const text = JSON.stringify(value, function (this: Record<string, unknown>, key, json: unknown) {
    // Most values are of these types, and each call that they are spared saves fuel.
    if (!isExact) {
      if (typeof json === "number") {
        if (json - json === 0) return json;
      } else if (typeof json === "string") {
        return json.toWellFormed();
      } else if (json === true || json === false) {
        return json;
      } else if (json) {
        const prototype: unknown = getPrototypeOf(json);
        if (prototype === OBJECT || prototype === ARRAY) return json;
      }
    }
    if (check(json, this, key) === undefined) return plain(json);
    isFaithful = false;
    return undefined;
  });
  return isFaithful ? (text ?? "null") : refuse(value, name, check);
}

/** Goes through the value again, to find the path that the first pass did not keep. */
function refuse(value: unknown, name: string, check: Check): never {
  const paths = new Map<unknown, string>();
  JSON.stringify(value, function (this: Record<string, unknown>, key, json: unknown) {
    const above = paths.get(this);
    const path = above === undefined ? name : above + (Array.isArray(this) ? `[${key}]` : `.${key}`);
    const why = check(json, this, key);
    if (why === undefined) {
      const written = plain(json);
      paths.set(written, path);
      return written;
    }
    throw new TypeError(`cannot write ${path ? `\`${path.replace(/^\./, "")}\`` : "the value"}: ${why}`);
  });
  throw new TypeError("cannot write a value that changes as it is read");
}

function plain(value: unknown): unknown {
  if (typeof value === "bigint") return JSON.rawJSON(value.toString());
  // Half of a surrogate pair, as `slice` can leave, is no text to another language.
  if (typeof value === "string") return value.toWellFormed();
  if (value instanceof Map) return Object.fromEntries(value);
  return value instanceof Set ? [...value] : value;
}
