// ICU builds some tables at its first use, which takes about 180 million instructions. Each run would pay
// that again, so they are built while a program loads, if its text suggests that it will need them.

import { icu } from "./icu.ts";

const SIGNS_OF_USE = ["Intl", "toLocale", "localeCompare"];

export function prepareIntl(sources: IteratorObject<string>): void {
  if (!sources.some((source) => SIGNS_OF_USE.some((sign) => source.includes(sign)))) return;
  icu.canonicalLocale("en-u-ca-gregory");
  icu.setZone(icu.dateFormatOfPattern("en-US", icu.bestPattern("en-US", "yMd")), "en-US", "UTC");
}
