// Turns the options of Intl.DateTimeFormat into ICU's patterns, and back.

import { cache } from "./cache.ts";
import { type Held, icu } from "./icu.ts";
import { type Options, choice, integer } from "./options.ts";

export const HOUR_CYCLES = ["h11", "h12", "h23", "h24"] as const;
export type HourCycle = (typeof HOUR_CYCLES)[number];
const HOUR_LETTERS = { h11: "K", h12: "h", h23: "H", h24: "k" };

export const STYLES = ["full", "long", "medium", "short"] as const;
export type Style = (typeof STYLES)[number];

function numeric(letter: string): Record<string, string> {
  return { "2-digit": letter.repeat(2), numeric: letter };
}

function named(letter: string, short = 3): Record<string, string> {
  return { narrow: letter.repeat(5), long: letter.repeat(4), short: letter.repeat(short) };
}

/** The letters for each value of each option, in the order in which the options are read and reported. */
const COMPONENTS = Object.entries({
  weekday: named("E"),
  era: named("G"),
  year: numeric("y"),
  month: { ...named("M"), ...numeric("M") },
  day: numeric("d"),
  dayPeriod: named("B", 1),
  hour: numeric("j"),
  minute: numeric("m"),
  second: numeric("s"),
  fractionalSecondDigits: { 3: "SSS", 2: "SS", 1: "S" },
  timeZoneName: {
    long: "zzzz",
    short: "z",
    longOffset: "OOOO",
    shortOffset: "O",
    longGeneric: "vvvv",
    shortGeneric: "v",
  },
} as Record<string, Record<string, string>>);

export type Components = Record<string, string | number>;

export function readComponents(options: Options): Components {
  const components: Components = Object.create(null);
  for (const [name, letters] of COMPONENTS) {
    const isCount = name === "fractionalSecondDigits";
    const value = isCount ? integer(name, options[name], 1, 3) : choice(options, name, Object.keys(letters));
    if (value !== undefined) components[name] = value;
  }
  return components;
}

export function skeletonOf(components: Components): string {
  return COMPONENTS.map(([name, letters]) => letters[components[name] ?? ""] ?? "").join("");
}

/** Leaves out the words that a pattern quotes. */
function fieldsIn(pattern: string): string {
  return pattern.replace(/'[^']*'/g, " ");
}

export function componentsOf(pattern: string): Components {
  const same: Record<string, string> = { c: "E", L: "M", b: "B" };
  const fields = fieldsIn(pattern).replace(/[cLbhHkK]/g, (letter) => same[letter] ?? "j");
  const components: Components = {};
  for (const [name, letters] of COMPONENTS) {
    const longestFirst = Object.entries(letters).sort(([, a], [, b]) => b.length - a.length);
    const [value] = longestFirst.find(([, each]) => fields.includes(each)) ?? [];
    if (value) components[name] = name === "fractionalSecondDigits" ? Number(value) : value;
  }
  return components;
}

const hourCycles = cache<HourCycle>();

export function defaultHourCycle(locale: string): HourCycle {
  return hourCycles(locale, () => HOUR_CYCLES[icu.hourCycle(locale)]);
}

export function formatOfSkeleton(
  locale: string,
  skeleton: string,
  cycle: HourCycle | undefined,
): Held<"date"> {
  if (!cycle) return icu.dateFormatOfPattern(locale, icu.bestPattern(locale, skeleton));
  const hour = HOUR_LETTERS[cycle];
  // The locale's pattern may count hours in another way, and may have nothing between the day and the hour.
  const pattern = icu
    .bestPattern(locale, skeleton.replaceAll("j", hour))
    .replace(/'[^']*'|(d?)[hHkK]/g, (all, day?: string) =>
      day === undefined ? all : day ? `d ${hour}` : hour,
    );
  return icu.dateFormatOfPattern(locale, pattern);
}

export function formatOfStyles(
  locale: string,
  date: Style | undefined,
  time: Style | undefined,
  cycle: HourCycle | undefined,
): Held<"date"> {
  const format = icu.dateFormatOfStyles(locale, STYLES.indexOf(date as Style), STYLES.indexOf(time as Style));
  const pattern = icu.patternOf(format);
  if (!cycle || fieldsIn(pattern).includes(HOUR_LETTERS[cycle])) return format;
  const skeleton = icu
    .skeletonOf(pattern)
    .replace(/[abB]/g, "")
    .replace(/[hHkK]/g, "j");
  return formatOfSkeleton(locale, skeleton, cycle);
}
