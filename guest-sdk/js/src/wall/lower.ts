// From our types to the host's forms, as JSON text.
//
// Each value is checked and written as its effect is asked for. An error then has the author's frames, and a
// later change to the value changes nothing. The usual effects are written out, since `object` is slow.

import type { Attachment, Cell } from "../cells.ts";
import { durationMs, wrong } from "../checks.ts";
import { stringify } from "../json.ts";
import type { Continuation, Control, Effect, Join, Retry, Work } from "../outcomes.ts";
import { inputJson } from "../work.ts";
import { natives } from "./natives.ts";

const CONTINUATION = ["label", "captured"];
const TOP_PRIORITY = 100;

export function text(value: string, name: string): string {
  if (typeof value !== "string") throw wrong(name, "a string", value);
  return value.toWellFormed();
}

export function quoted(value: string, name: string): string {
  return (typeof value === "string" && natives.writeJson(value)) || JSON.stringify(text(value, name));
}

export function u64(value: number | bigint, name: string, bits = 64): bigint {
  const isWhole = typeof value === "bigint" || Number.isInteger(value);
  if (!isWhole || BigInt.asUintN(bits, BigInt(value)) !== BigInt(value)) {
    throw wrong(name, `an integer from 0 to 2**${bits} - 1`, value);
  }
  return BigInt(value);
}

export function u32(value: number, name: string): number {
  return Number(u64(value, name, 32));
}

function optional<A, B>(value: A | undefined, name: string, lower: (value: A, name: string) => B) {
  return value == null ? undefined : lower(value, name);
}

/** An object, from the JSON of each member. One that is `undefined` is left out. */
export function object(members: Record<string, string | number | bigint | boolean | undefined>): string {
  let json = "";
  for (const name of Object.keys(members)) {
    if (members[name] !== undefined) json += `${json && ","}"${name}":${members[name]}`;
  }
  return `{${json}}`;
}

export function list<T>(items: T[], lower: (item: T) => string): string {
  const all = Array.isArray(items) ? items : Array.from<T>(items);
  const parts: string[] = [];
  for (let index = 0; index < all.length; index++) parts[index] = lower(all[index] as T);
  return `[${parts.join()}]`;
}

export function control(it: Control): string {
  const [condition, meta] = [quoted(it.condition, "condition"), stringify(it.meta)];
  return object({ control: object({ condition, meta, after: optional(it.after, "then", continuation) }) });
}

export function effect(it: Effect): string {
  switch (it.type) {
    case "spawn":
      return spawn(it);
    case "cancel":
      return `{"cancel":${quoted(it.label, "label")}}`;
    case "set":
      return `{"kv-set":{"key":${quoted(it.key, "key")},"value":${stringify(it.value)}}}`;
    case "delete":
      return `{"kv-delete":${quoted(it.key, "key")}}`;
    case "post": {
      const address = `"session":${quoted(it.session, "session")},"topic":${quoted(it.topic, "topic")}`;
      return `{"post":{${address},"body":${stringify(it.body)}}}`;
    }
    case "emit":
      return `{"emit":{"name":${quoted(it.name, "name")},"payload":${stringify(it.payload)}}}`;
    case "append":
      return object({ append: cell(it.cell) });
    case "need-context": {
      const turns = optional(it.keepTurns, "keepTurns", u32);
      return object({ [it.type]: object({ keep_turns: turns, focus: optional(it.focus, "focus", quoted) }) });
    }
    case "reply":
      return `{"reply":${stringify(it.value)}}`;
    case "card":
      return object({ card: quoted(it.text, "text") });
    case "accept":
      return object({ accept: u32(it.index, "index") });
    case "on-behalf-of":
      return object({ [it.type]: quoted(it.program, "program") });
    default:
      throw wrong("effect", "an effect", it);
  }
}

function spawn(it: Effect & { type: "spawn" }): string {
  let rest = it.after == null ? "" : `,"after":${continuation(it.after, "then")}`;
  if (it.limit != null) rest += `,"limit":${u32(it.limit, "limit")}`;
  rest += it.background ? ',"background":true' : ',"background":false';
  return `{"spawn":{"work":${list(it.work, work)},"join":${join(it.join)}${rest}}}`;
}

