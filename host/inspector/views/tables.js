// The KV and the journal: lists to filter, with the selected row in full beside them.
/** @import { Journal, KvRow } from "../model/journal.js" */
/** @import { RecordOf, View } from "../types.d.ts" */
import { button, fill, h, refill } from "../lib/dom.js";
import { brief, clock, counted, date } from "../lib/format.js";
import { attempt, toast } from "./dialogs.js";
import { pane } from "./pane.js";
import { Rows } from "./rows.js";
import { facts, section, valueView } from "./value.js";

/** @template T @param {Rows<T>} rows @param {string} hint @param {() => void} changed */
function frame(rows, hint, changed) {
  const filter = h("input", {
    type: "search",
    placeholder: hint,
    "aria-label": hint,
    "data-key": "f",
    oninput: changed,
  });
  const [total, details] = [h("span", "faint"), pane(() => rows.deselect())];
  const element = h(
    "div",
    "split",
    h("div", "stack", h("div", "toolbar", filter, total), rows.element),
    details.element,
  );
  return { element, filter, total, details };
}

/** @param {Journal} journal @param {() => void} changed @returns {View} */
export function kvView(journal, changed) {
  const valueOf = (/** @type {KvRow} */ row) =>
    /** @type {RecordOf<"kv-set">} */ (journal.record(row.seq)).value;
  const rows = new Rows({
    label: "Keys",
    changed,
    key: (/** @type {KvRow} */ { program, key }) => `${program}\0${key}`,
    draw: (row, entry) =>
      refill(row, entry.seq, () => [
        h("span", "program faint", entry.program),
        h("code", "kv-key", entry.key),
        h("code", "about", brief(JSON.stringify(valueOf(entry)))),
      ]),
  });
  const { element, filter, total, details } = frame(rows, "Filter by program or key", changed);
  let shown = "";
  return {
    element,
    update() {
      const version = `${journal.kvSeq} ${filter.value}`;
      if (version !== shown) {
        const wanted = filter.value.toLowerCase();
        const names = [...journal.kv.keys()].filter((name) => name.toLowerCase().includes(wanted)).sort();
        rows.show(names.flatMap((name) => journal.kv.get(name) ?? []));
        fill(total, counted(names.length, "key"));
        shown = version;
      }
      const entry = rows.selected && journal.kv.get(`${rows.selected.program}\0${rows.selected.key}`);
      if (!entry) return details.hide();
      details.show(entry.seq, () => ({
        title: [h("h2", "", entry.key)],
        body: [
          facts({ Program: entry.program, Set: date(entry.at), Record: `#${entry.seq}` }),
          section("Value", valueView(valueOf(entry))),
        ],
      }));
    },
  };
}

const HEADER = /^\{"seq":\d+,"at":(\d+),"kind":"([^"]*)",?/;

/** @param {Journal} journal @param {() => void} changed @returns {View} */
export function journalView(journal, changed) {
  const rows = new Rows({
    label: "Records",
    follows: true,
    changed,
    key: (/** @type {number} */ seq) => seq,
    draw: (row, seq) =>
      refill(row, seq, () => {
        const line = journal.lines[seq - 1];
        const [header, at, kind] = HEADER.exec(line) ?? ["", "0", ""];
        const fields = h("code", "about", brief(line.slice(header.length, -1)));
        return [
          h("span", "seq faint", String(seq)),
          h("span", "faint", clock(Number(at))),
          h("span", "kind", kind),
          fields,
        ];
      }),
  });
  const { element, filter, total, details } = frame(rows, "Filter by any text", changed);
  let search = { text: "", searched: 0, found: /** @type {number[]} */ ([]) };
  return {
    element,
    update() {
      if (search.text !== filter.value) search = { text: filter.value, searched: 0, found: [] };
      while (search.searched < journal.seq) {
        if (journal.lines[search.searched++].includes(search.text)) search.found.push(search.searched);
      }
      fill(total, counted(search.found.length, "record"));
      rows.show(search.found);
      const seq = rows.selected;
      if (seq === undefined) return details.hide();
      details.show(seq, () => {
        const record = journal.record(seq);
        const copy = () =>
          attempt(() => navigator.clipboard.writeText(journal.lines[seq - 1]).then(() => toast("Copied.")));
        return {
          title: [h("span", "faint", `#${seq}`), h("h2", "", record.kind)],
          body: [
            facts({ Time: date(record.at) }),
            section("Record", valueView(record)),
            isSecureContext && h("section", "", button("Copy as JSON", copy)),
          ],
        };
      });
    },
  };
}
