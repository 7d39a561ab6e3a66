// URLSearchParams.

import { fromUtf8 } from "./bytes.ts";

type Pair = [name: string, value: string];

/** Has each change to `params` reported, with the new query. */
export let bindToUrl: (params: URLSearchParams, report: (query: string) => void) => URLSearchParams;
/** Replaces the pairs, and reports nothing. */
export let readQuery: (params: URLSearchParams, query: string) => void;

export class URLSearchParams {
  #pairs: Pair[];
  #report: ((query: string) => void) | undefined;

  static {
    bindToUrl = (params, report) => {
      params.#report = report;
      return params;
    };
    readQuery = (params, query) => (params.#pairs = parse(query));
  }

  constructor(init: string | Record<string, string> | Iterable<readonly string[]> = "") {
    if (typeof init !== "object" || init === null) this.#pairs = parse(text(init));
    else this.#pairs = Array.from(Symbol.iterator in init ? init : Object.entries(init), pairOf);
  }

  get size(): number {
    return this.#pairs.length;
  }

  get(name: string): string | null {
    return this.#pairs.find(matching(name))?.[1] ?? null;
  }

  getAll(name: string): string[] {
    return this.#pairs.filter(matching(name)).map(([, value]) => value);
  }

  has(name: string, value?: string): boolean {
    return this.#pairs.some(matching(name, value));
  }

  append(name: string, value: string): void {
    this.#pairs.push([text(name), text(value)]);
    this.#change(this.#pairs);
  }

  delete(name: string, value?: string): void {
    const matches = matching(name, value);
    this.#change(this.#pairs.filter((pair) => !matches(pair)));
  }

  set(name: string, value: string): void {
    const matches = matching(name);
    const first = this.#pairs.find(matches);
    if (!first) return this.append(name, value);
    first[1] = text(value);
    this.#change(this.#pairs.filter((pair) => pair === first || !matches(pair)));
  }

  sort(): void {
    this.#change(this.#pairs.sort(([a], [b]) => (a < b ? -1 : Number(a > b))));
  }

  /** It sees changes that are made meanwhile. */
  *entries(): Generator<Pair, undefined> {
    for (let at = 0, pair; (pair = this.#pairs[at]); at++) yield [...pair];
  }

  *keys(): Generator<string, undefined> {
    for (const [name] of this.entries()) yield name;
  }

  *values(): Generator<string, undefined> {
    for (const [, value] of this.entries()) yield value;
  }

  [Symbol.iterator](): Generator<Pair, undefined> {
    return this.entries();
  }

  forEach(visit: (value: string, name: string, params: this) => void, self?: unknown): void {
    for (const [name, value] of this.entries()) visit.call(self, value, name, this);
  }

  toString(): string {
    return this.#pairs.map((pair) => pair.map(encode).join("=")).join("&");
  }

  #change(pairs: Pair[]): void {
    this.#pairs = pairs;
    this.#report?.(this.toString());
  }
}

function text(value: unknown): string {
  return `${value}`.toWellFormed();
}

function pairOf(items: Iterable<string>): Pair {
  const pair = typeof items === "object" ? [...items] : [];
  if (pair.length !== 2) throw new TypeError("each pair of a query must be a name and a value");
  return [text(pair[0]), text(pair[1])];
}

function matching(name: string, value?: string): (pair: Pair) => boolean {
  const wanted = [text(name), value === undefined ? undefined : text(value)];
  return (pair) => pair[0] === wanted[0] && (wanted[1] === undefined || pair[1] === wanted[1]);
}

function parse(query: string): Pair[] {
  const parts = query.replace(/^\?/, "").split("&");
  return parts.filter(Boolean).map((part) => {
    const [name = "", ...value] = part.split("=");
    return [decode(name), decode(value.join("="))];
  });
}

function decode(encoded: string): string {
  const unescape = (escapes: string) => fromUtf8(Uint8Array.fromHex(escapes.replaceAll("%", "")));
  return encoded.replaceAll("+", " ").replace(/(?:%[\da-f]{2})+/gi, unescape);
}

function encode(plain: string): string {
  const escape = (mark: string) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`;
  return encodeURIComponent(plain)
    .replace(/[!'()~]/g, escape)
    .replaceAll("%20", "+");
}
