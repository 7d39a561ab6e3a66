// What a run can read, and the effects that it asks for.

import type { Cell } from "./cells.ts";
import { parse, stringify } from "./json.ts";
import type { Continuation, Effect, Join, Work } from "./outcomes.ts";
import { utf8 } from "./utf8.ts";

const ENTRIES_PER_PAGE = 128;
const CELLS_PER_PAGE = 32;
const LONGEST_READ = 2 ** 32 - 1;
/** The name that the host gives every reducer. */
const REDUCER = "reducer";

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

/** The other side of the sandbox wall. Values cross it as JSON text. */
export interface Host {
  env: {
    session: string;
    name: string;
    nowMs: number;
    seed: bigint;
    views: Views;
    settings: string;
    /** The host's further facts, parsed and otherwise as it wrote them. */
    extra: { program?: string; cost?: { usd?: number; unpriced_tokens?: number } | null };
  };
  get(key: string): string | undefined;
  scan(prefix: string, after: string | undefined, limit: number): { key: string; value: string }[];
  cells(start: number, limit: number): Cell[];
  blob(digest: string, offset: number, length: number): Uint8Array | undefined;
  push(effect: Effect): void;
}

export interface SpawnOptions<K> {
  /** The program runs again at the join, with this. Without it no join follows. */
  then?: K;
  join?: Join;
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
  /** What `Math.random()` follows from. For tokens use `crypto`, which does not. */
  readonly seed: bigint;
  readonly views: Views;
  readonly #host: Host;
  /** A key that was deleted maps to `undefined`. */
  readonly #writes = new Map<string, string | undefined>();
  #onBehalf = false;

  constructor(host: Host) {
    this.session = host.env.session;
    this.name = host.env.name;
    this.nowMs = host.env.nowMs;
    this.seed = host.env.seed;
    this.views = host.env.views;
    this.#host = host;
  }

  /** This program's `settings` table from the config. */
  settings<T = Record<string, unknown>>(): T {
    return parse(this.#host.env.settings) as T;
  }

  /** The value under `key` in this program's KV, with this run's own writes. */
  get<T = unknown>(key: string): T | undefined {
    const text = this.#writes.has(key) ? this.#writes.get(key) : this.#host.get(key);
    return text === undefined ? undefined : (parse(text) as T);
  }

  /** The entries under `prefix` that sort after `after`, in key order, fetched as they are needed. */
  *scan<T = unknown>(prefix = "", after?: string): Generator<[key: string, value: T], undefined> {
    const writes = new Map(this.#writes);
    const written = [...writes]
      .filter(([key]) => key.startsWith(prefix) && (after === undefined || compare(key, after) > 0))
      .flatMap(([key, value]) => (value === undefined ? [] : [{ key, value }]))
      .sort((a, b) => compare(b.key, a.key));
    for (const stored of this.#stored(prefix, after)) {
      for (let next; (next = written.at(-1)) && compare(next.key, stored.key) < 0; written.pop()) {
        yield [next.key, parse(next.value) as T];
      }
      if (!writes.has(stored.key)) yield [stored.key, parse(stored.value) as T];
    }
    for (const { key, value } of written.reverse()) yield [key, parse(value) as T];
  }

  /** The transcript as it was stored when the run began, folded cells included. */
  *cells(start = 0, end = this.views.cells): Generator<Cell, undefined> {
    while (start < end) {
      const page = this.#host.cells(start, Math.min(end - start, CELLS_PER_PAGE));
      if (page.length === 0) return;
      start += page.length;
      yield* page;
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

  /** Sets the turn's result. */
  reply(value: unknown): void {
    this.#push({ type: "reply", value });
  }

  /** Writes to this program's KV. */
  set(key: string, value: unknown): void {
    this.#push({ type: "set", key, value });
    this.#writes.set(key, stringify(value));
  }

  /** Removes a key from this program's KV. */
  delete(key: string): void {
    this.#push({ type: "delete", key });
    this.#writes.set(key, undefined);
  }

  /** Starts one piece of work, or several at once. */
  spawn(work: Work | Iterable<Work>, options: SpawnOptions<K> = {}): void {
    const { then, join = "all", limit, background = false } = options;
    const items = Symbol.iterator in work ? [...work] : [work];
    this.#push({ type: "spawn", work: items, join, after: then, limit, background });
  }

  /** Cancels this program's open batches whose continuation has this label. No join follows. */
  cancel(label: K["label"]): void {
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
    this.#push({ type: "append", cell });
  }

  /** Asks for a fold at the next safe boundary. */
  needContext({ keepTurns, focus }: { keepTurns?: number; focus?: string } = {}): void {
    this.#push({ type: "need-context", keepTurns, focus });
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

/** The store orders keys by their UTF-8, and `<` by their UTF-16. */
function compare(a: string, b: string): number {
  const [left, right] = [utf8(a), utf8(b)];
  return left < right ? -1 : Number(left > right);
}
