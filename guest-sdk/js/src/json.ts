// JSON in which an integer keeps every digit: one that a number cannot hold is a bigint.

declare global {
  interface JSON {
    rawJSON(text: string): unknown;
  }
}

export function parse(text: string): unknown {
  return /\d{16}/.test(text) ? JSON.parse(text, keepDigits) : JSON.parse(text);
}

/** `undefined` is written as null. */
export function stringify(value: unknown): string {
  return JSON.stringify(value, plain) ?? "null";
}

function keepDigits(_: string, value: unknown, context?: { source?: string }): unknown {
  const source = typeof value === "number" && !Number.isSafeInteger(value) ? context?.source : undefined;
  return source !== undefined && /^-?\d+$/.test(source) ? BigInt(source) : value;
}

function plain(_: string, value: unknown): unknown {
  if (typeof value === "bigint") return JSON.rawJSON(value.toString());
  // Half of a surrogate pair, as `slice` can leave, is no text to another language.
  if (typeof value === "string") return value.toWellFormed();
  if (value instanceof Map) return Object.fromEntries(value);
  return value instanceof Set ? [...value] : value;
}
