// A list of any length, of which only the rows in sight are elements. The arrow keys move its selection.
import { dress, h, reconcile } from "../lib/dom.js";

/** As in rows.css. */
const HEIGHT = 26;
const OVERSCAN = 8;
let rowsMade = 0;

/**
 * @template T
 * @typedef {object} Options
 * @property {string} label
 * @property {(item: T) => unknown} key
 * @property {(row: HTMLElement, item: T) => void} draw
 * @property {() => void} changed The selection has moved.
 * @property {(item: T, open?: boolean) => void} [toggle] Makes it a tree.
 * @property {boolean} [follows] Whether it stays at its end as it grows.
 */

/** @template T */
export class Rows {
  /** @type {T[]} */
  items = [];
  /** @type {T | undefined} */
  selected;
  #options;
  #following;
  #sheet = h("div", { class: "sheet", role: "none" });
  /** Where the list last put itself, to tell that from a person's scrolling. */
  #placed = 0;

  /** @param {Options<T>} options */
  constructor(options) {
    this.#options = options;
    this.#following = options.follows;
    const role = options.toggle ? "tree" : "listbox";
    this.element = h(
      "div",
      { class: "rows", role, tabindex: "0", "aria-label": options.label, "data-key": "l" },
      this.#sheet,
    );
    this.element.addEventListener("scroll", () => this.#scrolled());
    this.element.addEventListener("keydown", (event) => this.#press(event));
    this.#sheet.addEventListener("click", (event) => this.#click(event));
    new ResizeObserver(() => this.show(this.items)).observe(this.element);
  }

  /** @param {T[]} items */
  show(items) {
    const { element } = this;
    this.#noticeScroll();
    this.items = items;
    this.#sheet.style.height = `${items.length * HEIGHT}px`;
    if (this.#following) element.scrollTop = element.scrollHeight;
    this.#placed = element.scrollTop;
    this.#draw();
  }

  /** @param {number} index */
  select(index) {
    const { element, items } = this;
    const at = Math.max(0, Math.min(items.length - 1, index));
    this.selected = items[at];
    const lowest = (at + 1) * HEIGHT - element.clientHeight;
    element.scrollTop = Math.min(at * HEIGHT, Math.max(element.scrollTop, lowest));
    this.#placed = element.scrollTop;
    this.#following = this.#options.follows && at === items.length - 1;
    this.#draw();
    this.#options.changed();
  }

  deselect() {
    this.selected = undefined;
    this.#draw();
    this.#options.changed();
  }

  #noticeScroll() {
    const { scrollTop, scrollHeight, clientHeight } = this.element;
    if (scrollTop === this.#placed) return;
    this.#placed = scrollTop;
    this.#following = this.#options.follows && scrollHeight - scrollTop - clientHeight < HEIGHT;
  }

  #scrolled() {
    this.#noticeScroll();
    this.#draw();
  }

  /** @param {T} item */
  #isSelected(item) {
    return this.selected !== undefined && this.#options.key(item) === this.#options.key(this.selected);
  }

  #draw() {
    const { key, draw, toggle } = this.#options;
    const first = Math.max(0, Math.floor(this.element.scrollTop / HEIGHT) - OVERSCAN);
    const items = this.items.slice(
      first,
      first + Math.ceil(this.element.clientHeight / HEIGHT) + 2 * OVERSCAN,
    );
    const build = () =>
      h("div", { class: "row", role: toggle ? "treeitem" : "option", id: `row-${rowsMade++}` });
    const rows = reconcile(
      this.#sheet,
      items.map((item) => [key(item), build]),
    );
    rows.forEach((row, at) => {
      row.style.top = `${(first + at) * HEIGHT}px`;
      row.ariaSelected = String(this.#isSelected(items[at]));
      draw(row, items[at]);
    });
    dress(this.element, { "aria-activedescendant": rows.find((row) => row.ariaSelected === "true")?.id });
  }

  /** @param {MouseEvent} event */
  #click(event) {
    const at = Math.floor((event.clientY - this.#sheet.getBoundingClientRect().top) / HEIGHT);
    const twisty = this.#sheet.querySelector(".row:hover .twisty")?.getBoundingClientRect();
    this.select(at);
    const onTwisty = twisty && Math.abs(event.clientX - twisty.left - twisty.width / 2) < twisty.width;
    if (onTwisty || event.detail === 2) this.#options.toggle?.(this.items[at]);
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || this.items.length === 0) return;
    const page = Math.floor(this.element.clientHeight / HEIGHT);
    const at = this.items.findIndex((item) => this.#isSelected(item));
    const inSight = Math.floor(this.element.scrollTop / HEIGHT);
    const move = (/** @type {number} */ by) => () =>
      this.select(at < 0 ? inSight + (by < 0 ? page - 1 : 0) : at + by);
    const toggle = (/** @type {boolean | undefined} */ open) => () =>
      at >= 0 && this.#options.toggle?.(this.items[at], open);
    /** @type {Record<string, (() => unknown) | undefined>} */
    const keys = {
      ArrowDown: move(1),
      j: move(1),
      ArrowUp: move(-1),
      k: move(-1),
      PageDown: move(page),
      PageUp: move(-page),
      Home: () => this.select(0),
      End: () => this.select(Infinity),
      ArrowRight: toggle(true),
      ArrowLeft: toggle(false),
      Enter: toggle(undefined),
      Escape: () => this.deselect(),
    };
    const act = keys[event.key];
    if (!act) return;
    event.preventDefault();
    act();
  }
}
