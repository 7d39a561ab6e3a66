// Outcomes, seals and inputs in a few words.
/** @import { Effect, Outcome, Seal, Tone } from "../types.d.ts" */
import { brief, count } from "../lib/format.js";
import { field } from "../lib/json.js";

/** Each name once, with how often it comes. @param {string[]} names */
function tally(names) {
  /** @type {Map<string, number>} */
  const times = new Map();
  for (const name of names) times.set(name, (times.get(name) ?? 0) + 1);
  return Array.from(times, ([name, n]) => (n > 1 ? `${name} ×${count(n)}` : name)).join(", ");
}

/** @param {Effect} effect */
function effectName(effect) {
  return effect.spawn
    ? `spawn ${tally(effect.spawn.work.map((work) => work.executor))}`.trim()
    : Object.keys(effect)[0];
}

/** @param {Outcome | undefined} outcome @returns {{ text: string, result: string, tone: Tone }} */
export function outcomeWords(outcome) {
  if (!outcome) return { text: "spent its fuel", result: "out of fuel", tone: "held" };
  if ("abort" in outcome) return { text: brief(outcome.abort), result: "abort", tone: "bad" };
  if ("fault" in outcome) return { text: brief(outcome.fault), result: "fault", tone: "bad" };
  if ("control" in outcome) return { text: outcome.control.condition, result: "control", tone: "held" };
  return { text: brief(tally(outcome.done.map(effectName))) || "no effects", result: "done", tone: "plain" };
}

/** @param {Seal} seal @returns {{ result: string, tone: Tone }} */
export function sealWords(seal) {
  if (seal === "abandoned") return { result: seal, tone: "bad" };
  if ("failed" in seal) return { result: seal.failed.kind, tone: "bad" };
  return "ok" in seal ? { result: "ok", tone: "good" } : { result: "cancelled", tone: "plain" };
}

const TELLING = ["command", "question", "reason", "url", "path", "body", "text"];

/** The field that says most about an input, or else all of it. @param {unknown} value */
export function gist(value) {
  return brief(TELLING.map((name) => field(value, name)).find((found) => typeof found === "string") ?? value);
}