function continuation(it: Continuation, name: string): string {
  // A field beside `captured` would be lost without a word.
  if (typeof it !== "object" || natives.unknownKey(it, CONTINUATION) !== undefined) {
    throw wrong(name, "{ label, captured }", it);
  }
  return `{"label":${quoted(it.label, "label")},"captured":${stringify(it.captured)}}`;
}

function work(it: Work): string {
  let extra = it.retry == null ? it.extra : { ...(it.extra as object), retry: retry(it.retry) };
  if (it.queue != null || it.key != null || it.priority != null) extra = inQueue(it, extra);
  let json = `{"executor":${quoted(it.executor, "executor")},"input":${inputJson(it)}`;
  if (it.callId != null) json += `,"call_id":${quoted(it.callId, "callId")}`;
  if (it.timeoutMs != null) json += `,"timeout_ms":${durationMs(it.timeoutMs, "timeoutMs")}`;
  if (it.retries != null) json += `,"retries":${u32(it.retries, "retries")}`;
  if (extra != null) json += `,"extra":${stringify(extra)}`;
  return json + "}";
}

function inQueue({ queue, key, priority }: Work, others: unknown): unknown {
  const extra: Record<string, unknown> = { ...(others as object) };
  if (queue != null) extra.queue = text(queue, "queue");
  if (key != null) {
    if (typeof key === "string") extra.key = text(key, "key");
    else if (typeof key === "bigint" || Number.isFinite(key)) extra.key = key;
    else throw wrong("key", "a string or a number", key);
  }
  if (priority != null) {
    if (!Number.isInteger(priority) || Math.abs(priority) > TOP_PRIORITY) {
      throw wrong("priority", `a whole number from -${TOP_PRIORITY} to ${TOP_PRIORITY}`, priority);
    }
    extra.priority = priority;
  }
  if (extra.queue == null) throw new TypeError("`key` and `priority` need a `queue`");
  return extra;
}

function retry(it: Retry): unknown {
  const { attempts, initialMs, maxMs, factor, statuses, exits } = it;
  if (factor != null && !Number.isFinite(factor)) throw wrong("factor", "a finite number", factor);
  return {
    attempts: optional(attempts, "attempts", u32),
    initial_ms: optional(initialMs, "initialMs", durationMs),
    max_ms: optional(maxMs, "maxMs", durationMs),
    factor: factor ?? undefined,
    statuses: optional(statuses, "statuses", codes),
    exits: optional(exits, "exits", codes),
  };
}

function codes(it: Iterable<number>, name: string): bigint[] {
  if (typeof it !== "object" || !(Symbol.iterator in it)) throw wrong(name, "a list", it);
  return Array.from(it, (code) => u64(code, name, 16));
}

function join(it: Join): string {
  if (it === "all" || it === "each") return `"${it}"`;
  if (typeof it !== "object") throw wrong("join", '"all", "each" or { first: n }', it);
  return object({ first: u32(it.first, "first") });
}

function cell(it: Cell): string {
  switch (it.type) {
    case "user":
      return object({ user: content(it) });
    case "assistant": {
      const calls = list(it.calls ?? [], ({ id, name, arguments: given }) =>
        object({ id: quoted(id, "id"), name: quoted(name, "name"), arguments: stringify(given) }),
      );
      const opaque = it.opaque == null ? undefined : stringify(it.opaque);
      return object({ assistant: object({ text: quoted(it.text, "text"), calls, opaque }) });
    }
    case "tool-result": {
      const result = { call_id: quoted(it.callId, "callId"), content: content(it), failed: !!it.failed };
      return object({ [it.type]: object(result) });
    }
    case "card":
    case "notice":
      return object({ [it.type]: quoted(it.text, "text") });
    default:
      throw wrong("cell", "a cell", it);
  }
}

function content(it: { text: string; attachments?: Attachment[] }): string {
  const attachments = list(it.attachments ?? [], (file) =>
    object({ media_type: quoted(file.mediaType, "mediaType"), digest: quoted(file.digest, "digest") }),
  );
  return object({ text: quoted(it.text, "text"), attachments });
}
