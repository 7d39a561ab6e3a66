// Intl.PluralRules

import { type Digits, readDigits } from "./digits.ts";
import { type Held, icu } from "./icu.ts";
import { canonicalLocales, checkMatcher, resolveLocale, supportedLocales } from "./negotiation.ts";
import { type Options, choice, coerceOptions, defined } from "./options.ts";

const CATEGORIES = ["zero", "one", "two", "few", "many", "other"];

export class PluralRules {
  readonly #locale: string;
  readonly #type: string;
  readonly #digits: Digits;
  readonly #rules: Held<"plural">;
  readonly #format: Held<"number">;
  #ranges: Held<"numbers"> | undefined;

  constructor(locales?: unknown, given?: unknown) {
    const requested = canonicalLocales(locales);
    const options = coerceOptions(given);
    checkMatcher(options);
    this.#type = choice(options, "type", ["cardinal", "ordinal"]) ?? "cardinal";
    choice(options, "notation", ["standard"]);
    this.#digits = readDigits(options, [0, 3], false);
    this.#locale = resolveLocale(requested, "plurals").locale;
    this.#rules = icu.pluralRules(this.#locale, this.#type === "ordinal");
    this.#format = icu.numberFormat(this.#locale, this.#digits.skeleton);
  }

  static supportedLocalesOf(locales: unknown, options?: unknown): string[] {
    return supportedLocales(locales, options, "plurals");
  }

  select(value: unknown): string {
    return icu.selectPlural(this.#format, +(value as number), this.#rules);
  }

  selectRange(start: unknown, end: unknown): string {
    if (start === undefined || end === undefined) throw new TypeError("a range needs a start and an end");
    const [first, last] = [+(start as number), +(end as number)];
    if (Number.isNaN(first) || Number.isNaN(last)) throw new RangeError("a range cannot start or end at NaN");
    this.#ranges ??= icu.numberRangeFormat(this.#locale, this.#digits.skeleton);
    return icu.selectPluralRange(this.#ranges, first, last, this.#rules);
  }

  resolvedOptions(): Options {
    const used = icu.pluralCategories(this.#rules);
    const pluralCategories = CATEGORIES.filter((category) => used.includes(category));
    const { counts, rounding } = this.#digits;
    return defined({ locale: this.#locale, type: this.#type, ...counts, pluralCategories, ...rounding });
  }
}
