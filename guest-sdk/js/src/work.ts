// Work as its builder makes it. It has its values as they were then, whatever becomes of them.

import { parse, stringify, Written } from "./json.ts";
import type { Retry, Work } from "./outcomes.ts";

export type Terms = Pick<Work, "callId" | "timeoutMs" | "retries" | "retry">;

/** Each work's input. It stays `Written` unless the program reads it, and so may change it. */
const inputs = new WeakMap<Work, { input: unknown }>();

export function work<R>(executor: string, input: unknown, terms: Terms): Work<R> {
  const { callId, timeoutMs, retries } = terms;
  const retry = terms.retry && copyRetry(terms.retry);
  if (typeof input !== "object") return { executor, input, callId, timeoutMs, retries, retry };
  const held: { input: unknown } = { input: new Written(stringify(input)) };
  const made = {
    executor,
    get input() {
      if (held.input instanceof Written) held.input = parse(held.input.text);
      return held.input;
    },
    set input(value) {
      held.input = value;
    },
    callId,
    timeoutMs,
    retries,
    retry,
  };
  inputs.set(made, held);
  return made;
}

export function inputJson(it: Work): string {
  return stringify((inputs.get(it) ?? it).input);
}

/** What is not a policy is left for `spawn` to refuse. */
function copyRetry(retry: Retry): Retry {
  if (typeof retry !== "object") return retry;
  const copied = (it: unknown) =>
    typeof it === "object" && it && Symbol.iterator in it ? [...(it as [])] : it;
  return Object.fromEntries(Object.entries(retry).map(([name, value]) => [name, copied(value)]));
}
