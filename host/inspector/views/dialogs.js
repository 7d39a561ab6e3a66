// Dialogs, and the notes that tell how an action went.
/** @import { Child } from "../lib/dom.js" */
import { button, fill, h } from "../lib/dom.js";
import { why } from "../lib/format.js";

const TOAST_MS = { good: 4000, bad: 10_000 };

export const toasts = h("div", { class: "toasts", role: "status" });

/** @param {string} text @param {keyof typeof TOAST_MS} [tone] */
export function toast(text, tone = "good") {
  const note = h("p", `toast ${tone}`, text);
  toasts.append(note);
  setTimeout(() => note.remove(), TOAST_MS[tone]);
}

/** Runs an action, and tells of its failure. @param {() => Promise<unknown>} act */
export async function attempt(act) {
  try {
    await act();
  } catch (error) {
    toast(why(error), "bad");
  }
}

/** @param {string} title @param {Child[]} children */
export function dialog(title, ...children) {
  const element = h(
    "dialog",
    { "aria-label": title, onclose: () => element.remove() },
    h("h2", "", title),
    ...children,
  );
  document.body.append(element);
  element.showModal();
  return element;
}

/**
 * A form of one field. A refusal shows within it, and what was typed stays.
 * @param {{ label: string, verb: string, value?: string, required?: boolean, type?: string }} field
 * @param {(value: string) => Promise<unknown>} submit @param {Child} [otherwise]
 */
export function oneField({ label, verb, value = "", required, type }, submit, otherwise) {
  const input = h("input", { required, type, autocomplete: "off", spellcheck: "false" });
  input.value = value;
  const [failure, go] = [h("p", { class: "failure-note", role: "alert" }), h("button", "primary", verb)];
  const onsubmit = async (/** @type {Event} */ event) => {
    event.preventDefault();
    go.disabled = true;
    await submit(input.value).catch((error) => fill(failure, why(error)));
    go.disabled = false;
  };
  return h("form", { onsubmit }, h("label", "", label, input), failure, h("footer", "", otherwise, go));
}

/**
 * @param {string} title @param {string} about @param {Parameters<typeof oneField>[0]} field
 * @param {(value: string) => Promise<unknown>} submit
 */
export function ask(title, about, field, submit) {
  const form = oneField(
    field,
    (value) => submit(value).then(() => box.close()),
    button("Cancel", () => box.close()),
  );
  const box = dialog(title, h("p", "faint", about), form);
  form.querySelector("input")?.select();
}
