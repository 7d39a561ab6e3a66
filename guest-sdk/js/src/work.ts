// Work as its builder makes it. It has its values as they were then, whatever becomes of them.

import { parse, stringify, Written } from "./json.ts";
import { NONE } from "./options.ts";
import type { Retry, Work } from "./outcomes.ts";
import { natives } from "./wall/natives.ts";

export type Terms = Pick<Work, "callId" | "timeoutMs" | "retries" | "retry" | "queue" | "key" | "priority">;

/** Plain data whose JSON is this short is copied, which costs less than accessors do. */
const LONGEST_COPIED = 100;

/** The input of any other work. It stays `Written` unless the program reads it, and so may change it. */
const inputs = new WeakMap<Work, { input: unknown }>();

export function work<R>(executor: string, input: unknown, terms: Terms): Work<R> {
  if (typeof input !== "object") return withTerms({ executor, input }, terms);
  const json = natives.writeJson(input);
  if (json !== undefined && json.length <= LONGEST_COPIED) {
    return withTerms({ executor, input: parse(json) }, terms);
  }
  const held: { input: unknown } = { input: new Written(json ?? stringify(input)) };
  const made = {
    executor,
    get input() {
      if (held.input instanceof Written) held.input = parse(held.input.text);
      return held.input;
    },
    set input(value) {
      held.input = value;
    },
  };
  inputs.set(made, held);
  return withTerms(made, terms);
}

export function inputJson(it: Work): string {
  return stringify((inputs.get(it) ?? it).input);
}

function withTerms<R>(made: Work<R>, terms: Terms): Work<R> {
  if (terms === NONE) return made;
  const { callId, timeoutMs, retries, retry, queue, key, priority } = terms;
  if (callId !== undefined) made.callId = callId;
  if (timeoutMs !== undefined) made.timeoutMs = timeoutMs;
  if (retries !== undefined) made.retries = retries;
  if (retry !== undefined) made.retry = retry && copyRetry(retry);
  if (queue !== undefined) made.queue = queue;
  if (key !== undefined) made.key = key;
  if (priority !== undefined) made.priority = priority;
  return made;
}

/** What is not a policy is left for `spawn` to refuse. */
function copyRetry(retry: Retry): Retry {
  if (typeof retry !== "object") return retry;
  const copied = (it: unknown) =>
    typeof it === "object" && it && Symbol.iterator in it ? [...(it as [])] : it;
  return Object.fromEntries(Object.entries(retry).map(([name, value]) => [name, copied(value)]));
}
