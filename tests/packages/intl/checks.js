// Calls whose results must be the same in a program as in Node.

const LOCALES = [
  "en-US",
  "en-GB",
  "en-IN",
  "de-DE",
  "fr-FR",
  "es-MX",
  "pt-BR",
  "pl",
  "ru",
  "sv",
  "tr",
  "ja-JP",
  "zh-TW",
  "ar-EG",
  "he",
  "hi",
  "th",
  "fa",
];
const ZONES = [
  "UTC",
  "Europe/Berlin",
  "Europe/Dublin",
  "America/New_York",
  "America/Sao_Paulo",
  "America/St_Johns",
  "Asia/Kolkata",
  "Asia/Kathmandu",
  "Australia/Lord_Howe",
  "Pacific/Apia",
  "Pacific/Kiritimati",
  "Africa/Cairo",
  "Etc/GMT+12",
  "europe/paris",
  "US/Pacific",
];

const NEW_YEARS_EVE = new Date("2023-12-31T23:30:05.123Z");
/** Clocks change at these times in Berlin, New York, Lord Howe and Apia, which skipped a day. */
const CHANGES = [
  "2024-03-31T01:00Z",
  "2024-10-27T01:00Z",
  "2024-03-10T07:00Z",
  "2024-11-03T06:00Z",
  "2024-04-06T15:00Z",
  "2011-12-30T10:00Z",
  "2061-03-27T01:00Z",
].map(Date.parse);
const WORDS = [
  "z",
  "Ä",
  "a",
  "A",
  "ö",
  "o",
  "ı",
  "i",
  "ł",
  "l",
  "m",
  "a10",
  "a2",
  "é",
  "e\u0301",
  "я",
  "中",
  "あ",
  "😀",
];

/** Nodes differ in the order of an object's members. @param {object} object */
const entries = (object) => Object.entries(object).sort(([a], [b]) => (a < b ? -1 : 1));

/** @type {((locale: string) => unknown)[]} */
const IN_EACH_LOCALE = [
  (l) => NEW_YEARS_EVE.toLocaleString(l, { timeZone: "Europe/Berlin" }),
  (l) => [NEW_YEARS_EVE.toLocaleDateString(l), NEW_YEARS_EVE.toLocaleTimeString(l)],
  (l) => NEW_YEARS_EVE.toLocaleString(l, { timeZone: "Asia/Tokyo", dateStyle: "full", timeStyle: "full" }),
  (l) => NEW_YEARS_EVE.toLocaleString(l, { dateStyle: "medium", timeStyle: "short", hourCycle: "h12" }),
  (l) => NEW_YEARS_EVE.toLocaleTimeString(l, { timeZone: "Europe/Rome", timeZoneName: "shortGeneric" }),
  (l) =>
    new Intl.DateTimeFormat(l, {
      weekday: "long",
      era: "short",
      month: "short",
      day: "2-digit",
      year: "numeric",
    }).formatToParts(NEW_YEARS_EVE),
  (l) => new Intl.DateTimeFormat(l, { dateStyle: "medium" }).formatRange(NEW_YEARS_EVE, 1.71e12),
  (l) => entries(new Intl.DateTimeFormat(l, { timeStyle: "short" }).resolvedOptions()),
  (l) => [(-1234567.891).toLocaleString(l), (0.256).toLocaleString(l, { style: "percent" })],
  (l) =>
    ["EUR", "USD", "JPY", "KWD"].map((currency) =>
      (1234.5).toLocaleString(l, { style: "currency", currency }),
    ),
  (l) =>
    new Intl.NumberFormat(l, { style: "currency", currency: "CHF", currencyDisplay: "name" }).formatToParts(
      -12345.6,
    ),
  (l) => (2540000).toLocaleString(l, { notation: "compact", compactDisplay: "long" }),
  (l) => (88).toLocaleString(l, { style: "unit", unit: "kilometer-per-hour", unitDisplay: "long" }),
  (l) => new Intl.NumberFormat(l, { style: "currency", currency: "EUR" }).formatRange(3, 5),
  (l) => [0, 1, 1.5, 2, 3, 5, 11, 22, 100].map((count) => new Intl.PluralRules(l).select(count)),
  (l) =>
    [-2, -1, 0, 1, 3000].map((days) =>
      new Intl.RelativeTimeFormat(l, { numeric: "auto" }).format(days, "day"),
    ),
  (l) => new Intl.ListFormat(l, { type: "disjunction" }).format(["a", "b", "ocho"]),
  (l) => WORDS.toSorted(new Intl.Collator(l).compare).join(" "),
  (l) => ["iıß".toLocaleUpperCase(l), "Iİ".toLocaleLowerCase(l)],
  (l) => [`${new Intl.Locale(l).maximize()}`, `${new Intl.Locale(l).minimize()}`],
];

