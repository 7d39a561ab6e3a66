// The keyboard and the theme. An element claims a key with `data-key`, and no key alone changes a session.
import { button, h } from "../lib/dom.js";
import { dialog } from "./dialogs.js";

const THEME = "flatrun.theme";
const KEYS = {
  "/": "Find a session",
  n: "New session",
  h: "The host",
  "1 … 5": "Switch the view",
  l: "Go to the list",
  "↑ ↓ j k Home End": "Move in a list",
  "← → Enter": "Close or open a row",
  f: "Filter the KV or journal",
  a: "Go to the open question",
  m: "Write a message",
  Esc: "Leave a field, close the details",
  t: "Light or dark",
  "?": "These keys",
};

export function showKeys() {
  const rows = Object.entries(KEYS).flatMap(([keys, does]) => [
    h("dt", "", ...keys.split(" ").map((key) => (key === "…" ? key : h("kbd", "", key)))),
    h("dd", "", does),
  ]);
  const box = dialog(
    "Keys",
    h("dl", "facts keys", ...rows),
    h(
      "footer",
      "",
      button("Close", () => box.close()),
    ),
  );
}

/** @param {KeyboardEvent} event */
export function pressKey(event) {
  const { target, key } = event;
  if (
    event.defaultPrevented ||
    event.ctrlKey ||
    event.metaKey ||
    event.altKey ||
    document.querySelector("dialog")
  )
    return;
  if (target instanceof HTMLElement && target.matches("input, textarea, select"))
    return void (key === "Escape" && target.blur());
  const claims = /** @type {HTMLElement[]} */ ([...document.querySelectorAll("[data-key]")]);
  const claim = claims.find((each) => each.dataset.key === key && !each.closest("[inert], [hidden]"));
  if (!claim) return;
  event.preventDefault();
  if (claim.matches("a, button")) claim.click();
  else claim.focus();
}

export function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem(THEME) ?? "";
}

/** Switches between the system's theme and the other one. */
export function toggleTheme() {
  const [system, other] = matchMedia("(prefers-color-scheme: dark)").matches
    ? ["dark", "light"]
    : ["light", "dark"];
  if ((localStorage.getItem(THEME) ?? system) === system) localStorage.setItem(THEME, other);
  else localStorage.removeItem(THEME);
  applyTheme();
}
