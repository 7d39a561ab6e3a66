import type { Attachment, Cell, ToolCall } from "../cells.ts";
import type { Event } from "../events.ts";
import type { model } from "../executor.ts";
import type { Proposal, Work } from "../outcomes.ts";
import type { Terms } from "../work.ts";
/** The input of `model` work, as `model` takes it. `tools` has only those that the program answers itself. */
export type ModelCall = Omit<NonNullable<Parameters<typeof model>[0]>, keyof Terms>;
export type UserMessage = Readonly<
  Extract<
    Cell,
    {
      type: "user";
    }
  >
>;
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
  | {
      type: "tool-result";
      work: number;
      executor: string;
      callId: string;
    }
  | {
      type: "draft";
      work: number;
    };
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
export declare function hostSignal(event: Event): HostSignal | undefined;
/** The model and tool calls of any mapper's proposal, and what it adds to the conversation. */
export declare function view(event: Event, proposal: Proposal): View;
/** A model may have written a child program, so its work is checked as the model's own calls are. */
export declare function isToolCall(program: string, work: Work): boolean;
/** By the call's id. */
export declare function toolNames(event: Event, proposal: Proposal): Map<string, string>;
export declare function named(
  result: Cell & {
    type: "tool-result";
  },
  tools: Map<string, string>,
): NamedResult;
/** A copy, which shares nothing with the work. */
export declare function modelCall(work: Work): ModelCall;
