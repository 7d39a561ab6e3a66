// structuredClone.

import { natives } from "../wall/natives.ts";

const ERRORS = { EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError };

type Copies = Map<object, unknown>;

/** The prototypes of the web's own classes, whose instances the engine takes for plain objects. */
export const uncloneable = new Set<object>();

export function structuredClone<T>(value: T, options?: { transfer?: Iterable<ArrayBuffer> }): T {
  const moved = [...(options?.transfer ?? [])];
  for (const [index, buffer] of moved.entries()) {
    if (!(buffer instanceof ArrayBuffer) || buffer.detached || moved.indexOf(buffer) < index) {
      throw new DOMException("only a live ArrayBuffer can be transferred, and only once", "DataCloneError");
    }
  }
  const copy = clone(value, new Map());
  for (const buffer of moved) buffer.transfer(0);
  return copy as T;
}

function refuse(what: string): never {
  throw new DOMException(`${what} could not be cloned`, "DataCloneError");
}

function clone(value: unknown, copies: Copies): unknown {
  if (typeof value === "function" || typeof value === "symbol") refuse(`a ${typeof value}`);
  if (typeof value !== "object" || value === null) return value;
  if (copies.has(value)) return copies.get(value);
  const kind = natives.classOf(value);
  const copy = start(value, kind, copies);
  copies.set(value, copy);
  const define = (key: string, enumerable: boolean) => {
    const member = { value: clone(Reflect.get(value, key), copies), writable: true, configurable: true };
    Object.defineProperty(copy, key, { ...member, enumerable });
  };
  if (copy instanceof Map) {
    for (const [key, item] of [...(value as typeof copy)]) copy.set(clone(key, copies), clone(item, copies));
  } else if (copy instanceof Set) {
    for (const item of [...(value as typeof copy)]) copy.add(clone(item, copies));
  } else if (kind === "Error") {
    if ("stack" in value) define("stack", false);
    if (Object.hasOwn(value, "cause")) define("cause", false);
  } else if (kind === "Object" || kind === "Array") {
    for (const key of Object.keys(value)) if (Object.hasOwn(value, key)) define(key, true);
  }
  return copy;
}

/** The copy, without its members, since they may lead back to it. */
function start(value: object, kind: string, copies: Copies): object {
  switch (kind) {
    case "Object":
      for (const prototype of uncloneable) {
        if (Object.prototype.isPrototypeOf.call(prototype, value)) refuse(`a ${prototype.constructor.name}`);
      }
      return {};
    case "Array":
      return new Array<unknown>((value as unknown[]).length);
    case "Map":
      return new Map();
    case "Set":
      return new Set();
    case "Date":
      return new Date(Date.prototype.getTime.call(value));
    case "RegExp":
      return new RegExp(value as RegExp);
    case "Boolean":
    case "Number":
    case "String":
    case "BigInt":
      return Object(value.valueOf()) as object;
    case "Error": {
      const { name, message } = value as Error;
      const type = Object.hasOwn(ERRORS, name) ? ERRORS[name as keyof typeof ERRORS] : Error;
      return new type(Object.hasOwn(value, "message") ? message : undefined);
    }
    case "DOMException":
      return new DOMException((value as Error).message, (value as Error).name);
    case "ArrayBuffer":
      return cloneBuffer(value as ArrayBuffer);
  }
  if (!ArrayBuffer.isView(value)) refuse(`a ${kind}`);
  const View = Reflect.get(globalThis, kind) as new (
    buffer: unknown,
    offset: number,
    length: number,
  ) => object;
  const length = value instanceof DataView ? value.byteLength : (value as Uint8Array).length;
  return new View(clone(value.buffer, copies), value.byteOffset, length);
}

function cloneBuffer(buffer: ArrayBuffer): ArrayBuffer {
  if (buffer.detached) refuse("a detached ArrayBuffer");
  const copy = new ArrayBuffer(buffer.byteLength, buffer.resizable ? buffer : undefined);
  new Uint8Array(copy).set(new Uint8Array(buffer));
  return copy;
}
