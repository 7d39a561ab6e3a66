// Every cell with the zone that the last fold put it in, beside what a model sees.
/** @import { Live } from "../model/live.js" */
/** @import { Cell, Cutoff, RecordOf, View } from "../types.d.ts" */
import { get, sessionPath } from "../lib/api.js";
import { button, fill, h, refill } from "../lib/dom.js";
import { count, counted, why } from "../lib/format.js";
import { poll } from "../lib/poll.js";
import { cellColumn, cellView } from "./cells.js";
import { badge, empty } from "./value.js";

const ZONES = {
  fold: "The card stands for these cells.",
  squeeze: "Text stays, and each call becomes a line.",
  keep: "A model sees these as they are.",
};

/** @param {Cutoff | undefined} cutoff @param {number} cells @returns {[keyof typeof ZONES, number, number][]} */
function zonesOf(cutoff, cells) {
  const { squeeze, keep } = cutoff ?? { squeeze: 0, keep: 0 };
  return [
    ["fold", 0, squeeze],
    ["squeeze", squeeze, keep],
    ["keep", keep, cells],
  ];
}

/** @param {Live} live @returns {View} */
export function transcriptView(live) {
  const { journal } = live;
  const [stored, seen] = [
    cellColumn("Every cell", live.changed),
    cellColumn("What the model sees", live.changed),
  ];
  const [legend, size] = [h("span", "legend"), h("span", "faint")];
  const half = (
    /** @type {string} */ title,
    /** @type {HTMLElement} */ note,
    /** @type {HTMLElement} */ cells,
  ) => h("div", "stack", h("div", "toolbar", h("h3", "", title), note), cells);
  const columns = h(
    "div",
    "halves",
    half("Every cell", legend, stored.element),
    half("What the model sees", size, seen.element),
  );
  const nothing = empty("No transcript", "No program of this session has appended a cell.");
  const element = h("div", "stack", columns, nothing);
  stored.element.dataset.key = "l";

  const version = () => `${journal.cells.length} ${journal.folds}`;
  let context = { version: "", folds: 0, failure: "", cells: /** @type {Cell[]} */ ([]) };
  const isStale = () =>
    !element.inert && !live.loading && journal.cells.length > 0 && context.version !== version();
  const readContext = async () => {
    if (!isStale()) return;
    const asked = { version: version(), folds: journal.folds };
    context = { ...asked, failure: "", cells: await get(sessionPath(live.id, "transcript"), live.signal) };
    live.changed();
  };
  const hurry = poll(2000, live.signal, readContext, (error) => (context.failure = why(error)));

  /** @param {number} index @returns {[string, () => HTMLElement]} */
  function storedCell(index) {
    const [zone, start] = zonesOf(journal.cutoff, Infinity).find(([, , end]) => index < end) ?? ["keep", 0];
    const pinned = zone === "fold" && journal.cutoff?.pinned.includes(index);
    const build = () => {
      const { cell } = /** @type {RecordOf<"cell-appended">} */ (journal.record(journal.cells[index]));
      const heading = index === start && h("p", "zone-start", h("b", "", zone), ZONES[zone]);
      const view = cellView(cell, pinned && badge("pinned", "good"), h("span", "index", `#${index}`));
      return h("div", { class: `zone ${zone}`, "data-zone": zone }, heading, view);
    };
    return [`${index} ${zone} ${index === start} ${pinned}`, build];
  }

  /** Brings a zone into sight on both sides. @param {keyof typeof ZONES} zone @param {number} start */
  function jump(zone, start) {
    stored.jump(start);
    seen.jump(zone === "keep" ? Math.max(0, context.cells.length - (journal.cells.length - start)) : 0);
  }

  return {
    element,
    update() {
      const total = journal.cells.length;
      [columns.hidden, nothing.hidden] = [total === 0, total > 0 || live.loading];
      if (live.loading) return;
      if (isStale() && !context.failure) hurry();
      refill(legend, version(), () =>
        zonesOf(journal.cutoff, total).map(([zone, start, end]) =>
          button(`${zone} ${count(end - start)}`, () => jump(zone, start), {
            class: `chip ${zone}`,
            title: ZONES[zone],
            disabled: end === start,
          }),
        ),
      );
      const { cells, failure } = context;
      fill(
        size,
        failure || `${counted(cells.length, "cell")} · ${counted(live.status?.context_tokens ?? 0, "token")}`,
      );
      stored.show(total, storedCell);
      // Between folds the context only grows at its end.
      seen.show(cells.length, (index) => [`${index} ${context.folds}`, () => cellView(cells[index])]);
    },
  };
}
