// The pane beside a list, which tells all about the selected row.
/** @import { Child } from "../lib/dom.js" */
/** @import { Journal } from "../model/journal.js" */
import { button, h, refill } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { valueView } from "./value.js";

const RECORDS_LISTED = 50;

/** @param {() => void} close */
export function pane(close) {
  const element = h("aside", { class: "pane", "aria-label": "Details", tabindex: "0", hidden: true });
  return {
    element,
    hide: () => void (element.hidden = true),
    /** It is drawn anew when `key` changes. @param {unknown} key @param {() => { title: Child[], body: Child[] }} build */
    show(key, build) {
      element.hidden = false;
      refill(element, key, () => {
        const { title, body } = build();
        return [
          h("header", "", ...title, button("×", close, { class: "quiet", "aria-label": "Close details" })),
          ...body,
        ];
      });
    },
  };
}

/** Records as they are stored, each drawn once it is opened. @param {Journal} journal @param {number[]} seqs */
export function recordList(journal, seqs) {
  const listed = seqs.slice(-RECORDS_LISTED).map((seq) => {
    const record = journal.record(seq);
    const item = h("details", "record", h("summary", "", h("span", "faint", `#${seq} `), record.kind));
    item.addEventListener("toggle", () => item.append(valueView(record)), { once: true });
    return item;
  });
  const earlier = seqs.length - listed.length;
  return h(
    "div",
    "",
    earlier > 0 && h("p", "faint", `${count(earlier)} earlier ones are in the journal.`),
    ...listed,
  );
}
