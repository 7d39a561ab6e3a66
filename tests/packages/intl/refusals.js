// Calls that need data which is left out, each under a word that its error must hold.

/** @type {Record<string, () => unknown>} */
const CALLS = {
  '"is"': () => new Date(0).toLocaleString("is"),
  '"yue"': () => new Intl.NumberFormat(["yue", "en"]),
  '"cy"': () => "a".localeCompare("b", "cy"),
  DEM: () => (1).toLocaleString("de", { style: "currency", currency: "DEM" }),
  XAU: () => (1).toLocaleString("en", { style: "currency", currency: "XAU", currencyDisplay: "name" }),
  Vancouver: () => new Date("2026-12-01").toLocaleString("en", { timeZone: "Canada/Pacific" }),
  Chisinau: () => new Date("2024-03-31T00:30Z").toLocaleString("en", { timeZone: "Europe/Chisinau" }),
  Moscow: () => new Date(0).toLocaleString("ru", { timeZone: "Europe/Moscow", timeZoneName: "shortGeneric" }),
  hebrew: () => new Date(0).toLocaleString("he-u-ca-hebrew"),
  unihan: () => new Intl.Collator("zh-u-co-unihan"),
};

export function refusals() {
  const errors = Object.entries(CALLS).map(([word, call]) => {
    try {
      return [word, `gave ${call()}`];
    } catch (error) {
      return [word, `${error}`];
    }
  });
  const supported = Intl.NumberFormat.supportedLocalesOf(["is", "de-AT", "yue", "nb"]);
  return { errors: Object.fromEntries(errors), supported };
}
