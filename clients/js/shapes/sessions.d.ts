// What the host says of sessions. The fields have the names that they have over HTTP.

export type Delivery = "queue" | "steer" | "interrupt_immediate";
export type SessionState = "idle" | "running" | "waiting" | "blocked" | "paused";
export type TurnStatus = "done" | "aborted" | "stopped";

/** What became of a message, or why it cannot go further for now. */
export interface Answer<Reply = unknown> {
  session: string;
  turn: number | null;
  /** `waiting`, `blocked` and `paused` are not final. */
  status: TurnStatus | "rejected" | "waiting" | "blocked" | "paused";
  reply?: Reply;
  reason?: string | null;
  /** The condition that holds it, or `approval`. */
  condition?: string | null;
  /** Aborts of programs that did not lead the turn. */
  aborts?: { program: string; reason: string }[];
}

export interface Receipt {
  session: string;
  id: string;
  /** Whether the session already had the message, perhaps from a try whose answer was lost. */
  duplicate: boolean;
  /** What has become of a message whose topic no mapper takes, and on which no work waits. */
  warning?: string;
}

/** Something that waits for a person. One with no `condition` is an approval. */
export interface Question {
  id: string;
  session: string;
  condition?: string | null;
  restarts?: string[];
  meta: unknown;
}

export interface LastTurn {
  status: TurnStatus;
  at: number;
  reason?: string | null;
}

export interface Failed {
  kind: "need-fix" | "aborted" | "rejected";
  reason: string;
  at: number;
  count: number;
}

export interface Usage {
  input_tokens: number;
  output_tokens: number;
}

export interface Cost {
  usd: number;
  unpriced_tokens: number;
}

export interface OpenWork {
  work: number;
  program: string;
  executor: string;
  phase: "ready" | "held" | "backoff" | "started";
  attempts: number;
  background: boolean;
  due?: number | null;
  waits_for?: string | null;
}

/** A session in a list. */
export interface Summary {
  session: string;
  state: SessionState;
  /** The open turn, or the last one. */
  turn: number;
  seq: number;
  at: number;
  cwd?: string;
  last_turn: LastTurn | null;
  failed?: Failed | null;
  /** In a search, the values of its indexed keys, if it has any. */
  keys?: Record<string, unknown>;
  /** In a search, what asks for the sessions after this one. */
  cursor?: string;
}

/** What a stop or a deletion by filter did to one session. */
export interface Affected {
  session: string;
  /** A dry run gives `selected`. One that is `skipped` was gone, or no longer met the filter. */
  status: "selected" | "done" | "skipped" | "failed";
  reason?: string;
}

/** What came of retrying all the failures of one session. */
export interface Retried {
  session: string;
  /** A dry run gives `selected`. */
  status: "selected" | "mended" | "failed" | "busy" | "running";
  retries: number;
  reason?: string;
}

/** A session in full. A token without `inspect` does not get what is meant for operators. */
export interface Status {
  session: string;
  state: SessionState;
  /** The open turn, or the last one. */
  turn: number;
  seq: number;
  obligations: Question[];
  approvals: Question[];
  pending: { id: string; sender: string; topic: string; delivery: Delivery }[];
  last_turn?: LastTurn | null;
  failed?: Failed | null;
  parent?: string | null;
  open_work?: OpenWork[];
  approved?: string[];
  programs?: Record<string, string>;
  problems?: string[];
  compiling?: string[];
  model?: string | null;
  context_tokens?: number;
  context_window?: number | null;
  usage?: Usage;
  usage_by_model?: Record<
    string,
    Usage & { cached_tokens: number; cache_write_tokens: number; cost?: Cost | null }
  >;
  cost?: Cost | null;
}

export interface ControlOutcome {
  method: string;
  /** What came of it, such as `stopped` or `turn-over`. */
  outcome: string;
  status: "accepted" | "rejected";
  actor: string;
  target: string;
  reason: string | null;
  /** The message, question or command that it was about. */
  id?: string | null;
  /** The turn that was open, or the one that a retry opens. */
  turn?: number | null;
}

export interface KvEntry {
  program: string;
  key: string;
  value: unknown;
}

export interface Grant {
  session: string;
  grant: string;
}

/** One entry of a transcript. */
export type Cell =
  | { user: unknown }
  | { assistant: unknown }
  | { "tool-result": unknown }
  | { card: string }
  | { notice: string };

export interface JournalRecord {
  seq: number;
  at: number;
  /** Decides the other fields. */
  kind: string;
  [field: string]: unknown;
}

/** A program that a session has started in a child, and that has not ended. */
export interface OpenProgram {
  name: string;
  /** The child that runs it. */
  session: string;
  standing: boolean;
  allow: string[];
  state: SessionState;
  fault?: string;
  started_at: number;
  /** A list leaves it out. */
  source?: string;
}
