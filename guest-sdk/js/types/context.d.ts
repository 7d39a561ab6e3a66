import type { Cell } from "./cells.ts";
import type { Fold } from "./events.ts";
import { type Stored } from "./json.ts";
import { type Next, type NextAll } from "./next.ts";
import { type Continuation, type Effect, type Join, Race, type ResultOf, type Work } from "./outcomes.ts";
/** Running totals that the host keeps for the session. */
export interface Views {
  turn: number;
  /** How the turn before ended: `done`, `aborted` or `stopped`. */
  lastTerminal?: string;
  /** This program's unsealed work. */
  openWork: number;
  cells: number;
  contextTokens: number;
  contextWindow?: number;
  /** Spent by this session, its folds and its child sessions. */
  inputTokens: number;
  outputTokens: number;
}
/** What the host says of a run, parsed and otherwise as it wrote it. */
export interface Facts {
  session: string;
  now_ms: number | bigint;
  seed: string;
  settings: unknown;
  extra: {
    program?: string;
    unscreened?: boolean;
    cost?: {
      usd?: number;
      unpriced_tokens?: number;
    } | null;
  };
}
/** The other side of the sandbox wall. Values cross it as JSON text. */
export interface Host {
  env: Facts;
  views(): Views;
  get(key: string): string | undefined;
  scan(
    prefix: string,
    after: string | undefined,
    limit: number,
  ): {
    key: string;
    value: string;
  }[];
  cells(start: number, limit: number): Cell[];
  blob(digest: string, offset: number, length: number): Uint8Array | undefined;
  push(effect: Effect): void;
}
/** What a session's model calls have cost, with its folds and child sessions. */
export interface Cost {
  usd: number;
  /** The tokens of calls that had no price, which `usd` leaves out. */
  unpricedTokens: number;
}
/** What this run's step is told beside its arguments. It starts empty, as each run has a fresh instance. */
export declare const serving: {
  index?: number;
  remaining?: number;
  fold?: Fold;
};
export interface SpawnOptions<K, J = Join> {
  /** The step that runs at the join, called with its captured values. Without it no join follows. */
  then?: K;
  join?: J;
  /** At most this many items run at once. */
  limit?: number;
  /** Lets the turn end meanwhile. The join opens a new one. */
  background?: boolean;
}
/** One run's view of its session. Effects are applied in order, and only if the function returns. */
export declare class Context<K extends Continuation = Continuation> {
  #private;
  readonly session: string;
  /** This program's name in the config. */
  readonly name: string;
  /** When the event was admitted. `Date.now()` gives the same for the whole run. */
  readonly nowMs: number;
  constructor(host: Host);
  /** What `Math.random()` follows from. For tokens use `crypto`, which does not. */
  get seed(): bigint;
  get views(): Views;
  /** The session's cost so far, once some model call has had a price. */
  get cost(): Cost | undefined;
  /** Whether this is a reducer that is given no tool results or drafts, since its table lacks `screen = true`. */
  get isUnscreened(): boolean;
  /** In a step that takes one result: the place of that work in its batch. */
  get index(): number;
  /** In a step: how many of the batch's items are still open. */
  get remaining(): number;
  /** In a strategy's step: the fold that it serves. */
  get fold(): Fold;
  /** This program's `settings` table from the config. */
  settings<T = Record<string, unknown>>(): T;
  /** The value under `key` in this program's KV, with this run's own writes. */
  get<T = unknown>(key: string): Stored<T> | undefined;
  /** The entries under `prefix` that sort after `after`, in key order, fetched as they are needed. */
  scan<T = unknown>(prefix?: string, after?: string): Generator<[key: string, value: Stored<T>], undefined>;
  /** The transcript as it was stored when the run began, folded cells included. */
  cells(start?: number, end?: number): Generator<Cell, undefined>;
  /** Up to `length` bytes of one of the session's attachments, if it has one with that digest. */
  blob(digest: string, offset: number, length: number): Uint8Array | undefined;
  /** All the bytes of one of the session's attachments. */
  bytes({ digest }: { digest: string }): Uint8Array;
  /** Sets the turn's result. A later call replaces it. */
  reply(value: unknown): void;
  /** Writes to this program's KV. */
  set(key: string, value: unknown): void;
  /** Removes a key from this program's KV. */
  delete(key: string): void;
  /** Starts one piece of work, or several at once. */
  spawn<W extends Work>(work: W | Race<W>, options: SpawnOptions<Next<NoInfer<ResultOf<W>>>, never>): void;
  spawn<W extends Work>(
    work: Iterable<W>,
    options: SpawnOptions<Next<NoInfer<ResultOf<W>>>> & {
      join:
        | "each"
        | {
            first: 1;
          };
    },
  ): void;
  spawn<W extends readonly Work[] | []>(
    work: W,
    options: SpawnOptions<
      NextAll<
        NoInfer<{
          -readonly [I in keyof W]: ResultOf<W[I]>;
        }>
      >,
      "all"
    >,
  ): void;
  spawn<W extends Work>(
    work: Iterable<W>,
    options: SpawnOptions<
      NextAll<NoInfer<ResultOf<W>[]>>,
      | "all"
      | {
          first: number;
        }
    >,
  ): void;
  spawn(work: Work | Race | Iterable<Work>, options?: SpawnOptions<K>): void;
  /** Cancels this program's open batches that lead to this step or label. No join follows. */
  cancel(step: K["label"] | ((...captured: never) => Next<never> | NextAll<never>)): void;
  /** Sends a message to another session, exactly once. Needs `post` in `allow`. */
  post(session: string, topic: string, body: unknown): void;
  /** Sends a signal to this program, and to those that list `name` in their `signals`. */
  emit(name: string, payload?: unknown): void;
  /** Adds a cell to the transcript. Needs `model` or `transcript` in `allow`. */
  append(cell: Cell): void;
  /** Asks for a fold at the next safe boundary. */
  needContext(options?: { keepTurns?: number; focus?: string }): void;
  /** Strategies only: the text that replaces the fold's cells. */
  card(text: string): void;
  /** Reducers only: disposes this run's proposal at `index` as it stands. */
  accept(index: number): void;
  /** Reducers only: applies `effects` as that program's, under its grants. */
  onBehalfOf(program: string, effects: Iterable<Effect>): void;
}
