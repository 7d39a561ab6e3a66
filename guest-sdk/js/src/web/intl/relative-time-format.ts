// Intl.RelativeTimeFormat

import { type Held, icu } from "./icu.ts";
import {
  type Resolved,
  canonicalLocales,
  checkMatcher,
  resolveLocale,
  supportedLocales,
} from "./negotiation.ts";
import { NUMBER_PARTS } from "./number-format.ts";
import { type Options, choice, coerceOptions, keyword, oneOf } from "./options.ts";
import { NUMBER, type Part, toParts } from "./parts.ts";

// Both are in the order of ICU's enums.
const STYLES = ["long", "short", "narrow"];
const UNITS = ["year", "quarter", "month", "week", "day", "hour", "minute", "second"];

function amountAndUnit(value: unknown, unit: unknown): [number, number] {
  const [amount, name] = [+(value as number), `${unit}`];
  if (!Number.isFinite(amount)) throw new RangeError(`a relative time must be finite, not ${amount}`);
  return [amount, UNITS.indexOf(oneOf("unit", name.replace(/s$/, ""), UNITS))];
}

export class RelativeTimeFormat {
  readonly #resolved: Resolved;
  readonly #style: string;
  readonly #numeric: string;
  readonly #format: Held<"relative">;

  constructor(locales?: unknown, given?: unknown) {
    const requested = canonicalLocales(locales);
    const options = coerceOptions(given);
    checkMatcher(options);
    this.#resolved = resolveLocale(requested, "calendar", [
      ["nu", keyword(options, "numberingSystem"), icu.isNumberingSystem],
    ]);
    this.#style = choice(options, "style", STYLES) ?? "long";
    this.#numeric = choice(options, "numeric", ["always", "auto"]) ?? "always";
    this.#format = icu.relativeFormat(this.#resolved.dataLocale, STYLES.indexOf(this.#style));
  }

  static supportedLocalesOf(locales: unknown, options?: unknown): string[] {
    return supportedLocales(locales, options, "calendar");
  }

  format(value: unknown, unit: unknown): string {
    return icu.formatRelative(this.#format, ...amountAndUnit(value, unit), this.#numeric === "always", false);
  }

  formatToParts(value: unknown, unit: unknown): Part[] {
    const [amount, index] = amountAndUnit(value, unit);
    const formatted = icu.formatRelative(this.#format, amount, index, this.#numeric === "always", true);
    const parts = toParts(formatted, NUMBER, (id) => NUMBER_PARTS[id]);
    return parts.map((part) => (part.type === "literal" ? part : { ...part, unit: UNITS[index] }));
  }

  resolvedOptions(): Options {
    const { locale, dataLocale } = this.#resolved;
    return {
      locale,
      style: this.#style,
      numeric: this.#numeric,
      numberingSystem: icu.numberingSystem(dataLocale),
    };
  }
}
