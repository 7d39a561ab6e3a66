// The natives that call ICU, from interpreters/js/intl. A locale is a language tag. A number that picks among
// choices is a member of the ICU enum that its comment names. Each throws a RangeError if ICU fails.

import { natives } from "../../wall/natives.ts";

/** An object of ICU's. */
export type Held<Kind extends string> = { readonly kind: Kind };

/** A text, and then the category, the field, the start and the end of each field in it. */
export type Fields = [string, ...number[]];

/** A double, or the digits of a decimal that may be longer. */
export type Amount = number | string;

type Result<WithFields extends boolean> = WithFields extends true ? Fields : string;

interface Icu {
  canonicalLocale(locale: string): string;
  likelyLocale(locale: string, maximize: boolean): string;
  /** These two look into a table in one of ICU's files. */
  hasKey(folder: string, file: string, table: string, key: string): boolean;
  keys(folder: string, file: string, table: string, prefix: string): string[];
  /** Whether a locale's own file has the key. The id is the file's name, such as `de_CH`. */
  hasOwnData(id: string, key: string): boolean;
  calendars(locale: string, onlyCommon: boolean): string[];
  collations(locale: string | undefined): string[];
  numberingSystem(locale: string): string;
  isNumberingSystem(name: string): boolean;
  numberingSystems(): string[];
  /** Sunday is 1. */
  week(locale: string): [minimalDays: number, firstDay: number, ...weekend: number[]];
  isRightToLeft(locale: string): boolean;

  /** The canonical name of the zone with exactly this name. */
  zone(name: string): string | undefined;
  /** USystemTimeZoneType: every name, the canonical ones, or those of them that are places. */
  zones(type: 0 | 1 | 2, region: string): string[];
  /** UDateFormatHourCycle */
  hourCycle(locale: string): 0 | 1 | 2 | 3;
  /** A skeleton names the fields that are wanted, and a pattern lays them out. */
  bestPattern(locale: string, skeleton: string): string;
  skeletonOf(pattern: string): string;
  dateFormatOfPattern(locale: string, pattern: string): Held<"date">;
  /** DateFormat::EStyle */
  dateFormatOfStyles(locale: string, date: number, time: number): Held<"date">;
  patternOf(format: Held<"date">): string;
  /** Returns the name of the locale's calendar. */
  setZone(format: Held<"date">, locale: string, zone: string): string;
  formatDate<F extends boolean>(format: Held<"date">, ms: number, fields: F): Result<F>;
  dateRangeFormat(locale: string, skeleton: string): Held<"dates">;
  formatDateRange(format: Held<"dates">, zoneOf: Held<"date">, start: number, end: number): Fields;

  /** Those in common use today. */
  currencies(): string[];
  currencyDigits(code: string): number;
  numberFormat(locale: string, skeleton: string): Held<"number">;
  formatNumber<F extends boolean>(format: Held<"number">, amount: Amount, fields: F): Result<F>;
  numberRangeFormat(locale: string, skeleton: string): Held<"numbers">;
  formatNumberRange<F extends boolean>(format: Held<"numbers">, a: Amount, b: Amount, fields: F): Result<F>;
  pluralRules(locale: string, ordinal: boolean): Held<"plural">;
  pluralCategories(rules: Held<"plural">): string[];
  selectPlural(format: Held<"number">, amount: number, rules: Held<"plural">): string;
  selectPluralRange(format: Held<"numbers">, start: number, end: number, rules: Held<"plural">): string;
  /** UDateRelativeDateTimeFormatterStyle */
  relativeFormat(locale: string, style: number): Held<"relative">;
  /** URelativeDateTimeUnit */
  formatRelative<F extends boolean>(
    format: Held<"relative">,
    amount: number,
    unit: number,
    numeric: boolean,
    fields: F,
  ): Result<F>;

  /** UListFormatterType and UListFormatterWidth */
  listFormat(locale: string, type: number, width: number): Held<"list">;
  formatList<F extends boolean>(format: Held<"list">, items: string[], fields: F): Result<F>;
  collator(locale: string): Held<"collator">;
  /** Sets a UColAttribute if there is a value, and returns its UColAttributeValue. */
  collatorAttribute(collator: Held<"collator">, attribute: number, value: number | undefined): number;
  compare(collator: Held<"collator">, a: string, b: string): number;
  changeCase(locale: string, text: string, upper: boolean): string;
}

export const icu = (natives as unknown as { icu: Icu }).icu;
