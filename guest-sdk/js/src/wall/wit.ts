// The types of the world `program`, as the componentizer gives and takes them.

import type { Attachment } from "../cells.ts";
import type { Condition } from "../outcomes.ts";

type Variant<Cases> = { [Tag in keyof Cases]: { tag: Tag; val: Cases[Tag] } }[keyof Cases];
type Json = string;

export interface Env {
  session: string;
  nowMs: bigint;
  seed: bigint;
  settings: Json;
  views: Views;
  call: Variant<{ mapper: Event; reducer: { event: Event; proposals: Proposal[] }; compact: Fold }>;
  extra: Json;
}

export interface Views {
  turn: bigint;
  lastTerminal: string | null;
  openWork: number;
  cells: bigint;
  contextTokens: bigint;
  contextWindow: bigint | null;
  inputTokens: bigint;
  outputTokens: bigint;
}

export type Event = Variant<{
  message: Message;
  joined: Joined;
  settled: { control: Control; restart: string; payload: Json };
  signal: { source: string; name: string; payload: Json };
}>;

export interface Message {
  id: string;
  sender: string;
  topic: string;
  body: Json;
  attachments: Attachment[];
  delivery: "steer" | "interrupt-immediate" | "queue";
  opensTurn: boolean;
}

export interface Joined {
  after: Continuation;
  seals: { index: number; seal: Seal }[];
  remaining: number;
}

export type Seal = Variant<{
  ok: Json;
  failed: { kind: string; message: string };
  cancelled: string;
  abandoned: undefined;
}>;

export interface Proposal {
  program: string;
  outcome: Outcome;
}

export interface Fold {
  reason: "overflow" | "need" | "user";
  cells: Cell[];
  full: Cell[];
  focus: string | null;
  tokens: bigint;
  targetTokens: bigint;
  joined: Joined | null;
}

export type Cell = Variant<{
  user: Content;
  assistant: { text: string; calls: { id: string; name: string; arguments: Json }[]; opaque: Json | null };
  "tool-result": { callId: string; content: Content; failed: boolean };
  card: string;
  notice: string;
}>;

export interface Content {
  text: string;
  attachments: Attachment[];
}

export type Outcome = Variant<{ done: Effect[]; control: Control; abort: string }>;

export interface Control {
  condition: Condition;
  meta: Json;
  after: Continuation | null;
}

export type Effect = Variant<{
  spawn: { work: Work[]; join: Join; after: Continuation | null; limit: number | null; background: boolean };
  cancel: string;
  "kv-set": { key: string; value: Json };
  "kv-delete": string;
  post: { session: string; topic: string; body: Json };
  emit: { name: string; payload: Json };
  append: Cell;
  "need-context": { keepTurns: number | null; focus: string | null };
  reply: Json;
  card: string;
  accept: number;
  "on-behalf-of": string;
}>;

export interface Work {
  executor: string;
  input: Json;
  callId: string | null;
  timeoutMs: bigint | null;
  retries: number;
  extra: Json | null;
}

export type Join = { tag: "all" | "each" } | { tag: "first"; val: number };

export interface Continuation {
  label: string;
  captured: Json;
}
