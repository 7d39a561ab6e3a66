// An error's `stack` as Node.js has it: a line for the error, and then the frames at the author's own lines.
// It is made when it is first read, since most errors' never is.

import { captured, engineStack, programFrames } from "../wall/frames.ts";

const STACK = {
  get(this: object): unknown {
    const frames = engineStack(this);
    // Anything else is what the program's own `Error.prepareStackTrace` gave.
    if (typeof frames !== "string" || (frames !== "" && !frames.startsWith("    at "))) return frames;
    const lines = programFrames(frames).map(({ name, file, line, column }) => {
      const place = column ? `${file}:${line}:${column}` : `${file}:${line}`;
      return name && name !== "<anonymous>" ? `\n    at ${name} (${place})` : `\n    at ${place}`;
    });
    const stack = Error.prototype.toString.call(this) + lines.join("");
    STACK.set.call(this, stack);
    return stack;
  },
  set(this: object, value: unknown): void {
    Reflect.defineProperty(this, "stack", { value, writable: true, configurable: true });
  },
  configurable: true,
};

export function installStack(): void {
  Object.defineProperty(Error.prototype, "stack", STACK);
  const capture = Reflect.get(Error, "captureStackTrace") as (target: object, above: unknown) => void;
  Object.assign(Error, {
    captureStackTrace(target: { stack?: unknown }, above?: unknown): void {
      if (Object(target) !== target) throw new TypeError("only an object can have a stack");
      capture(target, above);
      adopt(target);
    },
  });
  // Unlike an error, it keeps its frames in a member of its own.
  const exception = new Proxy(DOMException, {
    construct: (...given) => adopt(Reflect.construct(...given) as Error),
  });
  Object.assign(globalThis, { DOMException: exception });
  DOMException.prototype.constructor = exception;
}

function adopt(target: { stack?: unknown }): object {
  // A program's `Error.prepareStackTrace` has made the stack already.
  if (Reflect.get(Error, "prepareStackTrace")) return target;
  captured.set(target, target.stack);
  return Object.defineProperty(target, "stack", STACK);
}
