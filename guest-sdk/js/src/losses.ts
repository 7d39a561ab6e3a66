// What JSON would lose of a value, in words for an error.

/** A private field, as a class's source shows it. A private method holds no state. */
const PRIVATE_FIELD = /\bthis\.#[\w$]+(?![\w$(])/;

const privateClasses = new WeakMap<object, boolean>();

/** Why JSON has no faithful form for `holder[key]`, if it has none. `json` is what its `toJSON` gave. */
export function whyLost(json: unknown, holder: Record<string, unknown>, key: string): string | undefined {
  switch (typeof json) {
    case "number":
      return Number.isFinite(json) ? undefined : `it is ${json}, and JSON has only finite numbers`;
    case "undefined":
      return Array.isArray(holder) ? "it is undefined, which in an array would become null" : undefined;
    case "function":
    case "symbol":
      return `it is a ${typeof json}, for which JSON has no form`;
    case "object":
      if (json === null) return holder[key] instanceof Date ? "it is an invalid Date" : undefined;
      return isPlain(json) ? undefined : whyInstanceLost(json);
    default:
      return undefined;
  }
}

/** Why a value that JSON can hold would come back with another type, if it would. */
export function whyChanged(value: unknown): string | undefined {
  if (typeof value === "number" && Number.isInteger(value) && !Number.isSafeInteger(value)) {
    // From 1e21 on, a number is written with an exponent, and so is read as one.
    return Math.abs(value) < 1e21
      ? "a number past 2**53 would come back as a bigint, so give one"
      : undefined;
  }
  if (value instanceof Date)
    return "a Date would come back as a string, so give its toISOString() or getTime()";
  if (typeof value !== "object" || value === null) return undefined;
  if (isPlain(value) && !("toJSON" in value && typeof value.toJSON === "function")) return undefined;
  return `an instance of ${classOf(value)} would come back as plain data, so give that`;
}

function isPlain(value: object): boolean {
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === Object.prototype || prototype === null || Array.isArray(value);
}

function whyInstanceLost(value: object): string | undefined {
  if (value instanceof Set) return undefined;
  if (value instanceof Map) return whyKeysLost(value);
  const it = `it is an instance of ${classOf(value)}`;
  if (value instanceof ArrayBuffer || ArrayBuffer.isView(value)) {
    return `${it}, for which JSON has no form: give base64, or an array of numbers`;
  }
  const tag = Object.prototype.toString.call(value);
  const isBuiltIn = /^\[object (Error|RegExp|Promise|Number|String|Boolean)\]$/.test(tag);
  if (isBuiltIn || value instanceof Error) return `${it}, for which JSON has no form`;
  const isHidden =
    Object.keys(value).length === 0 || hasPrivateFields(Object.getPrototypeOf(value) as object);
  return isHidden ? `${it}, whose state JSON cannot see: give plain data, or add a toJSON method` : undefined;
}

function whyKeysLost(map: Map<unknown, unknown>): string | undefined {
  const written = new Set<string>();
  for (const key of map.keys()) {
    if (typeof key !== "string" && typeof key !== "bigint" && !Number.isSafeInteger(key)) {
      return "it is a Map with a key that is neither a string nor an integer";
    }
    if (written.has(String(key))) return `it is a Map with two keys that JSON writes as "${String(key)}"`;
    written.add(String(key));
  }
  return undefined;
}

function hasPrivateFields(prototype: object | null): boolean {
  if (prototype === null || prototype === Object.prototype) return false;
  let found = privateClasses.get(prototype);
  if (found === undefined) {
    const above = Object.getPrototypeOf(prototype) as object | null;
    found = PRIVATE_FIELD.test(String(prototype.constructor)) || hasPrivateFields(above);
    privateClasses.set(prototype, found);
  }
  return found;
}

function classOf(value: object): string {
  return value.constructor?.name || Object.prototype.toString.call(value).slice("[object ".length, -1);
}
