// What a run can read, and the effects that it asks for.

import type { Cell } from "./cells.ts";
import { wrong } from "./checks.ts";
import type { Fold } from "./events.ts";
import { copy, parse, type Stored, stringify, Written } from "./json.ts";
import { continuationOf, type Next, type NextAll, stepOf } from "./next.ts";
import { checkCell, checkEffect, checkOptions, checkWork, NONE } from "./options.ts";
import { type Continuation, type Effect, type Join, Race, type ResultOf, type Work } from "./outcomes.ts";
import { spawned } from "./returns.ts";
import { utf8 } from "./utf8.ts";

const ENTRIES_PER_PAGE = 128;
const CELLS_PER_PAGE = 32;
const LONGEST_READ = 2 ** 32 - 1;
/** The name that the host gives every reducer. */
const REDUCER = "reducer";
const SPAWN_OPTIONS = ["then", "join", "limit", "background"];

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
  extra: { program?: string; unscreened?: boolean; cost?: { usd?: number; unpriced_tokens?: number } | null };
}

/** The other side of the sandbox wall. Values cross it as JSON text. */
export interface Host {
  env: Facts;
  views(): Views;
  get(key: string): string | undefined;
  scan(prefix: string, after: string | undefined, limit: number): { key: string; value: string }[];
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
export const serving: { index?: number; remaining?: number; fold?: Fold } = {};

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
export class Context<K extends Continuation = Continuation> {
  readonly session: string;
  /** This program's name in the config. */
  readonly name: string;
  /** When the event was admitted. `Date.now()` gives the same for the whole run. */
  readonly nowMs: number;
  readonly #host: Host;
  #views: Views | undefined;
  /** A key that was deleted maps to `undefined`. */
  #writes: Map<string, string | undefined> | undefined;
  #onBehalf = false;

  constructor(host: Host) {
    const { env } = host;
    this.session = env.session;
    this.name = env.extra.program ?? "";
    this.nowMs = Number(env.now_ms);
    this.#host = host;
  }

