// Turns the options of Intl.NumberFormat into an ICU number skeleton, which is a list of words.

import { cache } from "./cache.ts";
import { type Digits, NOTATIONS, readDigits } from "./digits.ts";
import { type Held, icu } from "./icu.ts";
import { checkCurrency } from "./lacking.ts";
import { canonicalLocales, checkMatcher, resolveLocale } from "./negotiation.ts";
import { type Options, choice, coerceOptions, keysOf, keyword, matching, oneOf, text } from "./options.ts";

/** The units that ECMA-402 allows. */
export const UNITS = `acre bit byte celsius centimeter day degree fahrenheit fluid-ounce foot gallon gigabit
  gigabyte gram hectare hour inch kilobit kilobyte kilogram kilometer liter megabit megabyte meter microsecond
  mile mile-scandinavian milliliter millimeter millisecond minute month nanosecond ounce percent petabyte
  pound second stone terabit terabyte week yard year`.split(/\s+/);

const CURRENCY_WIDTHS = { code: "iso-code", symbol: "short", narrowSymbol: "narrow", name: "full-name" };
const UNIT_WIDTHS = { short: "short", narrow: "narrow", long: "full-name" };
const GROUPINGS = { min2: "min2", auto: "auto", always: "on-aligned" };
const SIGNS = {
  auto: "auto",
  never: "never",
  always: "always",
  exceptZero: "except-zero",
  negative: "negative",
};

export interface NumberSettings {
  locale: string;
  dataLocale: string;
  skeleton: string;
  format: Held<"number">;
  style: Options;
  digits: Digits;
  display: Options;
}

function readUnit(options: Options): string | undefined {
  const unit = text(options, "unit");
  const halves = unit?.split("-per-") ?? [];
  if (halves.length <= 2 && halves.every((half) => UNITS.includes(half))) return unit;
  throw new RangeError(`${JSON.stringify(unit)} is not a valid \`unit\``);
}

/** Returns the options that count for the style, and their words. */
function readStyle(options: Options, locale: string): [Options, string] {
  const style = choice(options, "style", ["decimal", "percent", "currency", "unit"]) ?? "decimal";
  const currency = matching(options, "currency", /^[a-z]{3}$/i)?.toUpperCase();
  if (style === "currency" && !currency) throw new TypeError("the style `currency` needs a `currency`");
  const currencyDisplay = choice(options, "currencyDisplay", keysOf(CURRENCY_WIDTHS)) ?? "symbol";
  const currencySign = choice(options, "currencySign", ["standard", "accounting"]) ?? "standard";
  const unit = readUnit(options);
  if (style === "unit" && !unit) throw new TypeError("the style `unit` needs a `unit`");
  const unitDisplay = choice(options, "unitDisplay", keysOf(UNIT_WIDTHS)) ?? "short";
  if (style === "currency") {
    checkCurrency(locale, currency as string, currencyDisplay);
    const words = `currency/${currency} unit-width-${CURRENCY_WIDTHS[currencyDisplay]}`;
    return [{ style, currency, currencyDisplay, currencySign }, words];
  }
  if (style === "unit")
    return [{ style, unit, unitDisplay }, `unit/${unit} unit-width-${UNIT_WIDTHS[unitDisplay]}`];
  return [{ style }, style === "percent" ? "percent scale/100" : ""];
}

function readGrouping(options: Options, usual: "min2" | "auto"): keyof typeof GROUPINGS | false {
  const value = options.useGrouping;
  if (value === undefined || value === "true" || value === "false") return usual;
  if (value === true) return "always";
  return value ? oneOf("useGrouping", `${value}`, keysOf(GROUPINGS)) : false;
}

function usualFraction({ style, currency }: Options, notation: string): [number, number] {
  if (style !== "currency" || notation !== "standard") return [0, style === "percent" ? 0 : 3];
  // The data gives the dinar no decimals. ISO 4217 and later releases give it two.
  const digits = currency === "RSD" ? 2 : icu.currencyDigits(currency as string);
  return [digits, digits];
}

export function notationWord(notation: string, compactDisplay: string): string {
  return notation === "standard" ? "" : notation === "compact" ? `compact-${compactDisplay}` : notation;
}

function signWord(display: keyof typeof SIGNS, isAccounting: boolean): string {
  if (!isAccounting || display === "never") return `sign-${SIGNS[display]}`;
  return display === "auto" ? "sign-accounting" : `sign-accounting-${SIGNS[display]}`;
}

const formats = cache<Held<"number">>();

export function numberSettings(locales: unknown, given: unknown): NumberSettings {
  const requested = canonicalLocales(locales);
  const options = coerceOptions(given);
  checkMatcher(options);
  const { locale, dataLocale } = resolveLocale(requested, "NumberElements", [
    ["nu", keyword(options, "numberingSystem"), icu.isNumberingSystem],
  ]);
  const [style, styleWords] = readStyle(options, locale);
  const notation = choice(options, "notation", NOTATIONS) ?? "standard";
  const isCompact = notation === "compact";
  const digits = readDigits(options, usualFraction(style, notation), isCompact);
  const compactDisplay = choice(options, "compactDisplay", ["short", "long"]) ?? "short";
  const useGrouping = readGrouping(options, isCompact ? "min2" : "auto");
  const signDisplay = choice(options, "signDisplay", keysOf(SIGNS)) ?? "auto";

  const skeleton = [
    styleWords,
    digits.skeleton,
    notationWord(notation, compactDisplay),
    useGrouping === "auto" ? "" : `group-${useGrouping ? GROUPINGS[useGrouping] : "off"}`,
    signWord(signDisplay, style.currencySign === "accounting"),
  ].join(" ");
  const format = formats(`${dataLocale} ${skeleton}`, () => icu.numberFormat(dataLocale, skeleton));
  const display = {
    useGrouping,
    notation,
    compactDisplay: isCompact ? compactDisplay : undefined,
    signDisplay,
  };
  return { locale, dataLocale, skeleton, format, style, digits, display };
}
