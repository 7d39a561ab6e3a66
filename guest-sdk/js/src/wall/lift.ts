// From the world's types to ours.

import type { Cell } from "../cells.ts";
import type { Views } from "../context.ts";
import { type Event, type Fold, Joined, type Seal } from "../events.ts";
import { parse } from "../json.ts";
import type { Continuation, Effect, Outcome, Proposal, Work } from "../outcomes.ts";
import type * as wit from "./wit.ts";

export function views(it: wit.Views): Views {
  return {
    turn: Number(it.turn),
    lastTerminal: it.lastTerminal ?? undefined,
    openWork: it.openWork,
    cells: Number(it.cells),
    contextTokens: Number(it.contextTokens),
    contextWindow: optional(it.contextWindow, Number),
    inputTokens: Number(it.inputTokens),
    outputTokens: Number(it.outputTokens),
  };
}

export function event({ tag: type, val }: wit.Event): Event {
  switch (type) {
    case "message": {
      const delivery = val.delivery === "interrupt-immediate" ? "interrupt_immediate" : val.delivery;
      return { type, ...val, body: parse(val.body), delivery };
    }
    case "joined":
      return joined(val);
    case "settled":
      return { type, ...control(val.control), restart: val.restart, payload: parse(val.payload) };
    case "signal":
      return { type, ...val, payload: parse(val.payload) };
  }
}

export function fold(it: wit.Fold): Fold {
  return {
    reason: it.reason,
    cells: it.cells.map(cell),
    full: it.full.map(cell),
    focus: it.focus ?? undefined,
    tokens: Number(it.tokens),
    targetTokens: Number(it.targetTokens),
    joined: optional(it.joined, joined),
  };
}

export function proposal(it: wit.Proposal): Proposal {
  const ended = outcome(it.outcome);
  return { program: it.program, outcome: ended, effects: ended.type === "done" ? ended.effects : [] };
}

export function cell({ tag: type, val }: wit.Cell): Cell {
  switch (type) {
    case "user":
      return { type, ...val };
    case "assistant": {
      const calls = val.calls.map((call) => ({ ...call, arguments: parse(call.arguments) }));
      return { type, text: val.text, calls, opaque: optional(val.opaque, parse) };
    }
    case "tool-result":
      return { type, callId: val.callId, ...val.content, failed: val.failed };
    default:
      return { type, text: val };
  }
}

function optional<A, B>(value: A | null, convert: (value: A) => B): B | undefined {
  return value === null ? undefined : convert(value);
}

function continuation(it: wit.Continuation): Continuation {
  return { label: it.label, captured: parse(it.captured) };
}

function control(it: wit.Control) {
  return { condition: it.condition, meta: parse(it.meta), after: optional(it.after, continuation) };
}

function joined(it: wit.Joined): Joined {
  const seals = it.seals.map((sealed) => seal(sealed.seal, sealed.index));
  return new Joined(continuation(it.after), seals, it.remaining);
}

function seal({ tag: type, val }: wit.Seal, index: number): Seal {
  switch (type) {
    case "ok":
      return { type, index, result: parse(val) };
    case "failed":
      return { type, index, ...val };
    case "cancelled":
      return { type, index, reason: val };
    case "abandoned":
      return { type, index };
  }
}

function outcome({ tag: type, val }: wit.Outcome): Outcome {
  switch (type) {
    case "done":
      return { type, effects: val.map(effect) };
    case "control":
      return { type, ...control(val) };
    case "abort":
      return { type, reason: val };
  }
}

function effect({ tag: type, val }: wit.Effect): Effect {
  switch (type) {
    case "spawn":
      return {
        type,
        work: val.work.map(work),
        join: val.join.tag === "first" ? { first: val.join.val } : val.join.tag,
        after: optional(val.after, continuation),
        limit: val.limit ?? undefined,
        background: val.background,
      };
    case "cancel":
      return { type, label: val };
    case "kv-set":
      return { type: "set", key: val.key, value: parse(val.value) };
    case "kv-delete":
      return { type: "delete", key: val };
    case "post":
      return { type, ...val, body: parse(val.body) };
    case "emit":
      return { type, name: val.name, payload: parse(val.payload) };
    case "append":
      return { type, cell: cell(val) };
    case "need-context":
      return { type, keepTurns: val.keepTurns ?? undefined, focus: val.focus ?? undefined };
    case "reply":
      return { type, value: parse(val) };
    case "card":
      return { type, text: val };
    case "accept":
      return { type, index: val };
    case "on-behalf-of":
      return { type, program: val };
  }
}

function work(it: wit.Work): Work {
  return {
    executor: it.executor,
    input: parse(it.input),
    callId: it.callId ?? undefined,
    timeoutMs: optional(it.timeoutMs, (ms) => (ms > Number.MAX_SAFE_INTEGER ? ms : Number(ms))),
    retries: it.retries,
    extra: optional(it.extra, parse),
  };
}
