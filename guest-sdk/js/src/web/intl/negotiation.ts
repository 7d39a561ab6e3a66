// Picks one of ICU's locales for those that a caller asks for.

import { cache } from "./cache.ts";
import { icu } from "./icu.ts";
import { checkLanguage, lacksLanguage } from "./lacking.ts";
import { Locale } from "./locale.ts";
import { type Options, choice, coerceOptions } from "./options.ts";
import { baseName, canonical, parse, withKeywords } from "./tags.ts";

const DEFAULT_LOCALE = "en-US";

export function canonicalLocales(locales: unknown): string[] {
  if (locales === undefined) return [];
  if (typeof locales === "string" || locales instanceof Locale) return [canonical(`${locales}`)];
  if (locales === null) throw new TypeError("the locales must not be null");
  const tags = new Set<string>();
  Array.prototype.forEach.call(locales, (tag: unknown) => {
    if (typeof tag !== "string" && Object(tag) !== tag)
      throw new TypeError("a locale must be a string or an object");
    tags.add(canonical(`${tag}`));
  });
  return [...tags];
}

/** The key that ICU has one class's data under. */
export type Data = "calendar" | "collations" | "listPattern" | "NumberElements" | "plurals";

/** The id that ICU lists a locale under, which may have a script between the language and the region. */
function listed(folder: string, subtags: string[]): string | undefined {
  const id = subtags.join("_");
  if (icu.hasKey(folder, "res_index", "InstalledLocales", id)) return id;
  if (subtags.length !== 2) return undefined;
  const others = icu.keys(folder, "res_index", "InstalledLocales", `${subtags[0]}_`);
  return others.find((other) => other.split("_")[2] === subtags[1]);
}

function hasData(subtags: string[], data: Data): boolean {
  if (data === "plurals") return icu.hasKey("", data, "locales", subtags.join("_"));
  if (data === "collations") return listed("coll", subtags) !== undefined;
  const alias = subtags.join("_");
  const id = icu.hasKey("", "res_index", "AliasLocales", alias) ? alias : listed("", subtags);
  // Bokmål has all its data from Norwegian.
  const own = (id === "nb" ? "no" : id)?.split("_") ?? [];
  return own.some((_, last) => icu.hasOwnData(own.slice(0, last + 1).join("_"), data));
}

/** The longest start of the tag that there is data for. */
function available(tag: string, data: Data): string | undefined {
  const subtags = baseName(parse(tag)).split("-");
  for (; subtags.length > 0; subtags.pop()) if (hasData(subtags, data)) return subtags.join("-");
  return undefined;
}

/** Both matchers look up the longest start of a tag, as they do in V8. */
export function checkMatcher(options: Options): void {
  choice(options, "localeMatcher", ["lookup", "best fit"]);
}

export function supportedLocales(locales: unknown, options: unknown, data: Data): string[] {
  const requested = canonicalLocales(locales);
  checkMatcher(coerceOptions(options));
  return requested.filter((tag) => (data === "plurals" || !lacksLanguage(tag)) && available(tag, data));
}

/** A key that a tag may have after `-u`, and the option that overrides it. */
type Key = [key: string, option: string | undefined, isKnown: (value: string, base: string) => boolean];

/** A canonical tag has the variant POSIX as a keyword. */
const POSIX: Key = ["va", undefined, (value) => value === "posix"];

export interface Resolved {
  /** What `resolvedOptions` reports. */
  locale: string;
  /** What ICU is given. It has the options too. */
  dataLocale: string;
  values: Map<string, string>;
}

const matches = cache<[base: string, keywords: Map<string, string>]>();

function match(requested: string[], data: Data): [string, Map<string, string>] {
  for (const tag of requested) {
    if (data !== "plurals") checkLanguage(tag);
    const base = available(tag, data);
    if (base) return [base, parse(tag).keywords];
  }
  return [DEFAULT_LOCALE, new Map()];
}

export function resolveLocale(requested: string[], data: Data, keys: Key[] = []): Resolved {
  const [base, keywords] = matches(`${data} ${requested}`, () => match(requested, data));
  const kept = new Map<string, string>();
  const values = new Map<string, string>();
  for (const [key, option, isKnown] of [...keys, POSIX]) {
    const inTag = keywords.get(key);
    const value = [option, inTag].find((each) => each !== undefined && isKnown(each, base));
    if (value === undefined) continue;
    values.set(key, value);
    if (value === inTag) kept.set(key, value);
  }
  return { locale: withKeywords(base, kept), dataLocale: withKeywords(base, values), values };
}