  /** What `Math.random()` follows from. For tokens use `crypto`, which does not. */
  get seed(): bigint {
    return BigInt(this.#host.env.seed);
  }

  get views(): Views {
    return (this.#views ??= this.#host.views());
  }

  /** The session's cost so far, once some model call has had a price. */
  get cost(): Cost | undefined {
    const { cost } = this.#host.env.extra;
    return cost ? { usd: cost.usd ?? 0, unpricedTokens: cost.unpriced_tokens ?? 0 } : undefined;
  }

  /** Whether this is a reducer that is given no tool results or drafts, since its table lacks `screen = true`. */
  get isUnscreened(): boolean {
    return this.#host.env.extra.unscreened ?? false;
  }

  /** In a step that takes one result: the place of that work in its batch. */
  get index(): number {
    return present(serving.index, "`cx.index` is only for a step that takes one result of work");
  }

  /** In a step: how many of the batch's items are still open. */
  get remaining(): number {
    return present(serving.remaining, "`cx.remaining` is only for a step that follows work");
  }

  /** In a strategy's step: the fold that it serves. */
  get fold(): Fold {
    return present(serving.fold, "`cx.fold` is only for a strategy");
  }

  /** This program's `settings` table from the config. */
  settings<T = Record<string, unknown>>(): T {
    return copy(this.#host.env.settings) as T;
  }

  /** The value under `key` in this program's KV, with this run's own writes. */
  get<T = unknown>(key: string): Stored<T> | undefined {
    const text = this.#writes?.has(key) ? this.#writes.get(key) : this.#host.get(key);
    return text === undefined ? undefined : (parse(text) as Stored<T>);
  }

  /** The entries under `prefix` that sort after `after`, in key order, fetched as they are needed. */
  *scan<T = unknown>(prefix = "", after?: string): Generator<[key: string, value: Stored<T>], undefined> {
    const writes = new Map(this.#writes);
    const written = [...writes]
      .filter(([key]) => key.startsWith(prefix) && (after === undefined || compare(key, after) > 0))
      .flatMap(([key, value]) => (value === undefined ? [] : [{ key, value }]))
      .sort((a, b) => compare(b.key, a.key));
    for (const stored of this.#stored(prefix, after)) {
      for (let next; (next = written.at(-1)) && compare(next.key, stored.key) < 0; written.pop()) {
        yield [next.key, parse(next.value) as Stored<T>];
      }
      if (!writes.has(stored.key)) yield [stored.key, parse(stored.value) as Stored<T>];
    }
    for (const { key, value } of written.reverse()) yield [key, parse(value) as Stored<T>];
  }

  /** The transcript as it was stored when the run began, folded cells included. */
  *cells(start = 0, end = this.views.cells): Generator<Cell, undefined> {
    while (start < end) {
      const page = this.#host.cells(start, Math.min(end - start, CELLS_PER_PAGE));
      if (page.length === 0) return;
      start += page.length;
      for (const cell of page) yield cell;
    }
  }

  /** Up to `length` bytes of one of the session's attachments, if it has one with that digest. */
  blob(digest: string, offset: number, length: number): Uint8Array | undefined {
    return this.#host.blob(digest, offset, length);
  }

  /** All the bytes of one of the session's attachments. */
  bytes({ digest }: { digest: string }): Uint8Array {
    const found = this.blob(digest, 0, LONGEST_READ);
    if (!found) throw new RangeError(`this session has no attachment with the digest \`${digest}\``);
    return found;
  }

  /** Sets the turn's result. A later call replaces it. */
  reply(value: unknown): void {
    this.#push({ type: "reply", value });
  }

  /** Writes to this program's KV. */
  set(key: string, value: unknown): void {
    const text = stringify(value);
    this.#push({ type: "set", key, value: new Written(text) });
    (this.#writes ??= new Map()).set(key, text);
  }

  /** Removes a key from this program's KV. */
  delete(key: string): void {
    this.#push({ type: "delete", key });
    (this.#writes ??= new Map()).set(key, undefined);
  }

  /** Starts one piece of work, or several at once. */
  spawn<W extends Work>(work: W | Race<W>, options: SpawnOptions<Next<NoInfer<ResultOf<W>>>, never>): void;
  spawn<W extends Work>(
    work: Iterable<W>,
    options: SpawnOptions<Next<NoInfer<ResultOf<W>>>> & { join: "each" | { first: 1 } },
  ): void;
  spawn<W extends readonly Work[] | []>(
    work: W,
    options: SpawnOptions<NextAll<NoInfer<{ -readonly [I in keyof W]: ResultOf<W[I]> }>>, "all">,
  ): void;
  spawn<W extends Work>(
    work: Iterable<W>,
    // eslint-disable-next-line @typescript-eslint/unified-signatures -- Apart, each gives a shorter error.
    options: SpawnOptions<NextAll<NoInfer<ResultOf<W>[]>>, "all" | { first: number }>,
  ): void;
  spawn(work: Work | Race | Iterable<Work>, options?: SpawnOptions<K>): void;
  spawn(work: Work | Race | Iterable<Work>, options: SpawnOptions<object> = NONE): void {
    checkOptions("spawn", options, SPAWN_OPTIONS);
    if (typeof work !== "object" || work === null) throw wrong("work", "work, or a list of it", work);
    const isRace = work instanceof Race;
    if (isRace && options.join) throw new TypeError("a race takes no `join`");
    const { then, join = isRace ? { first: 1 } : "all", limit, background = false } = options;
    if (typeof join === "object") checkOptions("join", join, ["first"]);
    else if (join !== "all" && join !== "each") throw wrong("join", '"all", "each" or { first: n }', join);
    const isList = Symbol.iterator in work;
    const items = isList ? [...work] : isRace ? work.racing : [work];
    items.forEach(checkWork);
    const after = continuationOf(then, isList ? join : undefined);
    spawned.push(items, then);
    this.#push({ type: "spawn", work: items, join, after, limit, background });
  }

  /** Cancels this program's open batches that lead to this step or label. No join follows. */
  cancel(step: K["label"] | ((...captured: never) => Next<never> | NextAll<never>)): void {
    const label = typeof step === "string" ? step : stepOf.get(step)?.label;
    if (label === undefined) throw wrong("step", "a step or a label", step);
    this.#push({ type: "cancel", label });
  }

  /** Sends a message to another session, exactly once. Needs `post` in `allow`. */
  post(session: string, topic: string, body: unknown): void {
    this.#push({ type: "post", session, topic, body });
  }

  /** Sends a signal to this program, and to those that list `name` in their `signals`. */
  emit(name: string, payload?: unknown): void {
    this.#push({ type: "emit", name, payload });
  }

  /** Adds a cell to the transcript. Needs `model` or `transcript` in `allow`. */
  append(cell: Cell): void {
    checkCell(cell);
    this.#push({ type: "append", cell });
  }

  /** Asks for a fold at the next safe boundary. */
  needContext(options: { keepTurns?: number; focus?: string } = {}): void {
    checkOptions("needContext", options, ["keepTurns", "focus"]);
    this.#push({ type: "need-context", keepTurns: options.keepTurns, focus: options.focus });
  }

  /** Strategies only: the text that replaces the fold's cells. */
  card(text: string): void {
    this.#push({ type: "card", text });
  }

  /** Reducers only: disposes this run's proposal at `index` as it stands. */
  accept(index: number): void {
    this.#host.push({ type: "accept", index });
  }

  /** Reducers only: applies `effects` as that program's, under its grants. */
  onBehalfOf(program: string, effects: Iterable<Effect>): void {
    const changes: Effect[] = [{ type: "on-behalf-of", program }, ...effects];
    changes.forEach(checkEffect);
    this.#onBehalf = true;
    for (const change of changes) this.#host.push(change);
  }

  #push(effect: Effect): void {
    if (this.#onBehalf) this.#host.push({ type: "on-behalf-of", program: REDUCER });
    this.#onBehalf = false;
    this.#host.push(effect);
  }

  *#stored(prefix: string, after: string | undefined) {
    for (let page; (page = this.#host.scan(prefix, after, ENTRIES_PER_PAGE)).length > 0;) {
      after = page.at(-1)?.key;
      yield* page;
    }
  }
}

function present<T>(value: T | undefined, otherwise: string): T {
  if (value === undefined) throw new TypeError(otherwise);
  return value;
}

/** The store orders keys by their UTF-8, and `<` by their UTF-16. */
function compare(a: string, b: string): number {
  const [left, right] = [utf8(a), utf8(b)];
  return left < right ? -1 : Number(left > right);
}
