// Which digest each program runs, and since when.
/** @import { Journal } from "../model/journal.js" */
/** @import { RecordOf, View } from "../types.d.ts" */
import { h, refill } from "../lib/dom.js";
import { counted, date } from "../lib/format.js";
import { badge, digestView, empty, facts, valueView } from "./value.js";

const EARLIER_SHOWN = 20;

/** @param {Journal} journal */
const byProgram = (journal) => Map.groupBy(journal.adoptions, (adoption) => adoption.program);

/** @param {Journal} journal A session's or the host's. @param {Journal} host @returns {View} */
export function programsView(journal, host) {
  const element = h("div", { class: "cards", tabindex: "0", "data-key": "l" });
  const draw = () => {
    const inForce = byProgram(host);
    const cards = Array.from(byProgram(journal), ([name, adoptions]) =>
      card(name, adoptions, inForce.get(name)?.at(-1)),
    );
    return cards.length > 0 ? cards : [empty("No program has run yet")];
  };
  return {
    element,
    update: () => refill(element, `${journal.adoptions.length} ${host.adoptions.length}`, draw),
  };
}

/** @param {string} name @param {RecordOf<"program-adopted">[]} adoptions @param {RecordOf<"program-adopted">} [inForce] */
function card(name, adoptions, inForce) {
  const [newest, ...earlier] = adoptions.toReversed();
  // A change of settings alone is an adoption too.
  const since = adoptions[adoptions.findLastIndex(({ digest }) => digest !== newest.digest) + 1];
  const next = inForce && inForce.digest !== newest.digest ? inForce.digest : newest.digest;
  const standing = !next
    ? badge("removed", "plain")
    : next === newest.digest
      ? badge("in force", "good")
      : badge("replaced", "held");
  const line = (/** @type {RecordOf<"program-adopted">} */ { at, digest }) =>
    h("p", "caption", digest ? digestView(digest) : "removed", `from ${date(at)}`);
  return h(
    "article",
    { class: "card-box", "aria-label": name },
    h("header", "", h("h2", "", name), standing),
    facts({
      Digest: newest.digest && h("code", "", newest.digest),
      Since: date(since.at),
      "Next run": next && next !== newest.digest && h("code", "", next),
      Settings: newest.digest && JSON.stringify(newest.settings) !== "{}" && valueView(newest.settings),
      Before:
        earlier.length > 0 &&
        h(
          "div",
          "",
          ...earlier.slice(0, EARLIER_SHOWN).map(line),
          earlier.length > EARLIER_SHOWN && counted(earlier.length - EARLIER_SHOWN, "more adoption"),
        ),
    }),
  );
}
