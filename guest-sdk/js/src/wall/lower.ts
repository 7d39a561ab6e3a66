// From our types to the world's.
//
// The bindings trap on a value of the wrong type, and name no line. So each value is checked here, where an
// error still has the author's frames.

import type { Attachment, Cell } from "../cells.ts";
import { durationMs, wrong } from "../checks.ts";
import { stringify } from "../json.ts";
import type { Continuation, Control, Effect, Join, Retry, Work } from "../outcomes.ts";
import type * as wit from "./wit.ts";

/** The world has no case for a fault, so the host takes an `abort` that starts with this for one. */
const FAULT_MARK = "\0fault:";
/** Goes before a reason that could be taken for a mark. */
const ABORT_MARK = "\0abort:";

export function text(value: string, name: string): string {
  if (typeof value !== "string") throw wrong(name, "a string", value);
  return value.toWellFormed();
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

export function optional<A, B>(value: A | undefined, name: string, lower: (value: A, name: string) => B) {
  return value == null ? null : lower(value, name);
}

export function abort(reason: string): wit.Outcome {
  return { tag: "abort", val: ((reason.startsWith("\0") ? ABORT_MARK : "") + reason).toWellFormed() };
}

export function fault(reason: string): wit.Outcome {
  return { tag: "abort", val: (FAULT_MARK + reason).toWellFormed() };
}

export function control(it: Control): wit.Control {
  return {
    condition: it.condition,
    meta: stringify(it.meta),
    after: optional(it.after, "then", continuation),
  };
}

export function effect(it: Effect): wit.Effect {
  switch (it.type) {
    case "spawn": {
      const [after, limit] = [optional(it.after, "then", continuation), optional(it.limit, "limit", u32)];
      const val = { work: it.work.map(work), join: join(it.join), after, limit, background: !!it.background };
      return { tag: it.type, val };
    }
    case "cancel":
      return { tag: it.type, val: text(it.label, "label") };
    case "set":
      return { tag: "kv-set", val: { key: text(it.key, "key"), value: stringify(it.value) } };
    case "delete":
      return { tag: "kv-delete", val: text(it.key, "key") };
    case "post": {
      const [session, topic] = [text(it.session, "session"), text(it.topic, "topic")];
      return { tag: it.type, val: { session, topic, body: stringify(it.body) } };
    }
    case "emit":
      return { tag: it.type, val: { name: text(it.name, "name"), payload: stringify(it.payload) } };
    case "append":
      return { tag: it.type, val: cell(it.cell) };
    case "need-context": {
      const keepTurns = optional(it.keepTurns, "keepTurns", u32);
      return { tag: it.type, val: { keepTurns, focus: optional(it.focus, "focus", text) } };
    }
    case "reply":
      return { tag: it.type, val: stringify(it.value) };
    case "card":
      return { tag: it.type, val: text(it.text, "text") };
    case "accept":
      return { tag: it.type, val: u32(it.index, "index") };
    case "on-behalf-of":
      return { tag: it.type, val: text(it.program, "program") };
    default:
      throw wrong("effect", "an effect", it);
  }
}

function continuation(it: Continuation, name: string): wit.Continuation {
  // A field beside `captured` would be lost without a word.
  if (typeof it !== "object" || Object.keys(it).some((key) => key !== "label" && key !== "captured")) {
    throw wrong(name, "{ label, captured }", it);
  }
  return { label: text(it.label, "label"), captured: stringify(it.captured) };
}

function work(it: Work): wit.Work {
  const extra = it.retry == null ? it.extra : { ...(it.extra as object), retry: retry(it.retry) };
  return {
    executor: text(it.executor, "executor"),
    input: stringify(it.input),
    callId: optional(it.callId, "callId", text),
    timeoutMs: optional(it.timeoutMs, "timeoutMs", durationMs),
    retries: u32(it.retries ?? 0, "retries"),
    extra: optional(extra, "extra", stringify),
  };
}

function retry(it: Retry): unknown {
  if (typeof it !== "object") throw wrong("retry", "an object", it);
  const { attempts, initialMs, maxMs, factor, statuses, exits, ...unknown } = it;
  for (const key of Object.keys(unknown)) {
    throw new TypeError(
      `\`retry\` has no \`${key}\`: it takes attempts, initialMs, maxMs, factor, statuses and exits`,
    );
  }
  if (factor != null && !Number.isFinite(factor)) throw wrong("factor", "a finite number", factor);
  return {
    attempts: optional(attempts, "attempts", u32) ?? undefined,
    initial_ms: optional(initialMs, "initialMs", durationMs) ?? undefined,
    max_ms: optional(maxMs, "maxMs", durationMs) ?? undefined,
    factor: factor ?? undefined,
    statuses: optional(statuses, "statuses", codes) ?? undefined,
    exits: optional(exits, "exits", codes) ?? undefined,
  };
}

function codes(it: Iterable<number>, name: string): bigint[] {
  if (typeof it !== "object" || !(Symbol.iterator in it)) throw wrong(name, "a list", it);
  return Array.from(it, (code) => u64(code, name, 16));
}

function join(it: Join): wit.Join {
  if (it === "all" || it === "each") return { tag: it };
  if (typeof it !== "object") throw wrong("join", '"all", "each" or { first: n }', it);
  return { tag: "first", val: u32(it.first, "first") };
}

function cell(it: Cell): wit.Cell {
  switch (it.type) {
    case "user":
      return { tag: it.type, val: content(it) };
    case "assistant": {
      const calls = (it.calls ?? []).map((call) => ({
        id: text(call.id, "id"),
        name: text(call.name, "name"),
        arguments: stringify(call.arguments),
      }));
      const opaque = optional(it.opaque, "opaque", stringify);
      return { tag: it.type, val: { text: text(it.text, "text"), calls, opaque } };
    }
    case "tool-result":
      return {
        tag: it.type,
        val: { callId: text(it.callId, "callId"), content: content(it), failed: !!it.failed },
      };
    case "card":
    case "notice":
      return { tag: it.type, val: text(it.text, "text") };
    default:
      throw wrong("cell", "a cell", it);
  }
}

function content(it: { text: string; attachments?: Attachment[] }): wit.Content {
  const attachments = (it.attachments ?? []).map((file) => ({
    mediaType: text(file.mediaType, "mediaType"),
    digest: text(file.digest, "digest"),
  }));
  return { text: text(it.text, "text"), attachments };
}
