// Reads the locales and options of Intl.DateTimeFormat and of Date's `toLocaleString` methods.

import { cache } from "./cache.ts";
import {
  type Components,
  HOUR_CYCLES,
  type HourCycle,
  STYLES,
  type Style,
  defaultHourCycle,
  formatOfSkeleton,
  formatOfStyles,
  readComponents,
  skeletonOf,
} from "./date-patterns.ts";
import { type Held, icu } from "./icu.ts";
import { checkCalendar } from "./lacking.ts";
import { type Resolved, canonicalLocales, checkMatcher, resolveLocale } from "./negotiation.ts";
import { choice, coerceOptions, flag, keyword, text } from "./options.ts";
import { parse } from "./tags.ts";
import { type Zone, zoneNamed } from "./zones.ts";

export interface DateSettings extends Resolved {
  format: Held<"date">;
  calendar: string;
  zone: Zone;
  hasGenericName: boolean;
  /** Undefined if no hour is shown. */
  hourCycle: HourCycle | undefined;
  dateStyle: Style | undefined;
  timeStyle: Style | undefined;
}

export type Half = "date" | "time";

const NAMES = {
  date: ["weekday", "year", "month", "day"],
  time: ["dayPeriod", "hour", "minute", "second", "fractionalSecondDigits"],
};
const DEFAULTS = { date: ["year", "month", "day"], time: ["hour", "minute", "second"] };

const CALENDAR_ALIASES = new Map([["islamicc", "islamic-civil"]]);

function isCalendar(name: string): boolean {
  return icu.calendars("und", false).includes(name);
}

function hourCycleOf(
  resolved: Resolved,
  option: HourCycle | undefined,
  hour12: boolean | undefined,
): HourCycle {
  const { dataLocale, values } = resolved;
  if (hour12 === undefined)
    return option ?? (values.get("hc") as HourCycle | undefined) ?? defaultHourCycle(dataLocale);
  // Only Japan counts twelve hours from 0.
  return !hour12 ? "h23" : parse(icu.likelyLocale(dataLocale, true)).region === "JP" ? "h11" : "h12";
}

function checkStyles(styles: Record<Half, Style | undefined>, components: Components, wanted: Half[]): void {
  const [name] = Object.keys(components);
  if (name) throw new TypeError(`\`${name}\` cannot be used with \`dateStyle\` or \`timeStyle\``);
  for (const half of ["date", "time"] as const) {
    if (styles[half] && !wanted.includes(half)) throw new TypeError(`this method takes no \`${half}Style\``);
  }
}

const formats = cache<{ format: Held<"date">; calendar: string }>();

/** If the options ask for no field of the `wanted` halves, the usual fields of `defaults` are added. */
export function dateSettings(
  locales: unknown,
  given: unknown,
  wanted: Half[],
  defaults: Half[],
): DateSettings {
  const requested = canonicalLocales(locales);
  const options = coerceOptions(given);
  checkMatcher(options);
  const calendar = keyword(options, "calendar");
  const numberingSystem = keyword(options, "numberingSystem");
  const hour12 = flag(options, "hour12");
  const cycle = choice(options, "hourCycle", HOUR_CYCLES);
  const resolved = resolveLocale(requested, "calendar", [
    ["ca", calendar && (CALENDAR_ALIASES.get(calendar) ?? calendar), isCalendar],
    // ICU would pick other patterns than it does for Node if it were told of the option.
    ["hc", undefined, (value) => HOUR_CYCLES.includes(value as HourCycle)],
    ["nu", numberingSystem, icu.isNumberingSystem],
  ]);
  const zone = zoneNamed(text(options, "timeZone"));
  const components = readComponents(options);
  choice(options, "formatMatcher", ["basic", "best fit"]);
  const dateStyle = choice(options, "dateStyle", STYLES);
  const timeStyle = choice(options, "timeStyle", STYLES);

  if (dateStyle || timeStyle) checkStyles({ date: dateStyle, time: timeStyle }, components, wanted);
  else if (!wanted.some((half) => NAMES[half].some((name) => name in components))) {
    for (const half of defaults) for (const name of DEFAULTS[half]) components[name] = "numeric";
  }
  const hourCycle = timeStyle || components.hour ? hourCycleOf(resolved, cycle, hour12) : undefined;
  const { dataLocale, values } = resolved;
  checkCalendar(resolved.locale, values.get("ca"));
  const isOverridden = values.has("hc") && (hour12 ?? cycle) !== undefined && values.get("hc") !== hourCycle;
  const locale = isOverridden ? resolved.locale.replace(/-hc-h\d\d/, "").replace(/-u$/, "") : resolved.locale;
  const skeleton = skeletonOf(components);
  const made = formats(`${dataLocale} ${zone.id} ${skeleton} ${dateStyle} ${timeStyle} ${hourCycle}`, () => {
    const format = skeleton
      ? formatOfSkeleton(dataLocale, skeleton, hourCycle)
      : formatOfStyles(dataLocale, dateStyle, timeStyle, hourCycle);
    return { format, calendar: icu.setZone(format, dataLocale, zone.id) };
  });
  const hasGenericName = skeleton.includes("v");
  return { ...resolved, ...made, locale, zone, hasGenericName, hourCycle, dateStyle, timeStyle };
}
