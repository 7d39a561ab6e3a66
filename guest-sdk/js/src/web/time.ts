// performance, and the functions that would have to wait.

import { isTopLevel } from "../wall/top-level.ts";

let origin: number | undefined;

/** Its clock starts when it is first read. In a program's run it stands still, as `Date` does. */
export const performance = {
  get timeOrigin(): number {
    return isTopLevel() ? Date.now() : (origin ??= Date.now());
  },
  now(): number {
    const start = performance.timeOrigin;
    return Date.now() - start;
  },
};

function sleep(): never {
  throw new Error("the program tried to sleep, but a run never waits: spawn work for the `timer` executor");
}

function fetch(): never {
  throw new Error("the program called `fetch`, but a run never waits: spawn work for the `http` executor");
}

/** No timer can have been set. */
function clear(): void {}

export const waits = {
  fetch,
  setImmediate: sleep,
  setInterval: sleep,
  setTimeout: sleep,
  clearImmediate: clear,
  clearInterval: clear,
  clearTimeout: clear,
};
