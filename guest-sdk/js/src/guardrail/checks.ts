// Calls a guardrail's functions, and checks what they return.

import type { ToolCall } from "../cells.ts";
import { wrong } from "../checks.ts";
import type { Context } from "../context.ts";
import { model } from "../executor.ts";
import { parse, preview, stringify } from "../json.ts";
import type { Unchecked, Work } from "../outcomes.ts";
import { type ModelCall, modelCall, type NamedResult, type UserMessage } from "./view.ts";

/** Throw it to turn down what a guardrail's function was given. The reason is shown in its place. */
export class Refuse extends Error {
  constructor(reason: string) {
    if (typeof reason !== "string") throw wrong("reason", "a string", reason);
    super(reason);
  }
}

/** A tool call that is about to run. A model wrote its arguments, so they may have any shape. */
export interface GuardedCall extends ToolCall {
  /** It is empty if a child program makes the call. */
  readonly id: string;
  readonly name: string;
  arguments: Unchecked;
}

// eslint-disable-next-line @typescript-eslint/no-invalid-void-type -- An older tsc takes no `undefined` here.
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
export class Checker {
  readonly #checks: Checks;
  readonly #cx: Context;
  /** A reply usually repeats its assistant cell, and a function that counts must count it once. */
  readonly #texts = new Map([["", ""]]);

  constructor(checks: Checks, cx: Context) {
    this.#checks = checks;
    this.#cx = cx;
  }

  userMessage(message: UserMessage): string {
    if (!this.#checks.onUserMessage) return message.text;
    return textFrom("onUserMessage", this.#checks.onUserMessage(this.#cx, { ...message }));
  }

  toolResult(result: NamedResult): string {
    if (!this.#checks.onToolResult) return result.text;
    return textFrom("onToolResult", this.#checks.onToolResult(this.#cx, result));
  }

  toolInput({ executor, input, callId }: Work): unknown {
    if (!this.#checks.onToolCall) return input;
    const [id, before] = [callId ?? "", stringify(input)];
    const given = { id, name: executor, arguments: parse(before) };
    const call = callFrom("onToolCall", this.#checks.onToolCall(this.#cx, given)) ?? given;
    if (call.id !== id || call.name !== executor) {
      throw new TypeError("`onToolCall` may change a call's arguments, but not its id or name");
    }
    return stringify(call.arguments) === before ? input : call.arguments;
  }

  modelInput(work: Work): unknown {
    if (!this.#checks.onModelCall || work.executor !== "model") return work.input;
    const given = modelCall(work);
    const before = stringify(model(given).input);
    const { input } = model(callFrom("onModelCall", this.#checks.onModelCall(this.#cx, given)) ?? given);
    return stringify(input) === before ? work.input : input;
  }

  text(text: string): string {
    if (this.#checks.onText && !this.#texts.has(text)) {
      try {
        this.#texts.set(text, textFrom("onText", this.#checks.onText(this.#cx, text)));
      } catch (thrown) {
        this.#texts.set(text, reasonOf(thrown));
      }
    }
    return this.#texts.get(text) ?? text;
  }

  /** Checks each string, key and number in JSON data. It gives `value` itself if none has changed. */
  value(value: unknown): unknown {
    if (!this.#checks.onText) return value;
    const checked = this.#rewritten(value);
    return stringify(checked) === stringify(value) ? value : checked;
  }

  #rewritten(value: unknown): unknown {
    if (value === null || typeof value === "boolean") return value;
    if (Array.isArray(value)) return value.map((item) => this.#rewritten(item));
    if (typeof value !== "object") {
      const text = String(value);
      return this.text(text) === text ? value : this.text(text);
    }
    const members = new Map<string, unknown>();
    for (const [key, item] of Object.entries(value)) {
      let name = this.text(key);
      // Two keys can become the same, and neither's value may be lost.
      for (let count = 2; members.has(name); count++) name = `${this.text(key)} (${count})`;
      members.set(name, this.#rewritten(item));
    }
    return Object.fromEntries(members);
  }
}

/** Anything but a `Refuse` is thrown again. */
export function reasonOf(thrown: unknown): string {
  if (thrown instanceof Refuse) return thrown.message;
  throw thrown;
}

function textFrom(name: string, returned: unknown): string {
  if (typeof returned === "string") return returned;
  const advice = "must return the text to let through, or throw a `Refuse`";
  throw new TypeError(`\`${name}\` returned ${preview(returned).slice(0, 60)}, and ${advice}`);
}

function callFrom<T>(name: string, returned: OrNothing<T>): T | undefined {
  if (returned === undefined) return undefined;
  if (returned && Object.getPrototypeOf(returned) === Object.prototype) return returned;
  const advice = "must return a call or nothing, or throw a `Refuse`";
  throw new TypeError(`\`${name}\` returned ${preview(returned).slice(0, 60)}, and ${advice}`);
}
