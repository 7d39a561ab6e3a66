// The members that each object of options may have. Any other would be ignored, so it is an error.

import type { Cell } from "./cells.ts";
import { wrong } from "./checks.ts";
import type { Effect, Work } from "./outcomes.ts";
import { natives } from "./wall/natives.ts";

export const TERMS = ["callId", "timeoutMs", "retries", "retry", "queue", "key", "priority"];
/** What stands for options that were left out. It needs no check. */
export const NONE = Object.freeze({});

const WORK = ["executor", "input", ...TERMS, "extra"];
const RETRY = ["attempts", "initialMs", "maxMs", "factor", "statuses", "exits"];
const CELLS = {
  user: ["type", "text", "attachments"],
  assistant: ["type", "text", "calls", "opaque"],
  "tool-result": ["type", "callId", "text", "attachments", "failed"],
  card: ["type", "text"],
  notice: ["type", "text"],
};
const EFFECTS = {
  spawn: ["work", "join", "after", "limit", "background"],
  cancel: ["label"],
  set: ["key", "value"],
  delete: ["key"],
  post: ["session", "topic", "body"],
  emit: ["name", "payload"],
  append: ["cell"],
  "need-context": ["keepTurns", "focus"],
  reply: ["value"],
  card: ["text"],
  accept: ["index"],
  "on-behalf-of": ["program"],
};

/** `owner` is what an error calls the object, or the function that takes it. */
export function checkOptions(owner: string, options: object, known: readonly string[]): void {
  if (options === NONE) return;
  if (typeof options !== "object" || options === null) {
    throw new TypeError(`\`${owner}\` takes its options as an object, with ${inWords(known)}`);
  }
  const key = natives.unknownKey(options, known);
  if (key !== undefined) throw new TypeError(`\`${owner}\` has no \`${key}\`: it takes ${inWords(known)}`);
}

export function checkWork(work: Work): void {
  if (typeof work !== "object" || work === null) throw wrong("work", "{ executor, input }", work);
  checkOptions("Work", work, WORK);
  if (work.retry != null) checkOptions("retry", work.retry, RETRY);
}

export function checkCell(cell: Cell): void {
  if (!Object.hasOwn(CELLS, cell?.type)) throw wrong("cell", "a cell", cell);
  checkOptions(cell.type, cell, CELLS[cell.type]);
}

/** One that a reducer has made or rewritten. */
export function checkEffect(effect: Effect): void {
  if (!Object.hasOwn(EFFECTS, effect?.type)) throw wrong("effect", "an effect", effect);
  checkOptions(effect.type, effect, ["type", ...EFFECTS[effect.type]]);
  if (effect.type === "spawn") effect.work.forEach(checkWork);
  if (effect.type === "append") checkCell(effect.cell);
}

/** One of a plugin's `tools`. */
export function checkTool(name: string, tool: object): void {
  checkOptions(`tools.${name}`, tool, ["description", "parameters", "regeneratable", "call"]);
  const call: unknown = Reflect.get(tool, "call");
  if (typeof call !== "function") throw wrong(`tools.${name}.call`, "a function", call);
}

function inWords(names: readonly string[]): string {
  return names.length > 1 ? `${names.slice(0, -1).join(", ")} and ${names.at(-1)}` : names.join("");
}
