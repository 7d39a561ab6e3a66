// The page of the host itself: the programs in force, and its own journal.
/** @import { Journal } from "../model/journal.js" */
/** @import { View } from "../types.d.ts" */
import { button, h, refill } from "../lib/dom.js";
import { date } from "../lib/format.js";
import { openSession } from "./actions.js";
import { programsView } from "./programs.js";
import { journalView } from "./tables.js";
import { tabs } from "./tabs.js";

/** @param {Journal} host @param {() => void} changed @returns {View} */
export function hostView(host, changed) {
  const body = tabs(undefined, {
    Programs: () => programsView(host, host),
    Journal: () => journalView(host, changed),
  });
  const title = h(
    "div",
    "title",
    h("h1", "", "Host"),
    h("span", "actions", button("New session", openSession, { class: "primary" })),
  );
  const failure = h("div", "questions");
  return {
    element: h(
      "div",
      "stack",
      h("header", "head", title, h("div", "figures", location.host)),
      failure,
      body.element,
    ),
    update() {
      refill(failure, host.seq, () => {
        const last = host.seq > 0 ? host.record(host.seq) : undefined;
        return [
          last?.kind === "load-failed" &&
            h("p", "problem", `A load failed at ${date(last.at)}: ${last.reason}`),
        ];
      });
      body.update();
    },
  };
}
