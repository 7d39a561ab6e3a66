import type { Attachment, Cell } from "./cells.ts";
import { Abort, type Condition, type Continuation } from "./outcomes.ts";
/** Why a program runs. */
export type Event<M = unknown, K = Continuation> = Message<M> | Joined<K> | Settled<K> | Signal;
/** A message left the inbox. */
export interface Message<M = unknown> {
  type: "message";
  body: M;
  topic: string;
  id: string;
  sender: string;
  attachments: Attachment[];
  delivery: "steer" | "interrupt_immediate" | "queue";
  /** False when it joins a turn that is already running. */
  opensTurn: boolean;
}
/** How a piece of work ended. `index` is its place in its batch, and a failure's `kind` is an open set. */
export type Seal = {
  index: number;
} & (
  | {
      type: "ok";
      result: unknown;
    }
  | {
      type: "failed";
      kind: string;
      message: string;
    }
  | {
      type: "cancelled";
      reason: string;
    }
  | {
      type: "abandoned";
    }
);
/** A batch met its join rule. */
export declare class Joined<K = Continuation> {
  readonly type = "joined";
  /** What `spawn` was given as `then`. */
  readonly after: K;
  /** In item order: every item's, or only one item's for the join `each`. */
  readonly seals: Seal[];
  /** How many of the batch's items are still open. */
  readonly remaining: number;
  constructor(after: K, seals: Seal[], remaining: number);
  /** The result of the only item, or of a race's winner. It aborts if no item is ok. */
  value<T = unknown>(): T;
  /** Every item's result. It aborts at the first that is not ok. */
  values<T = unknown>(): T[];
}
/** A condition was settled. */
export interface Settled<K = Continuation> {
  type: "settled";
  /** What the `Control` was given as `then`. */
  after?: K;
  restart: string;
  payload: unknown;
  condition: Condition;
  meta: unknown;
}
/** This program emitted a signal, or another emitted one that this one hears. */
export interface Signal {
  type: "signal";
  name: string;
  payload: unknown;
  source: string;
}
/** A request for a card to stand in for older cells. */
export interface Fold<K = Continuation> {
  reason: "overflow" | "need" | "user";
  /** What the card replaces. */
  cells: Cell[];
  /** The whole context, as the model sees it now. */
  full: Cell[];
  focus?: string;
  /** The size of `cells`. The card must be smaller. */
  tokens: number;
  /** The size that the card should stay under. */
  targetTokens: number;
  /** The results of the work that the last run spawned. */
  joined?: Joined<K>;
}
/** Why a step has no result. */
export interface Failure {
  /** That of a failed seal, or `cancelled` or `abandoned`. */
  kind: string;
  message: string;
  /** The item's place in its batch. */
  index: number;
  /** All those of the join, with the results of any items that ended ok. */
  seals: Seal[];
}
type NotOk = Exclude<
  Seal,
  {
    type: "ok";
  }
>;
/** The seal's result, or an abort that says how the work ended instead. */
export declare function valueOf<T = unknown>(seal: Seal): T;
export declare function isOk(seal: Seal): seal is Seal & {
  type: "ok";
};
export declare function abortFor(seal: NotOk): Abort;
export declare function failureOf(seal: NotOk, seals: Seal[]): Failure;
export {};
