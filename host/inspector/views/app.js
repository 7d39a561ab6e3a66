// The sessions, beside the page that the address names.
/** @import { View } from "../types.d.ts" */
import { connection } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { nextFrame, poll } from "../lib/poll.js";
import { route } from "../lib/route.js";
import { catchUp, isReplaced } from "../model/follow.js";
import { Journal } from "../model/journal.js";
import { hostView } from "./host.js";
import { sessionView } from "./session.js";
import { sidebar } from "./sidebar.js";

const HOST_EVERY_MS = 2000;

/** @param {AbortSignal} signal */
export function app(signal) {
  const [side, main, host] = [sidebar(signal), h("main"), new Journal("")];
  const offline = h(
    "p",
    { class: "offline", role: "alert", hidden: true },
    "The host does not answer. Trying again…",
  );
  /** @type {{ session?: string, view: View, leave: AbortController } | undefined} */
  let page;
  const changed = nextFrame(() => page?.view.update());

  function open() {
    const [{ session }, leave] = [route(), new AbortController()];
    page?.leave.abort();
    const tell = { changed, replaced: open, moved: side.refresh };
    const view = session
      ? sessionView(session, host, AbortSignal.any([signal, leave.signal]), tell)
      : hostView(host, changed);
    page = { session, view, leave };
    fill(main, view.element);
    changed();
  }

  function navigated() {
    if (page?.session !== route().session) open();
    side.update();
    page?.view.update();
  }

  addEventListener("hashchange", navigated, { signal });
  connection.addEventListener("lost", () => (offline.hidden = false), { signal });
  connection.addEventListener("found", () => (offline.hidden = true), { signal });
  poll(HOST_EVERY_MS, signal, async () => {
    if (await isReplaced("log", host, signal)) return location.reload();
    await catchUp("log", host, signal);
    changed();
  });
  open();
  side.update();
  return h("div", "app", side.element, main, offline);
}
