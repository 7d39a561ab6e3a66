import type { Context } from "./context.ts";
import type { Event, Fold } from "./events.ts";
import type { Stored } from "./json.ts";
import type { Continuation, Proposal } from "./outcomes.ts";
export { plainText, tokens } from "./cells.ts";
export type { Attachment, Cell, ToolCall } from "./cells.ts";
export type { Context, Cost, Views } from "./context.ts";
export { valueOf } from "./events.ts";
export type { Event, Failure, Fold, Joined, Message, Seal, Settled, Signal } from "./events.ts";
export { onMessage, onSignal } from "./handlers.ts";
export type { Stored } from "./json.ts";
export type { Next, NextAll } from "./next.ts";
export { Abort, Control } from "./outcomes.ts";
export type {
  Answer,
  Condition,
  Continuation,
  Effect,
  Join,
  Outcome,
  Proposal,
  Race,
  Retry,
  Work,
} from "./outcomes.ts";
export { step } from "./steps.ts";
export type { Step } from "./steps.ts";
/**
 * Export one as `mapper` for what no handler or step takes. `M` is the type of message bodies, and `K` the
 * union of continuations. Neither is checked in a run.
 */
export type Mapper<M = unknown, K extends Continuation = Continuation> = (
  cx: Context<K>,
  event: Event<Stored<M>, Stored<K>>,
) => undefined;
/** Its event may be any mapper's. Its own joins and settlements come with no proposals. */
export type Reducer = (cx: Context, event: Event, proposals: Proposal[]) => undefined;
/** It answers with `cx.card`, or spawns model work for a step that does. */
export type Strategy<K extends Continuation = Continuation> = (
  cx: Context<K>,
  fold: Fold<Stored<K>>,
) => undefined;
