type Pair = [name: string, value: string];
/** Has each change to `params` reported, with the new query. */
export declare let bindToUrl: (params: URLSearchParams, report: (query: string) => void) => URLSearchParams;
/** Replaces the pairs, and reports nothing. */
export declare let readQuery: (params: URLSearchParams, query: string) => void;
export declare class URLSearchParams {
  #private;
  constructor(init?: string | Record<string, string> | Iterable<readonly string[]>);
  get size(): number;
  get(name: string): string | null;
  getAll(name: string): string[];
  has(name: string, value?: string): boolean;
  append(name: string, value: string): void;
  delete(name: string, value?: string): void;
  set(name: string, value: string): void;
  sort(): void;
  /** It sees changes that are made meanwhile. */
  entries(): Generator<Pair, undefined>;
  keys(): Generator<string, undefined>;
  values(): Generator<string, undefined>;
  [Symbol.iterator](): Generator<Pair, undefined>;
  forEach(visit: (value: string, name: string, params: this) => void, self?: unknown): void;
  toString(): string;
}
export {};
