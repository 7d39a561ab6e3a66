// What a run asks for, and how it ends.

import type { Cell } from "./cells.ts";
import { copy } from "./json.ts";
import { continuationOf, type Next } from "./next.ts";
import { checkOptions } from "./options.ts";

/** What someone else sends. Only the step that takes it says what type it has, and no run checks that. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any
export type Unchecked = any;

declare const RESULT: unique symbol;

/** A step as it is stored: its label, and an object of the captured values or null for none. */
export interface Continuation {
  label: string;
  captured?: unknown;
}

/** A durable request to one executor. `flatrun-guest/executor` makes those for the host's own. */
export interface Work<R = unknown> {
  /** Only in the type: what the work seals with. */
  readonly [RESULT]?: R;
  executor: string;
  input: unknown;
  /** The tool call that this answers. The host appends the seal as its result. */
  callId?: string;
  timeoutMs?: number | bigint;
  retries?: number;
  retry?: Retry;
  /** The queue of the config in which it waits for its turn. */
  queue?: string;
  /** Whose work it is in that queue, such as a customer's id. The queue's `per_key` bounds count by it. */
  key?: string | number | bigint;
  /** A whole number from -100 to 100. In a queue, work with a higher one starts first. */
  priority?: number;
  /** An object of further options, in the host's own form. In a proposal, `retry` and the queue are here. */
  extra?: unknown;
}

/** What this work seals with. */
export type ResultOf<W> = W extends Work<infer R> ? (typeof RESULT extends keyof W ? R : Unchecked) : never;

/** Work that joins on the first item to end ok. `race` makes one. */
export class Race<W extends Work = Work> {
  readonly racing: W[];

  constructor(racing: W[]) {
    this.racing = racing;
  }
}

/**
 * When the host tries work again. The waits are durable, have jitter, and honour `Retry-After`. What is left
 * out has the host's default.
 */
export interface Retry {
  /** The most attempts to make, the first included. */
  attempts?: number;
  /** The wait before the second attempt. */
  initialMs?: number | bigint;
  /** The waits grow to this, and no further. */
  maxMs?: number | bigint;
  /** Each wait is this many times as long as the one before. */
  factor?: number;
  /** Those of an `http` response that is tried again. */
  statuses?: readonly number[];
  /** The exit codes of a `shell` command that is tried again. */
  exits?: readonly number[];
}

/** Once with every seal; once for each seal; or once this many are ok or no longer can be. */
export type Join = "all" | "each" | { first: number };

/** One change that a run asks for. The context's method of the same name explains each. */
export type Effect =
  | { type: "spawn"; work: Work[]; join: Join; after?: Continuation; limit?: number; background: boolean }
  | { type: "cancel"; label: string }
  | { type: "set"; key: string; value: unknown }
  | { type: "delete"; key: string }
  | { type: "post"; session: string; topic: string; body: unknown }
  | { type: "emit"; name: string; payload: unknown }
  | { type: "append"; cell: Cell }
  | { type: "need-context"; keepTurns?: number; focus?: string }
  | { type: "reply"; value: unknown }
  | { type: "card"; text: string }
  | { type: "accept"; index: number }
  | { type: "on-behalf-of"; program: string };

export const CONDITIONS = [
  "need-compact",
  "need-credential",
  "need-attach",
  "need-elicit",
  "need-interrupt-settle",
] as const;

/** What a program can stop for. */
export type Condition = (typeof CONDITIONS)[number];

/** How a question or a condition was settled. A question's `restart` is `confirm`, `reject` or `answer`. */
export interface Answer<T = unknown> {
  restart: "confirm" | "reject" | "answer" | "resolved" | "attached" | "drained" | "abort";
  payload: T;
}

/** How a run ended. */
export type Outcome =
  | { type: "done"; effects: Effect[] }
  | { type: "control"; condition: Condition; meta: unknown; after?: Continuation }
  | { type: "abort"; reason: string };

/** One mapper's outcome, put to the reducer. */
export interface Proposal {
  program: string;
  outcome: Outcome;
  /** None are proposed unless the outcome is done. */
  effects: Effect[];
}

/**
 * Throw it to give up with exactly this reason, which cancels the program's foreground work. Any other
 * error is a fault, which cancels nothing.
 */
export class Abort extends Error {}

/** Throw it to end the run with a condition, in place of its effects. */
export class Control extends Error {
  readonly condition: Condition;
  readonly meta: unknown;
  readonly after: Continuation | undefined;

  /** `meta` is shown to whoever settles it, and the step in `then` takes the `Answer`. */
  constructor(
    condition: Condition,
    meta: unknown = {},
    options: { then?: Next<Answer<Unchecked>> | Continuation } = {},
  ) {
    super(`raised ${condition}`);
    if (!CONDITIONS.includes(condition)) {
      throw new TypeError(`\`condition\` must be one of ${CONDITIONS.join(", ")}, not ${condition}`);
    }
    checkOptions("Control", options, ["then"]);
    this.condition = condition;
    this.meta = copy(meta);
    const after = continuationOf(options.then);
    this.after = after?.captured ? { ...after, captured: copy(after.captured) } : after;
  }
}
