// What a proposal asks of models and tools, read from its effects alone.

import type { Attachment, Cell, ToolCall } from "../cells.ts";
import type { Event } from "../events.ts";
import type { model } from "../executor.ts";
import { copy } from "../json.ts";
import type { Proposal, Work } from "../outcomes.ts";
import * as lift from "../wall/lift.ts";
import type * as wire from "../wall/wire.ts";
import type { Terms } from "../work.ts";

/** The name under which a child session runs a program of its own. */
const CHILD_PROGRAM = "program";
/** Work for these acts on nothing outside the session, or has a function of its own to check it. */
const NOT_TOOLS = ["echo", "timer", "inbox", "ask", "model"];

/** The input of `model` work, as `model` takes it. `tools` has only those that the program answers itself. */
export type ModelCall = Omit<NonNullable<Parameters<typeof model>[0]>, keyof Terms>;

export type UserMessage = Readonly<Extract<Cell, { type: "user" }>>;

/** A tool's result, with the name of the tool if that is known. */
export interface NamedResult {
  readonly callId: string;
  readonly tool: string | undefined;
  readonly text: string;
  readonly attachments: readonly Attachment[];
  readonly failed: boolean;
}

/** A tool has ended and the proposal appends its result, or it appends what a model has said so far. */
export type HostSignal =
  { type: "tool-result"; work: number; executor: string; callId: string } | { type: "draft"; work: number };

/** Each list is in the order of the effects. */
export interface View {
  modelCalls: ModelCall[];
  /**
   * The work that answers a call, and a child program's work for a tool, whose `id` is empty. `name` is its
   * executor, and `arguments` is its input.
   */
  toolCalls: ToolCall[];
  toolResults: NamedResult[];
  userMessages: UserMessage[];
  assistantTexts: string[];
  /** The last, which is the one that counts. It is `undefined` only if there is none. */
  reply: unknown;
}

/** The payload, if the event is one of those that the host sends a reducer with `screen = true`. */
export function hostSignal(event: Event): HostSignal | undefined {
  if (event.type !== "signal" || event.source !== "host") return undefined;
  const payload = event.payload as { work: number; executor: string; call_id: string };
  if (event.name === "draft") return { type: "draft", work: payload.work };
  if (event.name !== "tool-result") return undefined;
  return { type: "tool-result", work: payload.work, executor: payload.executor, callId: payload.call_id };
}

/** The model and tool calls of any mapper's proposal, and what it adds to the conversation. */
export function view(event: Event, proposal: Proposal): View {
  const work = proposal.effects.flatMap((effect) => (effect.type === "spawn" ? effect.work : []));
  const [cells, tools] = [appended(proposal), toolNames(event, proposal)];
  return {
    modelCalls: work.filter((it) => it.executor === "model").map(modelCall),
    toolCalls: work
      .filter((it) => isToolCall(proposal.program, it))
      .map((it) => ({ id: it.callId ?? "", name: it.executor, arguments: it.input })),
    toolResults: cells.filter((it) => it.type === "tool-result").map((it) => named(it, tools)),
    userMessages: cells.filter((it) => it.type === "user"),
    assistantTexts: cells.filter((it) => it.type === "assistant" && it.text).map((it) => it.text),
    reply: proposal.effects.findLast((effect) => effect.type === "reply")?.value,
  };
}

/** A model may have written a child program, so its work is checked as the model's own calls are. */
export function isToolCall(program: string, work: Work): boolean {
  return work.callId != null || (program === CHILD_PROGRAM && !NOT_TOOLS.includes(work.executor));
}

function appended(proposal: Proposal): Cell[] {
  return proposal.effects.flatMap((effect) => (effect.type === "append" ? [effect.cell] : []));
}

/** By the call's id. */
export function toolNames(event: Event, proposal: Proposal): Map<string, string> {
  const signal = hostSignal(event);
  if (signal?.type === "tool-result") return new Map([[signal.callId, signal.executor]]);
  const calls = appended(proposal).flatMap((it) => (it.type === "assistant" && it.calls) || []);
  return new Map(calls.map((call) => [call.id, call.name]));
}

export function named(result: Cell & { type: "tool-result" }, tools: Map<string, string>): NamedResult {
  const { callId, text, attachments = [], failed = false } = result;
  return { callId, tool: tools.get(callId), text, attachments: [...attachments], failed };
}

/** A copy, which shares nothing with the work. */
export function modelCall(work: Work): ModelCall {
  const input = copy(work.input) as { cells?: wire.Cell[]; output_schema?: ModelCall["outputSchema"] };
  const { cells, output_schema: outputSchema, ...rest } = input;
  return { ...rest, cells: cells?.map(lift.cell), outputSchema };
}
