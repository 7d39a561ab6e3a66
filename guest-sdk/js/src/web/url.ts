// URL. ada parses and changes it, as in Node.js.

import { natives } from "../wall/natives.ts";
import { bindToUrl, readQuery, URLSearchParams } from "./search-params.ts";

/** In the order that interpreters/js/web.c gives them. */
const PARTS = [
  "href",
  "protocol",
  "username",
  "password",
  "host",
  "hostname",
  "port",
  "pathname",
  "search",
  "hash",
  "origin",
] as const;

type Part = (typeof PARTS)[number];

export class URL {
  declare href: string;
  declare protocol: string;
  declare username: string;
  declare password: string;
  declare host: string;
  declare hostname: string;
  declare port: string;
  declare pathname: string;
  declare search: string;
  declare hash: string;
  declare readonly origin: string;
  #parts: string[];
  #searchParams: URLSearchParams | undefined;

  static {
    PARTS.forEach((part, index) => {
      function get(this: URL) {
        return this.#parts[index];
      }
      function set(this: URL, value: string) {
        this.#set(part, value);
        if (this.#searchParams && (part === "href" || part === "search"))
          readQuery(this.#searchParams, this.search);
      }
      const accessors = part === "origin" ? { get } : { get, set };
      Object.defineProperty(this.prototype, part, { ...accessors, enumerable: true, configurable: true });
    });
  }

  constructor(url: string | URL, base?: string | URL) {
    this.#parts = parse(url, base) ?? refuse(url);
  }

  static canParse(url: string | URL, base?: string | URL): boolean {
    return parse(url, base) !== undefined;
  }

  static parse(url: string | URL, base?: string | URL): URL | null {
    return URL.canParse(url, base) ? new URL(url, base) : null;
  }

  get searchParams(): URLSearchParams {
    return (this.#searchParams ??= bindToUrl(new URLSearchParams(this.search), (query) =>
      this.#set("search", query),
    ));
  }

  toString(): string {
    return this.href;
  }

  toJSON(): string {
    return this.href;
  }

  /** As the standard says, a part that cannot take the value stays as it is. */
  #set(part: Part, value: string): void {
    const changed = natives.changeUrl(this.#parts[0] ?? "", PARTS.indexOf(part), `${value}`.toWellFormed());
    this.#parts = changed ?? (part === "href" ? refuse(value) : this.#parts);
  }
}

function parse(url: string | URL, base: string | URL | undefined): string[] | undefined {
  return natives.parseUrl(`${url}`.toWellFormed(), base === undefined ? base : `${base}`.toWellFormed());
}

function refuse(url: string | URL): never {
  throw Object.assign(new TypeError("Invalid URL"), { code: "ERR_INVALID_URL", input: `${url}` });
}
