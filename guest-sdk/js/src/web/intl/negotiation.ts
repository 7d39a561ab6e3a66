// Picks one of ICU's locales for those that a caller asks for.

import { cache } from "./cache.ts";
import { icu } from "./icu.ts";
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
    if (typeof tag !== "string" && Object(tag) !== tag) throw new TypeError("a locale must be a string or an object");
    tags.add(canonical(`${tag}`));
  });
  return [...tags];
}

export type HasData = (base: string) => boolean;

const found = cache<boolean>();

export const hasFormats: HasData = (base) =>
  found(base, () => {
    if (icu.hasLocaleId(base.replaceAll("-", "_"), "")) return true;
    // ICU may know a language and a region only with a script between them.
    const [language, region, more] = base.split("-");
    return !more && icu.localeIds(`${language}_`).some((id) => id.split("_")[2] === (region ?? ""));
  });

export const hasCollation: HasData = (base) =>
  hasFormats(base) && icu.hasLocaleId(base.split("-")[0] as string, "ICUDATA-coll");

/** The longest start of the tag that there is data for. */
function available(tag: string, hasData: HasData): string | undefined {
  const subtags = baseName(parse(tag)).split("-");
  for (; subtags.length > 0; subtags.pop()) if (hasData(subtags.join("-"))) return subtags.join("-");
  return undefined;
}

/** Both matchers look up the longest start of a tag, as they do in V8. */
export function checkMatcher(options: Options): void {
  choice(options, "localeMatcher", ["lookup", "best fit"]);
}

export function supportedLocales(locales: unknown, options: unknown, hasData: HasData = hasFormats): string[] {
  const requested = canonicalLocales(locales);
  checkMatcher(coerceOptions(options));
  return requested.filter((tag) => available(tag, hasData));
}

/** A key that a tag may have after `-u`, and the option that overrides it. Null only cancels the tag's value. */
type Key = [key: string, option: string | null | undefined, isKnown: (value: string, base: string) => boolean];

export interface Resolved {
  /** What `resolvedOptions` reports. */
  locale: string;
  /** What ICU is given. It has the options too. */
  dataLocale: string;
  values: Map<string, string>;
}

const matches = cache<[base: string, keywords: Map<string, string>]>();

function match(requested: string[], hasData: HasData): [string, Map<string, string>] {
  for (const tag of requested) {
    const base = available(tag, hasData);
    if (base) return [base, parse(tag).keywords];
  }
  return [DEFAULT_LOCALE, new Map()];
}

export function resolveLocale(requested: string[], keys: Key[], hasData: HasData = hasFormats): Resolved {
  const [base, keywords] = matches(`${hasData === hasFormats} ${requested}`, () => match(requested, hasData));
  const kept = new Map<string, string>();
  const values = new Map<string, string>();
  for (const [key, option, isKnown] of keys) {
    if (option === null) continue;
    const inTag = keywords.get(key);
    const value = [option, inTag].find((each) => each !== undefined && isKnown(each, base));
    if (value === undefined) continue;
    values.set(key, value);
    if (value === inTag) kept.set(key, value);
  }
  return { locale: withKeywords(base, kept), dataLocale: withKeywords(base, values), values };
}
