export declare const process: {
  browser: boolean;
  env: Record<string, string | undefined>;
  version: string;
  versions: {};
  nextTick<A extends unknown[]>(job: (...values: A) => void, ...values: A): void;
};
