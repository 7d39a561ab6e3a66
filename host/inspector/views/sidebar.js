// The sessions, with those that wait on a person first. The host picks each group, so none is missed among many.
/** @import { State, Summary } from "../types.d.ts" */
import { get } from "../lib/api.js";
import { button, dress, fill, h, reconcile, refill, visible } from "../lib/dom.js";
import { age, count, why } from "../lib/format.js";
import { poll } from "../lib/poll.js";
import { link, route } from "../lib/route.js";
import { openSession } from "./actions.js";
import { attempt } from "./dialogs.js";
import { showKeys, toggleTheme } from "./keys.js";

const EVERY_MS = 2000;
const PAGE = 200;
/** @type {[title: string, states: State[]][]} */
const GROUPS = [
  ["Needs you", ["blocked", "paused"]],
  ["Active", ["waiting", "running"]],
  ["Idle", ["idle"]],
];

/** @typedef {{ title: string, states: State[], pages: number, more: boolean, sessions: Summary[] }} Group */

/** @param {Group} group @param {string} contains @param {AbortSignal} signal */
async function read({ states, pages }, contains, signal) {
  /** @type {Summary[]} */
  const sessions = [];
  let more = true;
  for (let page = 0; more && page < pages; page++) {
    const query = {
      state: states.join(),
      contains,
      limit: String(PAGE),
      after: sessions.at(-1)?.session ?? "",
    };
    sessions.push(...(await get(`sessions?${new URLSearchParams(query)}`, signal)));
    more = sessions.length === (page + 1) * PAGE;
  }
  // A part of a group stays in the host's order, by id.
  if (!more)
    sessions.sort((a, b) => Number(a.state === "running") - Number(b.state === "running") || b.at - a.at);
  return { sessions, more };
}

/** @param {AbortSignal} signal */
export function sidebar(signal) {
  /** @type {Group[]} */
  const groups = GROUPS.map(([title, states]) => ({ title, states, pages: 1, more: false, sessions: [] }));
  const search = h("input", {
    type: "search",
    placeholder: "Find a session",
    "aria-label": "Find a session",
    "data-key": "/",
  });
  const [list, note] = [h("nav", { class: "sessions", "aria-label": "Sessions" }), h("p", "faint note")];
  const anchors = () => [...list.querySelectorAll("a")];

  const readAll = async () => {
    const contains = search.value.trim();
    const found = await Promise.all(groups.map((group) => read(group, contains, signal)));
    if (contains !== search.value.trim()) return;
    groups.forEach((group, at) => Object.assign(group, found[at]));
    fill(
      note,
      found.every(({ sessions }) => sessions.length === 0) &&
        (contains ? "No session's id has that text." : "No sessions yet."),
    );
    update();
  };
  const refresh = poll(EVERY_MS, signal, readAll, (error) => fill(note, why(error)));

  function update() {
    const { session: current, tab } = route();
    const needed = groups[0].sessions.length;
    document.title = `${needed > 0 ? `(${needed}) ` : ""}${current ? `${visible(current)} · ` : ""}flatrun`;
    const filled = groups.filter((group) => group.sessions.length > 0);
    const boxes = reconcile(
      list,
      filled.map((group) => [group, () => groupBox(group, refresh)]),
    );
    filled.forEach(({ title, sessions, more }, at) => {
      const [heading, rows, pager] = /** @type {HTMLElement[]} */ ([...boxes[at].children]);
      fill(heading, title, h("span", "faint", `${count(sessions.length)}${more ? "+" : ""}`));
      pager.hidden = !more;
      reconcile(
        rows,
        sessions.map(({ session }) => [session, () => h("a", { title: session })]),
      ).forEach((anchor, at) => {
        const { session, state, at: changed, failed } = sessions[at];
        dress(anchor, {
          href: link(session, current && tab),
          "aria-current": session === current && "page",
          tabindex: "-1",
        });
        const aside = failed?.kind ?? (state === "idle" ? age(changed) : state);
        refill(anchor, `${state} ${aside}`, () => [
          h("span", `dot ${failed ? "bad" : state}`),
          h("span", "name", session),
          h("span", "faint", aside),
        ]);
      });
    });
    // The list is one stop for Tab, and the arrow keys move within it.
    (list.querySelector("[aria-current]") ?? anchors()[0])?.setAttribute("tabindex", "0");
  }

  search.addEventListener("input", refresh);
  /** @param {KeyboardEvent} event */
  const onkeydown = (event) => {
    const stops = [search, ...anchors()];
    const at = stops.findIndex((stop) => stop === event.target);
    const by = { ArrowDown: 1, ArrowUp: -1, ...(at > 0 && { j: 1, k: -1 }) }[event.key];
    if (at === 0 && event.key === "Enter") void attempt(() => readAll().then(() => anchors()[0]?.click()));
    if (at < 0 || !by) return;
    event.preventDefault();
    stops[at + by]?.focus();
  };

  const brand = h(
    "a",
    { class: "brand", href: link(), "data-key": "h" },
    h("img", { src: "inspector/icon.svg", alt: "" }),
    "flatrun",
  );
  const quiet = (/** @type {string} */ label, /** @type {() => void} */ act, /** @type {string} */ key) =>
    button(label, act, { class: "quiet", "data-key": key });
  const element = h(
    "div",
    { class: "sidebar", onkeydown },
    h("header", "", brand, quiet("New", openSession, "n")),
    search,
    note,
    list,
    h(
      "footer",
      "",
      h("a", { href: link() }, "Host"),
      quiet("Theme", toggleTheme, "t"),
      quiet("Keys", showKeys, "?"),
    ),
  );
  return { element, update, refresh };
}

/** @param {Group} group @param {() => void} refresh */
function groupBox(group, refresh) {
  const more = button("Show more", () => (group.pages++, refresh()), { class: "pager" });
  return h("section", { "aria-label": group.title }, h("h3"), h("div"), more);
}
