declare function log(...values: unknown[]): void;
declare function group(...values: unknown[]): void;
declare function timeLog(label?: string, ...values: unknown[]): void;
export declare const console: {
  debug: typeof log;
  error: typeof log;
  info: typeof log;
  log: typeof log;
  warn: typeof log;
  dir: (value: unknown) => void;
  trace: (...values: unknown[]) => void;
  assert(holds?: unknown, ...values: unknown[]): void;
  /** One line for each row. */
  table(rows: unknown): void;
  count(label?: string): void;
  countReset: (label?: string) => void;
  group: typeof group;
  groupCollapsed: typeof group;
  groupEnd: () => void;
  time: (label?: string) => void;
  timeLog: typeof timeLog;
  timeEnd(label?: string): void;
};
export {};
