// The inspector: it gets the token, and then shows the host.
import { connection, hasToken, signIn } from "./lib/api.js";
import { fill, h } from "./lib/dom.js";
import { takeToken } from "./lib/route.js";
import { app } from "./views/app.js";
import { oneField, toasts } from "./views/dialogs.js";
import { applyTheme, pressKey } from "./views/keys.js";

let showing = new AbortController();

function gate() {
  const form = oneField({ label: "Token", verb: "Open", type: "password", required: true }, async (token) => {
    if (!(await signIn(token.trim()))) throw new Error("The host does not take this token.");
    show();
  });
  const brand = h("h1", "brand", h("img", { src: "inspector/icon.svg", alt: "" }), "flatrun");
  const hint = h(
    "p",
    "faint",
    "Enter ",
    h("code", "", "FLATRUN_TOKEN"),
    ", or the token that ",
    h("code", "", "flatrun serve"),
    " printed.",
  );
  return h("main", "gate", brand, hint, form);
}

function show() {
  showing.abort();
  showing = new AbortController();
  fill(document.body, hasToken() ? app(showing.signal) : gate(), toasts);
  document.querySelector("input[type=password]")?.closest("label")?.focus();
}

/** Whether the address held a token that the host takes. */
async function signInByLink() {
  const token = takeToken();
  return token !== null && signIn(token).catch(() => false);
}

applyTheme();
addEventListener("keydown", pressKey);
addEventListener("hashchange", async () => (await signInByLink()) && show());
connection.addEventListener("unauthorized", show);
await signInByLink();
show();
