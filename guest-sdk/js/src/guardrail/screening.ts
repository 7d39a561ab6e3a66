// Rewrites each proposal by what a guardrail's functions let through.

import type { Cell, ToolCall } from "../cells.ts";
import type { Context } from "../context.ts";
import type { Event } from "../events.ts";
import { stringify } from "../json.ts";
import { Abort, type Effect, type Outcome, type Proposal, type Work } from "../outcomes.ts";
import { Checker, type Checks, reasonOf } from "./checks.ts";
import { isToolCall, named, toolNames } from "./view.ts";

/**
 * No executor has this name, so its work fails at once. It holds a refused call's place in the batch, which
 * keeps the other items' indexes and the count in `{ first: n }` right.
 */
const REFUSED = "refused-by-guardrail";

export function screen(checks: Checks, cx: Context, event: Event, proposals: Proposal[]): undefined {
  if (cx.isUnscreened && (checks.onToolResult || checks.onText)) {
    throw new Error("this guardrail checks results or text, so it needs `screen = true` in [reducer]");
  }
  const check = new Checker(checks, cx);
  let refusal: string | undefined;
  for (const [index, proposal] of proposals.entries()) {
    checkEnding(check, proposal.outcome);
    const rewrite = new Rewrite(check, proposal.program, toolNames(event, proposal));
    try {
      const effects = rewrite.effects(proposal.effects);
      if (areSame(effects, proposal.effects)) cx.accept(index);
      else cx.onBehalfOf(proposal.program, effects);
      refusal = rewrite.refusal ?? refusal;
    } catch (thrown) {
      refusal = reasonOf(thrown);
      // The turn goes on after a steer, and its later reply replaces this one.
      if (event.type === "message" && !event.opensTurn) {
        cx.onBehalfOf(proposal.program, [append({ type: "notice", text: refusal })]);
      }
    }
  }
  if (refusal !== undefined) cx.reply(refusal);
}

/** A reducer cannot abort or ask in a mapper's name, so text that must change here ends the turn. */
function checkEnding(check: Checker, outcome: Outcome): void {
  if (outcome.type === "abort") {
    if (check.text(outcome.reason) !== outcome.reason) throw new Abort(check.text(outcome.reason));
  } else if (outcome.type === "control" && outcome.condition === "need-elicit") {
    const meta = check.value(outcome.meta);
    if (meta !== outcome.meta) throw new Abort(`the guardrail stopped a question: ${stringify(meta)}`);
  }
}

/** Of one proposal. Each method gives back the very object that it was given, unless that must change. */
class Rewrite {
  /** Why a model call was refused. */
  refusal: string | undefined;
  readonly #check: Checker;
  readonly #program: string;
  readonly #tools: Map<string, string>;
  /** Each changed tool call's input, by its id. */
  readonly #changed = new Map<string, { before: unknown; after: unknown }>();

  constructor(check: Checker, program: string, tools: Map<string, string>) {
    this.#check = check;
    this.#program = program;
    this.#tools = tools;
  }

  /** It throws `Refuse` if a user's message is refused. */
  effects(proposed: Effect[]): Effect[] {
    // Cells go first, so that no function sees the calls that follow from a refused message.
    return proposed
      .flatMap((effect) => this.#withoutWork(effect))
      .flatMap((effect) => this.#withWork(effect))
      .map((effect) => this.#withCallsAsMade(effect));
  }

  #withoutWork(effect: Effect): Effect[] {
    if (effect.type === "append") {
      const cell = this.#cell(effect.cell);
      if (!cell) return [];
      return [cell === effect.cell ? effect : append(cell)];
    }
    if (effect.type !== "reply") return [effect];
    const value = this.#check.value(effect.value);
    return [value === effect.value ? effect : { type: "reply", value }];
  }

  #cell(cell: Cell): Cell | undefined {
    const withText = (text: string) => (text === cell.text ? cell : { ...cell, text });
    if (cell.type === "user") return withText(this.#check.userMessage(cell));
    if (cell.type === "tool-result") {
      try {
        return withText(this.#check.toolResult(named(cell, this.#tools)));
      } catch (thrown) {
        return failure(cell.callId, reasonOf(thrown));
      }
    }
    const text = this.#check.text(cell.text);
    // The host takes no empty cell.
    const isEmpty = !text.trim() && !(cell.type === "assistant" && cell.calls?.length);
    return isEmpty && text !== cell.text ? undefined : withText(text);
  }

  #withWork(effect: Effect): Effect[] {
    if (effect.type !== "spawn") return [effect];
    const results: Effect[] = [];
    const work: Work[] = [];
    for (const item of effect.work) {
      try {
        work.push(this.#work(item));
      } catch (thrown) {
        const reason = reasonOf(thrown);
        if (!isToolCall(this.#program, item)) {
          this.refusal = reason;
          return results;
        }
        if (item.callId != null) results.push(append(failure(item.callId, reason)));
        work.push({ executor: REFUSED, input: { executor: item.executor, reason } });
      }
    }
    return [...results, areSame(work, effect.work) ? effect : { ...effect, work }];
  }

  #work(given: Work): Work {
    const input = isToolCall(this.#program, given) ? this.#check.toolInput(given) : given.input;
    const work = { ...given, input };
    work.input = this.#check.modelInput(work);
    const question = work.executor === "ask" && (work.input as { question?: unknown } | null)?.question;
    if (typeof question === "string" && this.#check.text(question) !== question) {
      work.input = { ...(work.input as object), question: this.#check.text(question) };
    }
    if (work.input === given.input) return given;
    if (given.callId != null) this.#changed.set(given.callId, { before: given.input, after: work.input });
    return work;
  }

  /** So that the model is shown the arguments that its result belongs to. */
  #withCallsAsMade(effect: Effect): Effect {
    if (effect.type !== "append" || effect.cell.type !== "assistant") return effect;
    const { calls = [] } = effect.cell;
    const made = calls.map((call) => this.#asMade(call));
    return areSame(made, calls) ? effect : append({ ...effect.cell, calls: made });
  }

  #asMade(call: ToolCall): ToolCall {
    const input = this.#changed.get(call.id);
    const wasPassedOn = input && stringify(input.before) === stringify(call.arguments);
    return wasPassedOn ? { ...call, arguments: input.after } : call;
  }
}

function append(cell: Cell): Effect {
  return { type: "append", cell };
}

function failure(callId: string, text: string): Cell {
  return { type: "tool-result", callId, text, failed: true };
}

function areSame<T>(a: T[], b: T[]): boolean {
  return a.length === b.length && a.every((item, index) => item === b[index]);
}
