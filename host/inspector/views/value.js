// Values and long text, of which only as much is drawn as someone asks for.
/** @import { Child } from "../lib/dom.js" */
/** @import { Tone } from "../types.d.ts" */
import { button, fill, h } from "../lib/dom.js";
import { count, counted } from "../lib/format.js";
import { isContainer } from "../lib/json.js";

const TEXT_AT_FIRST = 2000;
const ENTRIES_AT_ONCE = 200;

/** @param {string} text @param {string} [kind] */
export function longText(text, kind = "text", most = TEXT_AT_FIRST) {
  const element = h("span", kind);
  const show = (/** @type {number} */ end) => {
    const left = text.length - end;
    fill(
      element,
      text.slice(0, end),
      left > 0 && button(`${count(left)} more characters`, () => show(end * 10), { class: "more" }),
    );
  };
  show(most);
  return element;
}

/** @param {unknown} value @param {number} [characters] Of each string, at first. */
export function valueView(value, characters = TEXT_AT_FIRST) {
  return h("div", "value", draw(value, { left: ENTRIES_AT_ONCE }, characters));
}

/** @param {unknown} value @param {{ left: number }} budget @param {number} characters @returns {HTMLElement} */
function draw(value, budget, characters) {
  if (typeof value === "string" && value) return longText(value, "string", characters);
  if (!isContainer(value) || Object.keys(value).length === 0)
    return h("span", "literal", JSON.stringify(value));
  const [entries, list] = [Object.entries(value), h("div", "entries")];
  const extend = (/** @type {number} */ from, /** @type {{ left: number }} */ budget) => {
    let at = from;
    for (; at < entries.length && budget.left-- > 0; at++) {
      const [key, item] = entries[at];
      const drawn = draw(item, budget, characters);
      list.append(
        h("div", drawn.className === "entries" ? "entry nested" : "entry", h("span", "key", key), drawn),
      );
    }
    if (at === entries.length) return;
    const rest = () => (more.remove(), extend(at, { left: ENTRIES_AT_ONCE }));
    const more = button(counted(entries.length - at, "more value"), rest, { class: "more" });
    list.append(more);
  };
  extend(0, budget);
  return list;
}

/** @param {string} text @param {Tone | string} tone */
export const badge = (text, tone) => h("span", `badge ${tone}`, text);

/** @param {string} title @param {Child[]} children */
export const section = (title, ...children) =>
  h("section", { "aria-label": title }, h("h3", "", title), ...children);

/** @param {Record<string, Child>} pairs Those with no value are left out. */
export function facts(pairs) {
  const known = Object.entries(pairs).filter(([, value]) => value);
  return h("dl", "facts", ...known.flatMap(([name, value]) => [h("dt", "", name), h("dd", "", value)]));
}

/** @param {string} title @param {string} [hint] */
export const empty = (title, hint) => h("div", "empty", h("strong", "", title), hint);

/** @param {string} digest */
export const digestView = (digest) => h("code", { title: digest }, digest.slice(0, 12));