/** @type {((timeZone: string) => unknown)[]} */
const IN_EACH_ZONE = [
  (timeZone) => NEW_YEARS_EVE.toLocaleString("de-DE", { timeZone }),
  (timeZone) => {
    const { format } = new Intl.DateTimeFormat("sv", { timeZone, dateStyle: "short", timeStyle: "medium" });
    return CHANGES.flatMap((ms) => [format(ms - 1), format(ms)]);
  },
  (timeZone) => new Date("1880-01-01").toLocaleString("en-US", { timeZone, timeZoneName: "longOffset" }),
  (timeZone) => new Date("2024-07-01").toLocaleString("en-GB", { timeZone, timeZoneName: "long" }),
  (timeZone) => new Intl.DateTimeFormat("en", { timeZone }).resolvedOptions().timeZone,
];

/** @type {(() => unknown)[]} */
const ONCE = [
  () => [NEW_YEARS_EVE.toLocaleString(), (1234.5678).toLocaleString(), NEW_YEARS_EVE.toLocaleString("xx")],
  () => entries(Intl.DateTimeFormat().resolvedOptions()),
  () =>
    [-8.64e15, -62198755200000, -12219292800001, 8.64e15].map(
      new Intl.DateTimeFormat("en", { era: "short" }).format,
    ),
  () =>
    ["japanese", "hebrew", "chinese", "islamic-umalqura", "persian", "buddhist"].map((calendar) =>
      NEW_YEARS_EVE.toLocaleDateString("en", { calendar, dateStyle: "long" }),
    ),
  () =>
    ["ja-u-ca-japanese", "zh-u-ca-chinese", "en-u-nu-deva"].map((l) =>
      new Date("2019-06-01").toLocaleDateString(l, { dateStyle: "long" }),
    ),
  () =>
    ["en-u-hc-h11", "en-u-hc-h12", "en-u-hc-h23", "en-u-hc-h24"].map((l) =>
      new Intl.DateTimeFormat(l, { hour: "numeric", minute: "numeric" }).format(0),
    ),
  () =>
    NEW_YEARS_EVE.toLocaleTimeString("de", {
      minute: "2-digit",
      second: "2-digit",
      fractionalSecondDigits: 2,
    }),
  () => NEW_YEARS_EVE.toLocaleTimeString("en", { hour: "numeric", dayPeriod: "long" }),
  () => new Intl.DateTimeFormat("en", { month: "long", day: "numeric" }).formatRangeToParts(0, 864e6),
  () => new Intl.DateTimeFormat("en").formatRange(0, 1),
  () => new Date(NaN).toLocaleString("de"),
  () => [NaN, -Infinity, -0, 1e21, 5e-324].map((number) => new Intl.NumberFormat("en").formatToParts(number)),
  () => (2n ** 100n).toLocaleString("en-IN"),
  () =>
    new Intl.NumberFormat("de", { maximumFractionDigits: 20 }).format(
      "12345678901234567890.12345678901234567891",
    ),
  () =>
    [1.005, 1.015, 2.5, -0.001].map((number) => number.toLocaleString("en", { maximumFractionDigits: 2 })),
  () =>
    [0.5, 1.5, 2.5, -2.5].map(
      new Intl.NumberFormat("en", { maximumFractionDigits: 0, roundingMode: "halfEven" }).format,
    ),
  () => (11.27).toLocaleString("de-CH", { style: "currency", currency: "CHF", roundingIncrement: 5 }),
  () =>
    [-5, 5.1].map(
      new Intl.NumberFormat("en", {
        style: "currency",
        currency: "USD",
        currencySign: "accounting",
        trailingZeroDisplay: "stripIfInteger",
      }).format,
    ),
  () =>
    (12345.678).toLocaleString("en", {
      maximumSignificantDigits: 2,
      signDisplay: "always",
      useGrouping: false,
    }),
  () => [
    (7).toLocaleString("en", { minimumIntegerDigits: 3 }),
    (0.00012).toLocaleString("en", { notation: "engineering" }),
  ],
  () =>
    entries(new Intl.NumberFormat("ar-u-nu-latn", { style: "currency", currency: "kwd" }).resolvedOptions()),
  () => [1, 2, 3, 4, 11, 21].map((count) => new Intl.PluralRules("en", { type: "ordinal" }).select(count)),
  () => [
    new Intl.PluralRules("en", { minimumFractionDigits: 1 }).select(1),
    // @ts-expect-error TypeScript's library lacks this method.
    new Intl.PluralRules("ru").selectRange(1, 2),
  ],
  () => new Intl.RelativeTimeFormat("de", { style: "short" }).formatToParts(-1234.5, "hours"),
  () => new Intl.ListFormat("en").formatToParts(new Set(["a", "b", "c"])),
  () => WORDS.toSorted((a, b) => a.localeCompare(b)).join(" "),
  () => WORDS.toSorted(new Intl.Collator("en", { numeric: true, caseFirst: "upper" }).compare).join(" "),
  () => ["a".localeCompare("Á", "en", { sensitivity: "base" }), "ä".localeCompare("af", "de-u-co-phonebk")],
  () => entries(new Intl.Collator("de-u-kn", { usage: "search" }).resolvedOptions()),
  () => [
    [1234.5, NEW_YEARS_EVE, null, "a"].toLocaleString("de", {}),
    new Float64Array([1e4, 0.5]).toLocaleString("de", {}),
  ],
  () =>
    Intl.getCanonicalLocales([
      "EN-us",
      "iw",
      "zh-hant-tw",
      "sh",
      "en-US",
      "de-u-nu-latn-ca-islamicc-kn-true-x-a",
    ]),
  () => Intl.DateTimeFormat.supportedLocalesOf(["xx", "de-XX-u-ca-roc", "zh-TW"]),
  () => `${new Intl.Locale("en-u-ca-roc", { region: "gb", hourCycle: "h12", numeric: true })}`,
  () => ["en-US", "de", "ar-EG"].map((l) => Reflect.get(new Intl.Locale(l), "weekInfo").firstDay),
  () => [Intl.supportedValuesOf("unit"), Intl.supportedValuesOf("calendar")],
  () => [
    Intl.supportedValuesOf("timeZone").includes("Asia/Tokyo"),
    Intl.supportedValuesOf("currency").includes("EUR"),
  ],
  () => [Intl.NumberFormat() instanceof Intl.NumberFormat, `${new Intl.Collator()}`, Object.keys(Intl)],
  () => new (class extends Intl.NumberFormat {})("de").format(0.5),

  () => NEW_YEARS_EVE.toLocaleString("en", { timeZone: "Mars/Olympus" }),
  () => NEW_YEARS_EVE.toLocaleString("en", { timeZone: "Asia/Tokyo " }),
  () => NEW_YEARS_EVE.toLocaleString("en_US"),
  () => NEW_YEARS_EVE.toLocaleString(""),
  () => NEW_YEARS_EVE.toLocaleString("en", { dateStyle: "full", year: "numeric" }),
  () => NEW_YEARS_EVE.toLocaleDateString("en", { timeStyle: "short" }),
  () => NEW_YEARS_EVE.toLocaleString("en", JSON.parse('{"month": "longer"}')),
  () => new Intl.DateTimeFormat().format(NaN),
  () => new Intl.DateTimeFormat().format(8.64e15 + 1),
  () => (1).toLocaleString("en", { style: "currency" }),
  () => (1).toLocaleString("en", { style: "currency", currency: "EURO" }),
  () => (1).toLocaleString("en", { style: "unit", unit: "furlong" }),
  () => (1).toLocaleString("en", { minimumFractionDigits: 3, maximumFractionDigits: 2 }),
  () => new Intl.NumberFormat().formatRange(NaN, 1),
  () => new Intl.RelativeTimeFormat().format(Infinity, "day"),
  () => new Intl.ListFormat().format(JSON.parse("[1]")),
];

/** @param {() => unknown} call */
function outcome(call) {
  try {
    return call();
  } catch (error) {
    return { threw: error instanceof Error ? error.name : error };
  }
}

export function results() {
  const calls = [
    ...IN_EACH_LOCALE.flatMap((check, index) =>
      LOCALES.map((l) => ({ name: `locale check ${index} in ${l}`, call: () => check(l) })),
    ),
    ...IN_EACH_ZONE.flatMap((check, index) =>
      ZONES.map((zone) => ({ name: `zone check ${index} in ${zone}`, call: () => check(zone) })),
    ),
    ...ONCE.map((call, index) => ({ name: `single check ${index}`, call })),
  ];
  return Object.fromEntries(calls.map(({ name, call }) => [name, outcome(call)]));
}
