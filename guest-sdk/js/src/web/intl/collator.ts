// Intl.Collator

import { cache } from "./cache.ts";
import { type Held, icu } from "./icu.ts";
import { checkCollation } from "./lacking.ts";
import { collationsOf } from "./locale.ts";
import { canonicalLocales, checkMatcher, resolveLocale, supportedLocales } from "./negotiation.ts";
import { type Options, choice, coerceOptions, flag, keysOf, keyword } from "./options.ts";
import { baseName, parse, withKeywords } from "./tags.ts";

// Members of UColAttribute and of UColAttributeValue.
const [ALTERNATE, CASE_FIRST, CASE_LEVEL, NORMALIZATION, STRENGTH, NUMERIC] = [1, 2, 3, 4, 5, 7];
const [OFF, ON, SHIFTED, NON_IGNORABLE] = [16, 17, 20, 21];
const CASES = { upper: 25, lower: 24, false: OFF };
const STRENGTHS = { base: 0, accent: 1, case: 0, variant: 2 };

export interface CollatorSettings {
  collator: Held<"collator">;
  locale: string;
  usage: string;
  sensitivity: string;
  collation: string;
}

function isCollation(name: string, locale: string): boolean {
  checkCollation(name);
  return collationsOf(locale).includes(name);
}

const collators = cache<Held<"collator">>();

export function collatorSettings(locales: unknown, given: unknown): CollatorSettings {
  const requested = canonicalLocales(locales);
  const options = coerceOptions(given);
  const usage = choice(options, "usage", ["sort", "search"]) ?? "sort";
  checkMatcher(options);
  const { locale, values } = resolveLocale(requested, "collations", [
    ["co", keyword(options, "collation"), isCollation],
    ["kn", flag(options, "numeric")?.toString(), (value) => value === "true" || value === "false"],
    ["kf", choice(options, "caseFirst", keysOf(CASES)), (value) => Object.hasOwn(CASES, value)],
  ]);
  const sensitivity = choice(options, "sensitivity", keysOf(STRENGTHS)) ?? "variant";
  const ignorePunctuation = flag(options, "ignorePunctuation");
  const collation = (usage === "sort" && values.get("co")) || "default";
  if (usage === "search") values.set("co", "search");

  const collator = collators(`${withKeywords(locale, values)} ${sensitivity} ${ignorePunctuation}`, () => {
    const made = icu.collator(withKeywords(baseName(parse(locale)), values));
    icu.collatorAttribute(made, NORMALIZATION, ON);
    icu.collatorAttribute(made, STRENGTH, STRENGTHS[sensitivity]);
    if (sensitivity === "case") icu.collatorAttribute(made, CASE_LEVEL, ON);
    if (ignorePunctuation !== undefined) {
      icu.collatorAttribute(made, ALTERNATE, ignorePunctuation ? SHIFTED : NON_IGNORABLE);
    }
    return made;
  });
  return { collator, locale, usage, sensitivity, collation };
}

export class Collator {
  readonly #settings: CollatorSettings;
  #compare: ((a: unknown, b: unknown) => number) | undefined;

  constructor(locales?: unknown, options?: unknown) {
    this.#settings = collatorSettings(locales, options);
  }

  static supportedLocalesOf(locales: unknown, options?: unknown): string[] {
    return supportedLocales(locales, options, "collations");
  }

  get compare(): (a: unknown, b: unknown) => number {
    const { collator } = this.#settings;
    return (this.#compare ??= (a, b) => icu.compare(collator, `${a}`, `${b}`));
  }

  resolvedOptions(): Options {
    const { collator, locale, usage, sensitivity, collation } = this.#settings;
    const attribute = (which: number): number => icu.collatorAttribute(collator, which, undefined);
    return {
      locale,
      usage,
      sensitivity,
      ignorePunctuation: attribute(ALTERNATE) === SHIFTED,
      collation,
      numeric: attribute(NUMERIC) === ON,
      caseFirst: keysOf(CASES).find((name) => CASES[name] === attribute(CASE_FIRST)),
    };
  }
}
