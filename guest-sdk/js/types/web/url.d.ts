import { URLSearchParams } from "./search-params.ts";
export declare class URL {
  #private;
  href: string;
  protocol: string;
  username: string;
  password: string;
  host: string;
  hostname: string;
  port: string;
  pathname: string;
  search: string;
  hash: string;
  readonly origin: string;
  constructor(url: string | URL, base?: string | URL);
  static canParse(url: string | URL, base?: string | URL): boolean;
  static parse(url: string | URL, base?: string | URL): URL | null;
  get searchParams(): URLSearchParams;
  toString(): string;
  toJSON(): string;
}
