// Intl.NumberFormat

import { type Amount, type Fields, type Held, icu } from "./icu.ts";
import { supportedLocales } from "./negotiation.ts";
import { type NumberSettings, numberSettings } from "./number-settings.ts";
import { type Options, defined } from "./options.ts";
import { NUMBER, type Part, toParts, withSources } from "./parts.ts";

/** The type of part for each member of UNumberFormatFields. */
export const NUMBER_PARTS =
  `integer fraction decimal exponentSeparator exponentMinusSign exponentInteger group
  currency percentSign unknown minusSign unit compact approximatelySign`.split(/\s+/);

/** A bigint or a string keeps all its digits. */
export function amountOf(value: unknown): Amount {
  const primitive = Object(value) === value ? toPrimitive(value as object) : value;
  if (typeof primitive === "bigint") return `${primitive}`;
  const number = +(primitive as number);
  if (typeof primitive !== "string" || number === 0 || !Number.isFinite(number)) return number;
  const digits = primitive.trim();
  return /^0[box]/i.test(digits) ? `${BigInt(digits)}` : digits;
}

function toPrimitive(value: object): unknown {
  // Date's method is the language's own conversion, and works on any object.
  const convert = Reflect.get(value, Symbol.toPrimitive) ?? Date.prototype[Symbol.toPrimitive];
  return convert.call(value, "number");
}

export class NumberFormat {
  readonly #settings: NumberSettings;
  #format: ((value?: unknown) => string) | undefined;
  #ranges: Held<"numbers"> | undefined;

  constructor(locales?: unknown, options?: unknown) {
    this.#settings = numberSettings(locales, options);
  }

  static supportedLocalesOf(locales: unknown, options?: unknown): string[] {
    return supportedLocales(locales, options, "NumberElements");
  }

  get format(): (value?: unknown) => string {
    return (this.#format ??= (value) => icu.formatNumber(this.#settings.format, amountOf(value), false));
  }

  formatToParts(value: unknown): Part[] {
    const amount = amountOf(value);
    return this.#parts(icu.formatNumber(this.#settings.format, amount, true), Number.isNaN(amount));
  }

  formatRange(start: unknown, end: unknown): string {
    return this.#range(start, end)[0];
  }

  formatRangeToParts(start: unknown, end: unknown): Part[] {
    const range = this.#range(start, end);
    return withSources(range, this.#parts(range, false));
  }

  #range(start: unknown, end: unknown): Fields {
    if (start === undefined || end === undefined) throw new TypeError("a range needs a start and an end");
    const [first, last] = [amountOf(start), amountOf(end)];
    if (Number.isNaN(first) || Number.isNaN(last)) throw new RangeError("a range cannot start or end at NaN");
    this.#ranges ??= icu.numberRangeFormat(this.#settings.dataLocale, this.#settings.skeleton);
    return icu.formatNumberRange(this.#ranges, first, last, true);
  }

  #parts(formatted: Fields, isNaN: boolean): Part[] {
    return toParts(formatted, NUMBER, (id, value) => {
      const type = NUMBER_PARTS[id];
      if (type === "integer") return isNaN ? "nan" : value === "∞" || value === "INF" ? "infinity" : type;
      if (type === "minusSign" && value.includes("+")) return "plusSign";
      return type === "percentSign" && this.#settings.style.style === "unit" ? "unit" : type;
    });
  }

  resolvedOptions(): Options {
    const { locale, dataLocale, style, digits, display } = this.#settings;
    const numberingSystem = icu.numberingSystem(dataLocale);
    return defined({ locale, numberingSystem, ...style, ...digits.counts, ...display, ...digits.rounding });
  }
}
