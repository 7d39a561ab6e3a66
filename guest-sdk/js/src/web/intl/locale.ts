// Intl.Locale

import { HOUR_CYCLES, defaultHourCycle } from "./date-patterns.ts";
import { icu } from "./icu.ts";
import { checkLanguage } from "./lacking.ts";
import { type Options, choice, coerceOptions, flag, keyword, matching, text } from "./options.ts";
import {
  LANGUAGE,
  REGION,
  SCRIPT,
  type Tag,
  VARIANT,
  baseName,
  canonical,
  parse,
  withKeywords,
} from "./tags.ts";

const DAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];

const SUBTAGS = [
  ["language", new RegExp(`^(${LANGUAGE})$`, "i")],
  ["script", new RegExp(`^(${SCRIPT})$`, "i")],
  ["region", new RegExp(`^(${REGION})$`, "i")],
  ["variants", new RegExp(`^(${VARIANT})(-(${VARIANT}))*$`, "i")],
] as const;

function firstDayOption(options: Options): string | undefined {
  const day = text(options, "firstDayOfWeek") ?? "";
  return /^[0-7]$/.test(day) ? DAYS.at(Number(day) - 1) : keyword(options, "firstDayOfWeek");
}

function withOptions(given: string, options: Options): string {
  const tag = parse(canonical(given));
  for (const [name, form] of SUBTAGS) tag[name] = matching(options, name, form) ?? (tag[name] as string);
  const keywords = {
    ca: keyword(options, "calendar"),
    co: keyword(options, "collation"),
    fw: firstDayOption(options),
    hc: choice(options, "hourCycle", HOUR_CYCLES),
    kf: choice(options, "caseFirst", ["upper", "lower", "false"]),
    kn: flag(options, "numeric")?.toString(),
    nu: keyword(options, "numberingSystem"),
  };
  for (const [key, value] of Object.entries(keywords)) if (value) tag.keywords.set(key, value);
  return canonical(withKeywords(baseName(tag), tag.keywords) + tag.others);
}

export function collationsOf(locale: string | undefined): string[] {
  return icu.collations(locale).filter((name) => !["standard", "search", "unihan"].includes(name));
}

export class Locale {
  readonly #text: string;
  readonly #tag: Tag;

  constructor(tag: unknown, options?: unknown) {
    if (typeof tag !== "string" && Object(tag) !== tag)
      throw new TypeError("a locale must be a string or an object");
    this.#text = withOptions(`${tag}`, coerceOptions(options));
    this.#tag = parse(this.#text);
  }

  toString(): string {
    return this.#text;
  }

  maximize(): Locale {
    return this.#likely(true);
  }

  minimize(): Locale {
    return this.#likely(false);
  }

  #likely(maximize: boolean): Locale {
    return new Locale(icu.likelyLocale(this.baseName, maximize) + this.#text.slice(this.baseName.length));
  }

  get baseName(): string {
    return baseName(this.#tag);
  }

  get language(): string {
    return this.#tag.language;
  }

  get script(): string | undefined {
    return this.#tag.script;
  }

  get region(): string | undefined {
    return this.#tag.region;
  }

  get variants(): string | undefined {
    return this.#tag.variants;
  }

  get calendar(): string | undefined {
    return this.#tag.keywords.get("ca");
  }

  get caseFirst(): string | undefined {
    return this.#tag.keywords.get("kf")?.replace("true", "");
  }

  get collation(): string | undefined {
    return this.#tag.keywords.get("co");
  }

  get firstDayOfWeek(): string | undefined {
    return this.#tag.keywords.get("fw");
  }

  get hourCycle(): string | undefined {
    return this.#tag.keywords.get("hc");
  }

  get numberingSystem(): string | undefined {
    return this.#tag.keywords.get("nu");
  }

  get numeric(): boolean {
    return this.#tag.keywords.get("kn") === "true";
  }

  getCalendars(): string[] {
    return this.calendar ? [this.calendar] : icu.calendars(this.#text, true);
  }

  getCollations(): string[] {
    if (!this.collation) checkLanguage(this.#text);
    return this.collation ? [this.collation] : collationsOf(this.#text).sort();
  }

  getHourCycles(): string[] {
    return [this.hourCycle ?? defaultHourCycle(this.#text)];
  }

  getNumberingSystems(): string[] {
    if (!this.numberingSystem) checkLanguage(this.#text);
    return [this.numberingSystem ?? icu.numberingSystem(this.#text)];
  }

  getTextInfo(): { direction: string } {
    return { direction: icu.isRightToLeft(this.#text) ? "rtl" : "ltr" };
  }

  getTimeZones(): string[] | undefined {
    return this.region === undefined ? undefined : icu.zones(1, this.region).sort();
  }

  getWeekInfo(): { firstDay: number; weekend: number[]; minimalDays: number } {
    const [minimalDays, first, ...weekend] = icu.week(this.#text);
    const fromMonday = (day: number): number => day - 1 || 7;
    return { firstDay: fromMonday(first), weekend: weekend.map(fromMonday).sort(), minimalDays };
  }
}

// Node also has each of these methods as a property, such as `weekInfo`.
for (const [method, { value }] of Object.entries(Object.getOwnPropertyDescriptors(Locale.prototype))) {
  const name = /^get(.)(.*)/.exec(method);
  if (name)
    Object.defineProperty(Locale.prototype, `${name[1]?.toLowerCase()}${name[2]}`, {
      get: value,
      configurable: true,
    });
}
