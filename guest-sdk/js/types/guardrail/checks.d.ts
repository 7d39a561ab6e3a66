import type { ToolCall } from "../cells.ts";
import type { Context } from "../context.ts";
import type { Unchecked, Work } from "../outcomes.ts";
import { type ModelCall, type NamedResult, type UserMessage } from "./view.ts";
/** Throw it to turn down what a guardrail's function was given. The reason is shown in its place. */
export declare class Refuse extends Error {
  constructor(reason: string);
}
/** A tool call that is about to run. A model wrote its arguments, so they may have any shape. */
export interface GuardedCall extends ToolCall {
  /** It is empty if a child program makes the call. */
  readonly id: string;
  readonly name: string;
  arguments: Unchecked;
}
type OrNothing<T> = T | void;
/**
 * Each function may throw `Refuse`. One that checks text returns the text to let through. One that checks a
 * call returns the call to make, or nothing for the call that it was given, with any changes that it made.
 */
export interface Checks {
  onUserMessage?: (cx: Context, message: UserMessage) => string;
  onModelCall?: (cx: Context, call: ModelCall) => OrNothing<ModelCall>;
  onToolCall?: (cx: Context, call: GuardedCall) => OrNothing<GuardedCall>;
  onToolResult?: (cx: Context, result: NamedResult) => string;
  /** Takes the model's text wherever a person could get it, and so also the start of an answer. */
  onText?: (cx: Context, text: string) => string;
}
/** The functions in one run. Each method gives what is let through. */
export declare class Checker {
  #private;
  constructor(checks: Checks, cx: Context);
  userMessage(message: UserMessage): string;
  toolResult(result: NamedResult): string;
  toolInput({ executor, input, callId }: Work): unknown;
  modelInput(work: Work): unknown;
  text(text: string): string;
  /** Checks each string, key and number in JSON data. It gives `value` itself if none has changed. */
  value(value: unknown): unknown;
}
/** Anything but a `Refuse` is thrown again. */
export declare function reasonOf(thrown: unknown): string;
export {};
