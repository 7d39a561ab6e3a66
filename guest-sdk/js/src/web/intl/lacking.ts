// The data is Chrome's, which leaves out much of ICU's. ICU would fall back in silence, so these throw first.
// The lists hold for the release of deno_core_icudata that Cargo.toml pins.

import { icu } from "./icu.ts";

function refuse(what: string, instead: string): never {
  throw new RangeError(`Intl has no data for ${what}. Use ${instead}.`);
}

function languageOf(tag: string): string {
  return tag.split("-", 1)[0] as string;
}

/** A language has all its data if it has zone names. One that ICU has never heard of lacks nothing. */
export function lacksLanguage(tag: string): boolean {
  const language = languageOf(tag);
  if (language === "und" || icu.hasKey("zone", "res_index", "InstalledLocales", language)) return false;
  return icu.likelyLocale(language, true) !== language;
}

export function checkLanguage(tag: string): void {
  if (lacksLanguage(tag)) refuse(`the locale "${tag}"`, "one that `supportedLocalesOf` keeps, such as en");
}

export function checkCollation(collation: string): void {
  if (collation === "unihan") refuse('the collation "unihan"', "another, or none");
}

/** The languages in which a currency has lost its symbol. XCG and XXX have lost theirs in nearly all. */
const LOST_SYMBOLS: Record<string, string> = {
  ar: "SDD",
  ca: "ESP FRF VEF",
  cs: "CSK RUR XEU",
  de: "ATS BGM BGO DEM LUF RUR",
  el: "GRD",
  en: "SLE",
  es: "ESP MRO UYW VEF",
  et: "EEK",
  fi: "FIM",
  fr: "BEF CYP FRF IEP ILP ITL LUF MTP RHD",
  he: "ILP",
  lv: "LVL",
  nl: "ZWG",
  pt: "LUF PTE",
  ru: "RUR",
  sv: "EEK IEP",
  uk: "UAK",
  zh: "ILR",
};
const LOST_NARROW_SYMBOLS = ["BYR", "ESP", "LTL", "LVL", "RUR", "STD", "VEF"];
/** Each of these has a layout of its own in that language. */
const LOST_LAYOUTS = ["ca ESP", "de LUF", "el GRD", "et EEK", "it ITL", "pt PTE"];

export function checkCurrency(locale: string, code: string, display: string): void {
  if (icu.hasKey("curr", "en", "Currencies", code)) return;
  const language = languageOf(locale);
  if (LOST_LAYOUTS.includes(`${language} ${code}`)) refuse(`"${code}" in "${locale}"`, "the locale en");
  if (display === "code") return;
  const isLost =
    display === "name" ||
    `XCG XXX ${LOST_SYMBOLS[language] ?? ""}`.includes(code) ||
    (display === "narrowSymbol" && LOST_NARROW_SYMBOLS.includes(code));
  if (isLost) refuse(`the ${display} of the currency "${code}"`, '`currencyDisplay: "code"`');
}

/** Hebrew's own calendar writes its numbers in letters, by rules that are left out. */
export function checkCalendar(locale: string, calendar: string | undefined): void {
  if (calendar === "hebrew" && languageOf(locale) === "he") {
    refuse(`the calendar "hebrew" in "${locale}"`, "the locale en");
  }
}

/** The day from which a zone's rules have changed since release 2025c, which the data has. */
const OUTDATED = new Map([
  ["Africa/Casablanca", "2026-09-18"],
  ["Africa/El_Aaiun", "2026-09-18"],
  ["America/Edmonton", "2026-11-01"],
  ["America/Havana", "2026-11-01"],
  ["America/Inuvik", "2026-11-01"],
  ["America/Vancouver", "2026-11-01"],
  ["America/Winnipeg", "2026-11-01"],
]);

/** Since 2022 Moldova's clocks change an hour later than the data says, on the last Sunday of these months. */
function isMoldovasChange(date: Date): boolean {
  const isDay = [2, 9].includes(date.getUTCMonth()) && date.getUTCDate() >= 25 && date.getUTCDay() === 0;
  return isDay && date.getUTCHours() === 0 && date.getUTCFullYear() >= 2022;
}

export function checkZoneRules(zone: string, ms: number): void {
  const since = OUTDATED.get(zone);
  if (since && ms >= Date.parse(since)) refuse(`"${zone}" from ${since}`, "an offset, such as -07:00");
  if (zone === "Europe/Chisinau" && isMoldovasChange(new Date(ms))) {
    refuse(`"${zone}" in the hour before its clocks change`, "Europe/Bucharest");
  }
}

/** The names of cities are left out, so ICU would take one from the zone's own name, in any language. */
export function checkGenericName(zone: string, text: string): void {
  const city = zone.slice(zone.lastIndexOf("/") + 1).replaceAll("_", " ");
  if (zone.includes("/") && text.replace("Juárez", "Juarez").includes(city)) {
    refuse(`the generic name of "${zone}"`, 'the `timeZoneName` "long" or "short"');
  }
}
