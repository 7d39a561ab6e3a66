// Intl, as ECMA-402 defines it. ICU does the work, and reads none of its data until a program uses it.

import { uncloneable } from "../clone.ts";
import { Collator } from "./collator.ts";
import { DateTimeFormat } from "./date-time-format.ts";
import { icu } from "./icu.ts";
import { ListFormat } from "./list-format.ts";
import { Locale, collationsOf } from "./locale.ts";
import { canonicalLocales } from "./negotiation.ts";
import { NumberFormat } from "./number-format.ts";
import { UNITS } from "./number-settings.ts";
import { keysOf, oneOf } from "./options.ts";
import { PluralRules } from "./plural-rules.ts";
import { METHODS } from "./prototypes.ts";
import { RelativeTimeFormat } from "./relative-time-format.ts";

type Class = new (...given: never[]) => object;

/** The list that V8 makes from ICU's. */
function currencies(): string[] {
  const codes = new Set([...icu.currencies(), "SVC", "XDR", "XSU", "ZWL"]);
  return [...codes].filter((code) => code !== "VEF");
}

const VALUES = {
  calendar: () => icu.calendars("und", false),
  collation: () => collationsOf(undefined),
  currency: currencies,
  numberingSystem: () => icu.numberingSystems().filter(icu.isNumberingSystem),
  timeZone: () => icu.zones(2, ""),
  unit: () => [...UNITS],
};

/** Adds members that are not enumerable, as built-in ones are not. */
function define(target: object, members: object): void {
  for (const [name, value] of Object.entries(members)) {
    Object.defineProperty(target, name, { value, writable: true, configurable: true });
  }
}

function tag(target: object, value: string): void {
  Object.defineProperty(target, Symbol.toStringTag, { value, configurable: true });
}

/** The three oldest classes may be called without `new`. */
function callable(original: Class): Class {
  function constructor(...given: unknown[]): object {
    return Reflect.construct(original, given, new.target ?? constructor);
  }
  Object.defineProperties(constructor, Object.getOwnPropertyDescriptors(original));
  define(original.prototype, { constructor });
  return constructor as unknown as Class;
}

export function installIntl(): void {
  const classes = {
    Collator: callable(Collator),
    DateTimeFormat: callable(DateTimeFormat),
    ListFormat,
    Locale,
    NumberFormat: callable(NumberFormat),
    PluralRules,
    RelativeTimeFormat,
  };
  for (const [name, { prototype }] of Object.entries(classes)) {
    tag(prototype, `Intl.${name}`);
    uncloneable.add(prototype);
  }

  const Intl = {};
  tag(Intl, "Intl");
  define(Intl, {
    ...classes,
    getCanonicalLocales: (locales: unknown): string[] => canonicalLocales(locales),
    supportedValuesOf: (key: unknown): string[] => VALUES[oneOf("key", `${key}`, keysOf(VALUES))]().sort(),
  });
  define(globalThis, { Intl });
  for (const [prototype, methods] of METHODS) define(prototype, methods);
}
