// Tabs, each made when it is first shown.
/** @import { View } from "../types.d.ts" */
import { dress, h } from "../lib/dom.js";
import { link, route } from "../lib/route.js";

/** @param {string | undefined} session @param {Record<string, () => View>} makers By title. @returns {View} */
export function tabs(session, makers) {
  const all = Object.entries(makers).map(([title, make], at) => {
    const name = title.toLowerCase();
    const anchor = h("a", { href: link(session, name), "data-key": String(at + 1) }, title);
    return { name, make, anchor, view: /** @type {View | undefined} */ (undefined) };
  });
  const body = h("div", "tab-body");
  return {
    element: h(
      "div",
      "stack",
      h("nav", { class: "tabs", "aria-label": "Views" }, ...all.map((tab) => tab.anchor)),
      body,
    ),
    update() {
      const current = all.find((tab) => tab.name === route().tab) ?? all[0];
      current.view ??= current.make();
      if (!current.view.element.parentNode) body.append(current.view.element);
      for (const tab of all) {
        dress(tab.anchor, { "aria-current": tab === current && "page" });
        // Unlike a hidden element, an inert one keeps its size and so its place in a list.
        if (tab.view) tab.view.element.inert = tab !== current;
      }
      current.view.update();
    },
  };
}
