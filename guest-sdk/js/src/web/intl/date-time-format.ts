// Intl.DateTimeFormat

import { componentsOf } from "./date-patterns.ts";
import { type DateSettings, dateSettings } from "./date-settings.ts";
import { type Fields, type Held, icu } from "./icu.ts";
import { checkGenericName, checkRange } from "./lacking.ts";
import { supportedLocales } from "./negotiation.ts";
import { type Options, defined } from "./options.ts";
import { DATE, type Part, hasSpans, toParts, withSources } from "./parts.ts";
import { parse, baseName, withKeywords } from "./tags.ts";

/** The members of UDateFormatField that make each type of part. */
const FIELDS = {
  era: [0],
  year: [1, 18, 20],
  month: [2, 26],
  day: [3],
  hour: [4, 5, 15, 16],
  minute: [6],
  second: [7],
  fractionalSecond: [8],
  weekday: [9, 19, 25],
  dayPeriod: [14, 35, 36],
  timeZoneName: [17, 23, 24, 29, 31, 32, 33],
  yearName: [30],
  relatedYear: [34],
};
const TYPES = new Map(Object.entries(FIELDS).flatMap(([type, ids]) => ids.map((id) => [id, type])));

function dateParts(formatted: Fields): Part[] {
  return toParts(formatted, DATE, (id) => TYPES.get(id) ?? "unknown");
}

function timeOf(date: unknown): number {
  const ms = date === undefined ? Date.now() : +(date as number);
  if (Math.abs(ms) <= 8.64e15) return Math.trunc(ms);
  throw new RangeError("Invalid time value");
}

function checkDate({ locale, format, zone, hasGenericName }: DateSettings, ms: number): number {
  if (hasGenericName) checkGenericName(locale, zone.name, icu.formatDate(format, ms, false));
  return ms;
}

/** As V8 does, this has a plain space before AM and PM, while parts and ranges keep ICU's narrow one. */
export function formatDate(settings: DateSettings, ms: number): string {
  return icu.formatDate(settings.format, checkDate(settings, ms), false).replaceAll("\u202f", " ");
}

export class DateTimeFormat {
  readonly #settings: DateSettings;
  #format: ((date?: unknown) => string) | undefined;
  #ranges: Held<"dates"> | undefined;

  constructor(locales?: unknown, options?: unknown) {
    this.#settings = dateSettings(locales, options, ["date", "time"], ["date"]);
  }

  static supportedLocalesOf(locales: unknown, options?: unknown): string[] {
    return supportedLocales(locales, options, "calendar");
  }

  get format(): (date?: unknown) => string {
    return (this.#format ??= (date) => formatDate(this.#settings, timeOf(date)));
  }

  formatToParts(date: unknown): Part[] {
    return dateParts(icu.formatDate(this.#settings.format, checkDate(this.#settings, timeOf(date)), true));
  }

  formatRange(start: unknown, end: unknown): string {
    const range = this.#range(start, end);
    return hasSpans(range) ? range[0] : formatDate(this.#settings, timeOf(start));
  }

  formatRangeToParts(start: unknown, end: unknown): Part[] {
    const range = this.#range(start, end);
    return withSources(range, hasSpans(range) ? dateParts(range) : this.formatToParts(start));
  }

  #range(start: unknown, end: unknown): Fields {
    if (start === undefined || end === undefined) throw new TypeError("a range needs a start and an end");
    const { format, dataLocale, values, hourCycle } = this.#settings;
    this.#ranges ??= icu.dateRangeFormat(
      withKeywords(baseName(parse(dataLocale)), hourCycle ? new Map(values).set("hc", hourCycle) : values),
      icu.skeletonOf(icu.patternOf(format)),
    );
    const checked = (date: unknown): number => checkDate(this.#settings, timeOf(date));
    const range = icu.formatDateRange(this.#ranges, format, checked(start), checked(end));
    checkRange(dataLocale, range[0]);
    return range;
  }

  resolvedOptions(): Options {
    const { locale, dataLocale, format, calendar, zone, hourCycle, dateStyle, timeStyle } = this.#settings;
    return defined({
      locale,
      calendar,
      numberingSystem: icu.numberingSystem(dataLocale),
      timeZone: zone.name,
      hourCycle,
      hour12: hourCycle && (hourCycle === "h11" || hourCycle === "h12"),
      ...(dateStyle || timeStyle ? { dateStyle, timeStyle } : componentsOf(icu.patternOf(format))),
    });
  }
}
