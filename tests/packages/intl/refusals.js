// Calls that need data which is left out, each under a word that its error must hold.

/** @type {Record<string, () => unknown>} */
const CALLS = {
  '"is"': () => new Date(0).toLocaleString("is"),
  '"yue"': () => new Intl.NumberFormat(["yue", "en"]),
  '"cy"': () => "a".localeCompare("b", "cy"),
  DEM: () => (1).toLocaleString("de", { style: "currency", currency: "DEM" }),
  XAU: () => (1).toLocaleString("en", { style: "currency", currency: "XAU", currencyDisplay: "name" }),
  eras: () => new Intl.DateTimeFormat("de", { dateStyle: "full" }).formatRange(-7e13, 0),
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
