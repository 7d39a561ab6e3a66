// What the host sends, as JSON. These are the forms of host/kernel/src/program.rs, which leave out defaults.

import type { Facts } from "../context.ts";
import type { Message as OurMessage, Fold as OurFold } from "../events.ts";
import type { Condition, Continuation, Join } from "../outcomes.ts";

type Count = number | bigint;

export interface Env extends Facts {
  views: Views;
  call: { mapper: Event } | { reducer: { event: Event; proposals: Proposal[] } } | { compact: Fold };
}

export interface Views {
  turn?: Count;
  last_terminal?: string;
  open_work?: number;
  cells?: Count;
  context_tokens?: Count;
  context_window?: Count | null;
  input_tokens?: Count;
  output_tokens?: Count;
}

export type Event =
  | { message: Message }
  | { joined: Joined }
  | { settled: { control: Control; restart: string; payload: unknown } }
  | { signal: { source: string; name: string; payload: unknown } };

export interface Message extends Pick<OurMessage, "id" | "sender" | "topic" | "body" | "delivery"> {
  attachments?: Attachment[];
  opens_turn?: boolean;
}

export interface Joined {
  after: Continuation;
  seals: { index: number; seal: Seal }[];
  remaining: number;
}

export type Seal =
  { ok: unknown } | { failed: { kind: string; message: string } } | { cancelled: string } | "abandoned";

export interface Fold {
  reason: OurFold["reason"];
  cells: Cell[];
  full: Cell[];
  focus?: string | null;
  tokens: Count;
  target_tokens: Count;
  joined?: Joined | null;
}

export interface Proposal {
  program: string;
  outcome: { done: Effect[] } | { control: Control } | { abort: string } | { fault: string };
}

export interface Control {
  condition: Condition;
  meta: unknown;
  after?: Continuation;
}

export type Effect =
  | { spawn: { work: Work[]; join: Join; after?: Continuation; limit?: number; background?: boolean } }
  | { cancel: string }
  | { "kv-set": { key: string; value: unknown } }
  | { "kv-delete": string }
  | { post: { session: string; topic: string; body: unknown } }
  | { emit: { name: string; payload: unknown } }
  | { append: Cell }
  | { "need-context": { keep_turns?: number; focus?: string } }
  | { reply: unknown }
  | { card: string }
  | { accept: number }
  | { "on-behalf-of": string };

export interface Work {
  executor: string;
  input: unknown;
  call_id?: string;
  timeout_ms?: Count;
  retries?: number;
  extra?: unknown;
}

export type Cell =
  | { user: Content }
  | {
      assistant: {
        text: string;
        calls?: { id: string; name: string; arguments: unknown }[];
        opaque?: unknown;
      };
    }
  | { "tool-result": { call_id: string; content: Content; failed?: boolean } }
  | { card: string }
  | { notice: string };

export interface Content {
  text: string;
  attachments?: Attachment[];
}

export interface Attachment {
  media_type: string;
  digest: string;
}
