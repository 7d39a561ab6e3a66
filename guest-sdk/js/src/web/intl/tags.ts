// The grammar of language tags, such as `de-CH-u-nu-latn`, from Unicode's UTS #35.

import { cache } from "./cache.ts";
import { icu } from "./icu.ts";

export const LANGUAGE = "[a-z]{2,3}|[a-z]{5,8}";
export const SCRIPT = "[a-z]{4}";
export const REGION = "[a-z]{2}|\\d{3}";
export const VARIANT = "[a-z\\d]{5,8}|\\d[a-z\\d]{3}";

const ID = `(${LANGUAGE})(?:-(${SCRIPT}))?(?:-(${REGION}))?((?:-(?:${VARIANT}))*)`;
const WORD = "-[a-z\\d]{3,8}";
const UNICODE = `u(?:${WORD}|-[a-z\\d][a-z])+`;
const FIELD = `-[a-z]\\d(?:${WORD})+`;
const TRANSFORMED = `t(?:-${ID}(?:${FIELD})*|(?:${FIELD})+)`;
const OTHER = "[a-svwyz\\d](?:-[a-z\\d]{2,8})+";
const TAG = new RegExp(
  `^${ID}(?<extensions>(?:-(?:${UNICODE}|${TRANSFORMED}|${OTHER}))*)(?<rest>-x(?:-[a-z\\d]{1,8})+)?$`,
  "i",
);

export interface Tag {
  language: string;
  script: string | undefined;
  region: string | undefined;
  variants: string | undefined;
  /** What follows `-u`, by key. A key with no value has "true". The key "" holds what is before any key. */
  keywords: Map<string, string>;
  /** The other extensions, each with its first hyphen. */
  others: string;
}

function repeats(items: unknown[]): boolean {
  return new Set(items).size < items.length;
}

export function parse(tag: string): Tag {
  const match = TAG.exec(tag);
  const [, language = "", script, region, variants = ""] = match ?? [];
  const extensions = match?.groups?.extensions?.toLowerCase().split(/(?=-.-)/) ?? [];
  if (!match || repeats(variants.toLowerCase().split("-")) || repeats(extensions.map((each) => each[1]))) {
    throw new RangeError(`${JSON.stringify(tag)} is not a valid language tag`);
  }
  const keywords = new Map<string, string>();
  let others = "";
  for (const extension of extensions) {
    if (extension[1] !== "u") others += extension;
    else {
      for (const pair of extension.slice(3).split(/-(?=\w\w\b)/)) {
        const [key, value] = /^\w\w\b/.test(pair) ? [pair.slice(0, 2), pair.slice(3) || "true"] : ["", pair];
        if (!keywords.has(key)) keywords.set(key, value);
      }
    }
  }
  others += match.groups?.rest ?? "";
  return { language, script, region, variants: variants.slice(1) || undefined, keywords, others };
}

export function baseName({ language, script, region, variants }: Tag): string {
  return [language, script, region, variants].filter(Boolean).join("-");
}

export function withKeywords(base: string, keywords: Map<string, string>): string {
  if (keywords.size === 0) return base;
  const pairs = [...keywords].map(([key, value]) =>
    !key ? value : value === "true" ? key : `${key}-${value}`,
  );
  const attributes = keywords.has("") ? pairs.splice(0, 1) : [];
  return [base, "u", ...attributes, ...pairs.sort()].join("-");
}

const canonicals = cache<string>();

export function canonical(tag: string): string {
  return canonicals(tag, () => {
    parse(tag);
    return icu.canonicalLocale(tag);
  });
}
