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

/** The data's German range from one era to another has its weekday twice. */
export function checkRange(locale: string, text: string): void {
  if (languageOf(locale) === "de" && /–\s(\S+) \1,/.test(text)) {
    refuse(`a range of two eras with weekdays in "${locale}"`, "`format` for each end");
  }
}

/** The cities that English does not write as their zones do. */
const RESPELLED = `Aqtau Araguaina Asmera Asuncion Bahia_Banderas Belem Beulah Bogota Busingen Calcutta Canary
  Cancun Casey Center Chagos Chatham Chisinau Christmas Ciudad_Juarez Cocos Comoro Coral_Harbour Cordoba
  Cuiaba Curacao DumontDUrville Easter Eirunepe El_Aaiun Enderbury Faeroe Galapagos Godthab Hovd Katmandu
  Kerguelen Kiev Knox Kwajalein Lome Lord_Howe Lower_Princes Macau Maceio Macquarie Mahe Marengo Marquesas
  Mawson Mazatlan McMurdo Merida Mexico_City Midway Miquelon Monticello Ndjamena New_Salem Norfolk Noronha
  Noumea Palmer Petersburg Pitcairn Ponape Qostanay Qyzylorda Rangoon Reunion Rio_Gallegos Rothera Saigon
  Santarem Sao_Paulo Sao_Tome Scoresbysund St_Barthelemy St_Helena St_Johns St_Kitts St_Lucia St_Thomas
  St_Vincent Syowa Tell_City Tirane Troll Truk Tucuman Urumqi Vevay Vincennes Vostok Wake Wallis
  Winamac`.split(/\s+/);

/** The names of cities are left out, so ICU would take one from the zone's own name, in any language. */
export function checkGenericName(locale: string, zone: string, text: string): void {
  const city = zone.slice(zone.lastIndexOf("/") + 1);
  if (city === zone || (languageOf(locale) === "en" && !RESPELLED.includes(city))) return;
  if (text.replace("Juárez", "Juarez").includes(city.replaceAll("_", " "))) {
    refuse(`the generic name of "${zone}" in "${locale}"`, 'the `timeZoneName` "long" or "short"');
  }
}
