// What waits on a person: approvals, conditions and pauses, the session's own and its children's.
/** @import { Child } from "../lib/dom.js" */
/** @import { Live } from "../model/live.js" */
/** @import { Failed, Question, View } from "../types.d.ts" */
import { post } from "../lib/api.js";
import { button, h, reconcile } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { field, isContainer, typed } from "../lib/json.js";
import { link } from "../lib/route.js";
import { attempt } from "./dialogs.js";
import { longText, valueView } from "./value.js";

const SHOWN = 20;
/** A person answers for all of a command, and this holds the longest. */
const APPROVAL_SHOWN = 128 * 1024;

/** @typedef {(verb: string, body?: () => object) => () => void} Answering */
/** @typedef {{ title: Child[], about: Child[], controls: Child[] }} Card */

/** The conditions that have a card of their own. */
const CARDS = new Map([
  ["need-fuel-pause", pause],
  ["need-fix", fault],
]);

/** @param {Live} live @returns {View} */
export function questionsView(live) {
  const element = h("div", "questions");
  return {
    element,
    update() {
      const { approvals = [], obligations = [], problems = [], failed } = live.status ?? {};
      const open = [...approvals, ...obligations.filter((question) => question.restarts?.length)];
      const more =
        open.length > SHOWN ? [`${counted(open.length - SHOWN, "more question")} will follow these.`] : [];
      // A `need-fix` has a card of its own.
      const failure = failed && failed.kind !== "need-fix" ? [failureWords(failed)] : [];
      const notes = [live.failure || [], failure, problems, more].flat();
      reconcile(element, [
        ...open.slice(0, SHOWN).map((question) => entry(question.id, () => questionView(live, question))),
        ...notes.map((note) => entry(note, () => h("p", "problem", note))),
      ]);
    },
  };
}

/** @param {Failed} failed */
function failureWords({ kind, reason, count }) {
  const what = kind === "rejected" ? "A message was rejected" : "A program failed";
  return `${what}, and has not been retried: ${reason}${count > 1 ? ` (the newest of ${count} failures)` : ""}`;
}

/** @param {string} key @param {() => HTMLElement} build @returns {[string, () => HTMLElement]} */
const entry = (key, build) => [key, build];

/** @param {Live} live @param {Question} question */
function questionView(live, question) {
  /** @type {Answering} */
  const answer = (verb, body) => () => attempt(() => post(live.id, verb, { id: question.id, ...body?.() }));
  const kind = question.condition ? (CARDS.get(question.condition) ?? condition) : approval;
  const { title, about, controls } = kind(question, answer);
  const asker =
    question.session !== live.id &&
    h("span", "faint", "in ", h("a", { href: link(question.session) }, question.session));
  return h(
    "div",
    {
      class: "question",
      role: "group",
      "aria-label": `Question ${question.id}`,
      tabindex: "-1",
      "data-key": "a",
    },
    h("header", "", h("strong", "", ...title), asker),
    h("div", "about", ...about),
    h("footer", "", ...controls),
  );
}

/** @param {string} label */
const input = (label) => h("input", { placeholder: label, "aria-label": label });

/** @param {Question} question @param {Answering} answer @returns {Card} */
function approval({ meta }, answer) {
  const [executor, reason] = [String(field(meta, "executor")), input("Reason to deny (optional)")];
  const [diff, always] = [field(meta, "diff"), field(meta, "always")];
  const grants = Array.isArray(always) ? always.join(", ") : "the same";
  return {
    title: ["Allow ", h("code", "", executor), field(meta, "outside") ? " outside the sandbox?" : "?"],
    about: [valueView(diff ? { path: field(meta, "path"), diff } : field(meta, "input"), APPROVAL_SHOWN)],
    controls: [
      button("Approve", answer("approve"), { class: "primary" }),
      button(
        "Always",
        answer("approve", () => ({ always: true })),
        { title: `Approve ${grants} for the rest of the session` },
      ),
      button(
        "Deny",
        answer("deny", () => ({ reason: reason.value || undefined })),
        { class: "danger" },
      ),
      reason,
    ],
  };
}

/** @param {Question} question @param {Answering} answer @returns {Card} */
function pause({ meta }, answer) {
  const fuel = input("Fuel for this run (optional)");
  const body = () => ({
    fuel: fuel.value.trim() ? typed(fuel.value.replace(/[_,]/g, ""), "The fuel") : undefined,
  });
  return {
    title: ["Paused"],
    about: [longText(String(field(meta, "reason")))],
    controls: [button("Resume", answer("resume", body), { class: "primary" }), fuel],
  };
}

/** @param {Question} question @param {Answering} answer @returns {Card} */
function fault(question, answer) {
  const [program, label, reason] = ["program", "label", "reason"].map((name) => field(question.meta, name));
  const where = typeof label === "string" ? [" on ", h("code", "", label)] : [];
  return {
    ...condition(question, answer),
    title: [h("code", "", "need-fix"), ": ", h("code", "", String(program)), " faulted", ...where],
    about: [
      longText(String(reason)),
      h("p", "faint", "Nothing is lost. It goes on when the program changes."),
    ],
  };
}

/** @param {Question} question @param {Answering} answer @returns {Card} */
function condition({ condition, restarts = [], meta }, answer) {
  const { question, ...rest } = isContainer(meta) ? meta : {};
  const worded = typeof question === "string";
  const [payload, asJson] = [input("Answer"), h("input", { type: "checkbox", checked: "schema" in rest })];
  const settle = (/** @type {string} */ restart) =>
    answer("settle", () => {
      if (restart !== "answer" && !payload.value) return { restart };
      return { restart, payload: asJson.checked ? typed(payload.value, "The answer") : payload.value };
    });
  payload.addEventListener(
    "keydown",
    (event) => event.key === "Enter" && !event.isComposing && settle("answer")(),
  );
  const buttons = restarts.map((restart, at) =>
    button(restart, settle(restart), { class: at === 0 ? "primary restart" : "restart" }),
  );
  return {
    title: [h("code", "", condition)],
    about: worded
      ? [longText(question), Object.keys(rest).length > 0 && valueView(rest)]
      : [meta !== null && valueView(meta)],
    controls: [
      ...buttons,
      ...(restarts.includes("answer") ? [payload, h("label", "check", asJson, "JSON")] : []),
    ],
  };
}
