/** Its clock starts when it is first read. In a program's run it stands still, as `Date` does. */
export declare const performance: {
  readonly timeOrigin: number;
  now(): number;
};
declare function sleep(): never;
declare function fetch(): never;
/** No timer can have been set. */
declare function clear(): void;
export declare const waits: {
  fetch: typeof fetch;
  setImmediate: typeof sleep;
  setInterval: typeof sleep;
  setTimeout: typeof sleep;
  clearImmediate: typeof clear;
  clearInterval: typeof clear;
  clearTimeout: typeof clear;
};
export {};
