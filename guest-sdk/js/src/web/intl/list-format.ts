// Intl.ListFormat

import { type Held, icu } from "./icu.ts";
import { canonicalLocales, checkMatcher, resolveLocale, supportedLocales } from "./negotiation.ts";
import { type Options, choice, objectOptions } from "./options.ts";
import { LIST, type Part, toParts } from "./parts.ts";

// Each is in the order of an enum of ICU's.
const TYPES = ["conjunction", "disjunction", "unit"];
const STYLES = ["long", "short", "narrow"];
const PARTS = ["literal", "element"];

function textsOf(list: unknown = []): string[] {
  return [...(list as Iterable<unknown>)].map((item) => {
    if (typeof item !== "string") throw new TypeError("each item of the list must be a string");
    return item;
  });
}

export class ListFormat {
  readonly #options: Options;
  readonly #format: Held<"list">;

  constructor(locales?: unknown, given?: unknown) {
    const requested = canonicalLocales(locales);
    const options = objectOptions(given);
    checkMatcher(options);
    const { locale } = resolveLocale(requested, "listPattern");
    const type = choice(options, "type", TYPES) ?? "conjunction";
    const style = choice(options, "style", STYLES) ?? "long";
    this.#options = { locale, type, style };
    this.#format = icu.listFormat(locale, TYPES.indexOf(type), STYLES.indexOf(style));
  }

  static supportedLocalesOf(locales: unknown, options?: unknown): string[] {
    return supportedLocales(locales, options, "listPattern");
  }

  format(list: unknown): string {
    return icu.formatList(this.#format, textsOf(list), false);
  }

  formatToParts(list: unknown): Part[] {
    return toParts(icu.formatList(this.#format, textsOf(list), true), LIST, (id) => PARTS[id]);
  }

  resolvedOptions(): Options {
    return { ...this.#options };
  }
}
