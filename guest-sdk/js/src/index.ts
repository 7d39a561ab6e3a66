// Write flatrun mappers, reducers and compact strategies in JavaScript or TypeScript.
//
// A program is a function, exported from src/main as `mapper`, `reducer` or `strategy`. It is told of one
// event, asks for effects on a context, and returns.

import type { Context } from "./context.ts";
import type { Event, Fold } from "./events.ts";
import type { Continuation, Proposal } from "./outcomes.ts";

export { plainText, tokens } from "./cells.ts";
export type { Attachment, Cell, ToolCall } from "./cells.ts";
export type { Context, Views } from "./context.ts";
export { valueOf } from "./events.ts";
export type { Event, Fold, Joined, Message, Seal, Settled, Signal } from "./events.ts";
export { Abort, Control } from "./outcomes.ts";
export type { Condition, Continuation, Effect, Join, Outcome, Proposal, Retry, Work } from "./outcomes.ts";

/** `M` is the type of message bodies, and `K` the union of continuations. Neither is checked in a run. */
export type Mapper<M = unknown, K extends Continuation = Continuation> = (
  cx: Context<K>,
  event: Event<M, K>,
) => undefined;

/** Its event may be any mapper's. Its own joins and settlements come with no proposals. */
export type Reducer = (cx: Context, event: Event, proposals: Proposal[]) => undefined;

/** It answers with `cx.card`, or spawns model work and is run again with `fold.joined`. */
export type Strategy<K extends Continuation = Continuation> = (cx: Context<K>, fold: Fold<K>) => undefined;
