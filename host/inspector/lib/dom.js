// The only ways in which the page makes elements. A string always becomes text, never markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | boolean | undefined | ((event: any) => void)>} Attributes */

const UNSEEN = /(?![\n\t])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

/** Spells out controls, as the terminal does, so that no text hides or reorders a line. @param {string} text */
export function visible(text) {
  return text.replaceAll("\r\n", "\n").replace(UNSEEN, (each) => `\\u{${each.charCodeAt(0).toString(16)}}`);
}

/** @template {Element} E @param {E} element @param {Child[]} children */
export function fill(element, ...children) {
  const shown = children.flatMap((child) => (typeof child === "string" ? visible(child) : child || []));
  element.replaceChildren(...shown);
  return element;
}

/** @template {Element} E @param {E} element @param {string | Attributes} attributes A string is the class. */
export function dress(element, attributes) {
  const entries = Object.entries(
    typeof attributes === "string" ? { class: attributes || false } : attributes,
  );
  for (const [name, value] of entries) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (value === undefined || value === false) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : visible(value));
  }
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag @param {string | Attributes} [attributes] @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  return fill(dress(document.createElement(tag), attributes), ...children);
}

/** @param {string} tag @param {Attributes} attributes @param {Child[]} children */
export function svg(tag, attributes, ...children) {
  return fill(dress(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes), ...children);
}

/** @param {string} label @param {() => void} act @param {Attributes} [attributes] */
export function button(label, act, attributes = {}) {
  // A double click must not also answer whatever takes the button's place.
  const onclick = (/** @type {MouseEvent} */ event) => void (event.detail > 1 || act());
  return h("button", { type: "button", ...attributes, onclick }, label);
}

/** @type {WeakMap<Element, Map<unknown, HTMLElement>>} */
const built = new WeakMap();

/**
 * Gives `parent` one child for each key, and builds only the new ones, so that focus, selections and typed
 * text outlive a redraw.
 * @param {Element} parent @param {[key: unknown, build: () => HTMLElement][]} entries
 */
export function reconcile(parent, entries) {
  const [before, focused] = [built.get(parent), document.activeElement];
  const after = new Map(entries.map(([key, build]) => [key, before?.get(key) ?? build()]));
  before?.forEach((element, key) => after.has(key) || element.remove());
  let next = parent.firstChild;
  for (const element of after.values()) {
    if (element === next) next = next.nextSibling;
    else parent.insertBefore(element, next);
  }
  built.set(parent, after);
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus();
  return [...after.values()];
}

/** Fills `parent` anew only when `key` has changed. @param {Element} parent @param {unknown} key @param {() => Child[]} build */
export function refill(parent, key, build) {
  reconcile(parent, [[key, () => h("div", "contents", ...build())]]);
}

/** Runs `change`, and keeps a scroller that was at its end there. @param {Element} scroller @param {() => void} change */
export function followEnd(scroller, change) {
  const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 8;
  change();
  if (atEnd) scroller.scrollTop = scroller.scrollHeight;
}
