// What packages look for on `process`. With no `versions.node`, they do not take this for Node.js.

export const process = {
  browser: true,
  env: {} as Record<string, string | undefined>,
  version: "",
  versions: {},
  nextTick<A extends unknown[]>(job: (...values: A) => void, ...values: A): void {
    queueMicrotask(() => job(...values));
  },
};
