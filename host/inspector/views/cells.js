// Cells of the transcript, and a column that shows a long run of them a page at a time.
/** @import { Child } from "../lib/dom.js" */
/** @import { Cell, Content } from "../types.d.ts" */
import { button, followEnd, h, reconcile } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { digestView, longText, valueView } from "./value.js";

const PAGE = 100;
const RESULT_AT_FIRST = 240;

/** @param {Content} content @param {number} [most] @returns {Child[]} */
function contentView({ text, attachments = [] }, most) {
  const attached = attachments.map((each) =>
    h("p", "caption", `Attachment ${each.media_type}`, digestView(each.digest)),
  );
  return [text && longText(text, "text", most), ...attached];
}

/** @param {Cell} cell @param {Child[]} notes What to say beside its role. */
export function cellView(cell, ...notes) {
  const view = (/** @type {string} */ role, /** @type {Child[]} */ body, about = "") =>
    h(
      "article",
      `cell ${role}`,
      h("header", "", h("b", "", role), about && h("code", "", about), ...notes),
      ...body,
    );
  if ("user" in cell) return view("user", contentView(cell.user));
  if ("card" in cell) return view("card", [longText(cell.card)]);
  if ("notice" in cell) return view("notice", [longText(cell.notice)]);
  if ("assistant" in cell) {
    const calls = (cell.assistant.calls ?? []).map((call) =>
      h("div", "call", h("code", "", call.name), valueView(call.arguments)),
    );
    return view("assistant", [...contentView(cell.assistant), ...calls]);
  }
  const { failed, call_id, content } = cell["tool-result"];
  return view(failed ? "failure" : "result", contentView(content, RESULT_AT_FIRST), call_id);
}

/** @param {string} label @param {() => void} changed */
export function cellColumn(label, changed) {
  const element = h("div", { class: "cells", role: "region", "aria-label": label, tabindex: "0" });
  /** The first cell shown. With none, the column shows its newest. @type {number | undefined} */
  let from;
  /** The cell to bring into sight at the next draw. @type {number | undefined} */
  let target;

  /** @param {number} index */
  function jump(index) {
    [from, target] = [Math.max(0, index - PAGE / 2), index];
    changed();
  }

  /** @param {number} total @param {(index: number) => [key: unknown, build: () => HTMLElement]} entry */
  function show(total, entry) {
    if (from !== undefined && from + PAGE >= total) from = undefined;
    const first = from ?? Math.max(0, total - PAGE);
    const end = Math.min(total, first + PAGE);
    const entries = Array.from({ length: end - first }, (_, at) => entry(first + at));
    const pager = (/** @type {string} */ text, /** @type {number} */ index) =>
      /** @type {ReturnType<typeof entry>} */ ([
        text,
        () => button(text, () => jump(index), { class: "pager" }),
      ]);
    if (first > 0) entries.unshift(pager(counted(first, "earlier cell"), first - 1));
    if (end < total) entries.push(pager(counted(total - end, "later cell"), end));
    followEnd(element, () => reconcile(element, entries));
    if (target !== undefined) element.children[target - first + Number(first > 0)]?.scrollIntoView();
    target = undefined;
  }

  return { element, show, jump };
}
