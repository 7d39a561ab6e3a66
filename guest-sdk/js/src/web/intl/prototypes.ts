// The methods of the language's own types that take a locale.

import { cache } from "./cache.ts";
import { collatorSettings } from "./collator.ts";
import { type Half, dateSettings } from "./date-settings.ts";
import { formatDate } from "./date-time-format.ts";
import { icu } from "./icu.ts";
import { canonicalLocales } from "./negotiation.ts";
import { numberSettings } from "./number-settings.ts";

type Read<T> = (locales: unknown, options?: unknown) => T;

/** Options may change between calls, or have getters, so only a call with none can skip the reading. */
function cached<T>(read: Read<T>): Read<T> {
  const kept = cache<T>();
  let usual: T | undefined;
  return (locales, options) => {
    if (options === undefined && locales === undefined) return (usual ??= read(locales, options));
    if (options === undefined && typeof locales === "string") return kept(locales, read);
    return read(locales, options);
  };
}

const numbers = cached(numberSettings);
const collators = cached(collatorSettings);

function dateMethod(halves: Half[]): (date: Date, locales: unknown, options: unknown) => string {
  const read = cached((locales, options) => dateSettings(locales, options, halves, halves));
  return (date, locales, options) => {
    const ms = Date.prototype.getTime.call(date);
    return Number.isNaN(ms) ? "Invalid Date" : formatDate(read(locales, options), ms);
  };
}

const dateAndTime = dateMethod(["date", "time"]);
const dateOnly = dateMethod(["date"]);
const timeOnly = dateMethod(["time"]);

function textOf(value: unknown): string {
  if (value === undefined || value === null) throw new TypeError(`a string's method was called on ${value}`);
  return `${value}`;
}

function changeCase(text: string, locales: unknown, upper: boolean): string {
  const [tag = ""] = canonicalLocales(locales);
  // Only these languages have rules of their own.
  if (/^(az|el|lt|tr)\b/.test(tag)) return icu.changeCase(tag.slice(0, 2), text, upper);
  return upper ? text.toUpperCase() : text.toLowerCase();
}

type Item = { toLocaleString(locales: unknown, options: unknown): unknown } | null | undefined;

const listMethods = {
  toLocaleString(this: ArrayLike<Item>, locales?: unknown, options?: unknown): string {
    const item = (_: unknown, index: number): string => {
      const value = this[index];
      return value === undefined || value === null ? "" : `${value.toLocaleString(locales, options)}`;
    };
    return Array.from({ length: this.length }, item).join(",");
  },
};

/** Each prototype, with the methods that it gets. */
export const METHODS: [object, object][] = [
  [Array.prototype, listMethods],
  [Object.getPrototypeOf(Uint8Array.prototype), listMethods],
  [
    Date.prototype,
    {
      toLocaleString(this: Date, locales?: unknown, options?: unknown): string {
        return dateAndTime(this, locales, options);
      },
      toLocaleDateString(this: Date, locales?: unknown, options?: unknown): string {
        return dateOnly(this, locales, options);
      },
      toLocaleTimeString(this: Date, locales?: unknown, options?: unknown): string {
        return timeOnly(this, locales, options);
      },
    },
  ],
  [
    Number.prototype,
    {
      toLocaleString(this: number, locales?: unknown, options?: unknown): string {
        const number = Number.prototype.valueOf.call(this);
        return icu.formatNumber(numbers(locales, options).format, number, false);
      },
    },
  ],
  [
    BigInt.prototype,
    {
      toLocaleString(this: bigint, locales?: unknown, options?: unknown): string {
        const digits = `${BigInt.prototype.valueOf.call(this)}`;
        return icu.formatNumber(numbers(locales, options).format, digits, false);
      },
    },
  ],
  [
    String.prototype,
    {
      localeCompare(this: unknown, other: unknown, locales?: unknown, options?: unknown): number {
        return icu.compare(collators(locales, options).collator, textOf(this), `${other}`);
      },
      toLocaleUpperCase(this: unknown, locales?: unknown): string {
        return changeCase(textOf(this), locales, true);
      },
      toLocaleLowerCase(this: unknown, locales?: unknown): string {
        return changeCase(textOf(this), locales, false);
      },
    },
  ],
];
