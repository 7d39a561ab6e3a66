// From the host's forms to ours.

import type { Attachment, Cell } from "../cells.ts";
import type { Views } from "../context.ts";
import { type Event, type Fold, Joined, type Seal } from "../events.ts";
import type { Effect, Outcome, Proposal, Work } from "../outcomes.ts";
import type { Call } from "../seats.ts";
import type * as wire from "./wire.ts";

export function views(it: wire.Views): Views {
  return {
    turn: Number(it.turn ?? 0),
    lastTerminal: it.last_terminal,
    openWork: it.open_work ?? 0,
    cells: Number(it.cells ?? 0),
    contextTokens: Number(it.context_tokens ?? 0),
    contextWindow: it.context_window == null ? undefined : Number(it.context_window),
    inputTokens: Number(it.input_tokens ?? 0),
    outputTokens: Number(it.output_tokens ?? 0),
  };
}

export function call(it: wire.Env["call"]): Call {
  if ("mapper" in it) return { seat: "mapper", event: event(it.mapper) };
  if ("compact" in it) return { seat: "strategy", fold: fold(it.compact) };
  return { seat: "reducer", event: event(it.reducer.event), proposals: it.reducer.proposals.map(proposal) };
}

export function cell(it: wire.Cell): Cell {
  if ("user" in it) return { type: "user", ...content(it.user) };
  if ("card" in it) return { type: "card", text: it.card };
  if ("notice" in it) return { type: "notice", text: it.notice };
  if ("assistant" in it) {
    const { text, calls = [], opaque } = it.assistant;
    return { type: "assistant", text, calls, opaque };
  }
  const result = it["tool-result"];
  return { type: "tool-result", callId: result.call_id, ...content(result.content), failed: !!result.failed };
}

function content(it: wire.Content) {
  return { text: it.text, attachments: attachments(it.attachments) };
}

function attachments(all: wire.Attachment[] | undefined): Attachment[] {
  return all ? all.map((it) => ({ mediaType: it.media_type, digest: it.digest })) : [];
}

function event(it: wire.Event): Event {
  if ("message" in it) {
    const {
      id,
      sender,
      topic,
      body,
      attachments: files,
      delivery,
      opens_turn: opensTurn = false,
    } = it.message;
    return { type: "message", id, sender, topic, body, attachments: attachments(files), delivery, opensTurn };
  }
  if ("joined" in it) return joined(it.joined);
  if ("signal" in it) return { type: "signal", ...it.signal };
  const { restart, payload } = it.settled;
  return { type: "settled", ...control(it.settled.control), restart, payload };
}

function fold(it: wire.Fold): Fold {
  return {
    reason: it.reason,
    cells: it.cells.map(cell),
    full: it.full.map(cell),
    focus: it.focus ?? undefined,
    tokens: Number(it.tokens),
    targetTokens: Number(it.target_tokens),
    joined: it.joined ? joined(it.joined) : undefined,
  };
}

function proposal(it: wire.Proposal): Proposal {
  const ended = outcome(it.outcome);
  return { program: it.program, outcome: ended, effects: ended.type === "done" ? ended.effects : [] };
}

function control({ condition, meta, after }: wire.Control) {
  return { condition, meta, after };
}

function joined(it: wire.Joined): Joined {
  return new Joined(it.after, it.seals.map(seal), it.remaining);
}

function seal({ seal: it, index }: wire.Joined["seals"][number]): Seal {
  if (it === "abandoned") return { type: it, index };
  if ("ok" in it) return { type: "ok", index, result: it.ok };
  if ("failed" in it) return { type: "failed", index, ...it.failed };
  return { type: "cancelled", index, reason: it.cancelled };
}

function outcome(it: wire.Proposal["outcome"]): Outcome {
  if ("done" in it) return { type: "done", effects: it.done.map(effect) };
  if ("control" in it) return { type: "control", ...control(it.control) };
  return { type: "abort", reason: "abort" in it ? it.abort : it.fault };
}

function effect(it: wire.Effect): Effect {
  if ("spawn" in it) {
    const { join, after, limit, background = false } = it.spawn;
    return { type: "spawn", work: it.spawn.work.map(work), join, after, limit, background };
  }
  if ("cancel" in it) return { type: "cancel", label: it.cancel };
  if ("kv-set" in it) return { type: "set", ...it["kv-set"] };
  if ("kv-delete" in it) return { type: "delete", key: it["kv-delete"] };
  if ("post" in it) return { type: "post", ...it.post };
  if ("emit" in it) return { type: "emit", ...it.emit };
  if ("append" in it) return { type: "append", cell: cell(it.append) };
  if ("reply" in it) return { type: "reply", value: it.reply };
  if ("card" in it) return { type: "card", text: it.card };
  if ("accept" in it) return { type: "accept", index: it.accept };
  if ("on-behalf-of" in it) return { type: "on-behalf-of", program: it["on-behalf-of"] };
  return { type: "need-context", keepTurns: it["need-context"].keep_turns, focus: it["need-context"].focus };
}

function work(it: wire.Work): Work {
  const { executor, input, call_id: callId, timeout_ms: timeoutMs, retries = 0, extra } = it;
  return { executor, input, callId, timeoutMs, retries, extra };
}
