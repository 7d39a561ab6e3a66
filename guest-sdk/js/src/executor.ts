// Work for the host's own executors, and the types of their results.
//
// A result is the executor's JSON as it stands, so its keys are in snake case.

import type { Attachment, Cell, ToolCall } from "./cells.ts";
import { durationMs, timeMs, wrong } from "./checks.ts";
import { contentInput, type HttpContent, type HttpResponse } from "./http.ts";
import type { Stored } from "./json.ts";
import { checkCell, checkOptions, NONE, TERMS } from "./options.ts";
import { type Answer, Race, type Unchecked, type Work } from "./outcomes.ts";
import { type Terms, work } from "./work.ts";

export { bytesOf } from "./http.ts";
export type { Answer, HttpResponse };

/** The message that `inbox` took. */
export interface Received<M = unknown> {
  body: M;
  topic: string;
  id: string;
  sender: string;
  attachments: { media_type: string; digest: string }[];
}

/** What a child session runs in place of the config's mappers. Its parent needs `program` in its `allow`. */
export interface ChildProgram {
  /** TypeScript, in one file. */
  source: string;
  /** Its grants. It has none by default. */
  allow?: readonly string[];
}

/** How a command ended. `exit` is 128 + n after signal n. */
export interface ShellOutput {
  exit: number;
  stdout: string;
  stderr: string;
}

/** A tool that the program answers itself. It is offered only if the executor in `needs` is allowed. */
export interface Tool {
  name: string;
  description: string;
  parameters: unknown;
  needs?: string;
}

/** A model's reply. `T` is the type that the call's `outputSchema` describes. */
export interface Completion<T = unknown> {
  text: string;
  /** One that is `invalid` must not be run. */
  calls: (ToolCall & { invalid?: string })[];
  opaque?: unknown;
  /** `stop`, `tool-calls`, `length`, `refusal`, or the provider's own word. */
  finish: string;
  /** The provider's explanation of a refusal, if it gave one. */
  refusal?: string;
  /** The reply as a value, if it fits the call's `outputSchema`. */
  output?: T;
  /** Why the reply does not fit that schema. An answer with tool calls has neither this nor `output`. */
  invalid_output?: string;
  /** The server's name for the configured model that answered. */
  model?: string;
  usage: { input_tokens: number; output_tokens: number; cached_tokens?: number; cache_write_tokens?: number };
  /** What it cost in US dollars, if the model has a price. */
  cost_usd?: number;
}

/** The step takes the winner's result, and `cx.index` is its place. The rest are cancelled. */
export function race<W extends Work[]>(...items: W): Race<W[number]> {
  return new Race(items);
}

/** Seals with `value`. */
export function echo<T>(value: T, terms: Terms = NONE): Work<Stored<T>> {
  checkOptions("echo", terms, TERMS);
  return work("echo", value, terms);
}

/**
 * Waits for `ms`, until `at`, or until the next time that `cron` names in `zone`, which is UTC by default.
 * It fires once, and seals with the time when it fired. Times are in Unix milliseconds.
 */
export function timer(
  when: { ms: number | bigint } | { at: number | bigint | Date } | { cron: string; zone?: string },
  terms: Terms = NONE,
): Work<number> {
  checkOptions("timer", when, ["ms", "at", "cron", "zone"]);
  checkOptions("timer", terms, TERMS);
  return work("timer", timerInput(when), terms);
}

/** Takes the oldest message on `topic`, and seals with it as `Received`. */
export function inbox(topic: string, terms: Terms = NONE): Work<Received<Unchecked>> {
  checkOptions("inbox", terms, TERMS);
  return work("inbox", { topic }, terms);
}

/** Sends `body` to a new child session, and seals with its reply. */
export function child(
  body: unknown,
  options: Terms & { topic?: string; program?: ChildProgram } = NONE,
): Work<Unchecked> {
  checkOptions("child", options, ["topic", "program", ...TERMS]);
  const { topic, program } = options;
  if (program !== undefined) checkOptions("program", program, ["source", "allow"]);
  return work("session", { body: body ?? null, topic, program }, options);
}

/** Puts a question to a person, and seals with an `Answer`. */
export function ask(question: string, options: Terms & { schema?: unknown } = NONE): Work<Answer<Unchecked>> {
  checkOptions("ask", options, ["schema", ...TERMS]);
  return work("ask", { question, schema: options.schema }, options);
}

/** Runs a command, and seals with a `ShellOutput` whatever its exit code. */
export function shell(command: string, options: Terms & { cwd?: string } = NONE): Work<ShellOutput> {
  checkOptions("shell", options, ["cwd", ...TERMS]);
  return work("shell", { command, cwd: options.cwd }, options);
}

/** Sends a request, and seals with an `HttpResponse` whatever its status. */
export function http(method: string, url: string, options: Terms & HttpContent = NONE): Work<HttpResponse> {
  checkOptions("http", options, ["headers", "body", "attachment", "bodyOf", ...TERMS]);
  return work("http", { method, url, ...contentInput(options) }, options);
}

/** Calls a model on the transcript, or on `cells`, and seals with a `Completion`. */
export function model(
  call: Terms & {
    system?: string;
    tools?: Tool[];
    /** Narrows the tools that the program is allowed to those that match a pattern, such as `billing_*`. */
    allow?: readonly string[];
    cells?: Cell[];
    model?: string;
    options?: object;
    outputSchema?: object | boolean;
    /** How to work in the session's folder. The host adds it to the prompt, with what it finds there. */
    workspace?: string;
  } = NONE,
): Work<Completion<Unchecked>> {
  checkOptions("model", call, [
    "system",
    "tools",
    "allow",
    "cells",
    "model",
    "options",
    "outputSchema",
    "workspace",
    ...TERMS,
  ]);
  const { system, tools, allow, cells, model, options, outputSchema, workspace } = call;
  for (const tool of tools ?? []) checkOptions("Tool", tool, ["name", "description", "parameters", "needs"]);
  cells?.forEach(checkCell);
  const input = { system, tools, cells: cells?.map(cellJson), model, options, output_schema: outputSchema };
  return work("model", { ...input, workspace, allow }, call);
}

/** The cell to append for a model's reply. */
export function cellOf({ text, calls, opaque }: Completion): Cell {
  return { type: "assistant", text, calls: calls.map(callJson), opaque };
}

function timerInput(when: {
  ms?: number | bigint;
  at?: number | bigint | Date;
  cron?: string;
  zone?: string;
}): object {
  const { ms, at, cron, zone } = when;
  if (cron === undefined) {
    if (zone !== undefined) throw new TypeError("`zone` goes only with `cron`");
    if (ms !== undefined && at === undefined) return { ms: plain(durationMs(ms, "ms")) };
    if (at !== undefined && ms === undefined) return { at: plain(timeMs(at, "at")) };
  } else if (ms === undefined && at === undefined) {
    if (typeof cron !== "string") throw wrong("cron", "a string", cron);
    if (zone === undefined) return { cron };
    if (typeof zone !== "string") throw wrong("zone", 'a name such as "Europe/Berlin"', zone);
    return { cron, zone };
  }
  throw new TypeError("a timer takes one of `{ ms }`, `{ at }` and `{ cron }`");
}

/** As JSON would be read. */
function plain(integer: bigint): number | bigint {
  return integer > Number.MAX_SAFE_INTEGER ? integer : Number(integer);
}

function cellJson(cell: Cell): unknown {
  switch (cell.type) {
    case "user":
      return { user: contentJson(cell) };
    case "assistant":
      return {
        assistant: { text: cell.text, calls: unlessEmpty(cell.calls)?.map(callJson), opaque: cell.opaque },
      };
    case "tool-result":
      return { "tool-result": { call_id: cell.callId, content: contentJson(cell), failed: !!cell.failed } };
    default:
      return { [cell.type]: cell.text };
  }
}

function callJson(call: ToolCall): ToolCall {
  return { id: call.id, name: call.name, arguments: call.arguments };
}

function contentJson({ text, attachments }: { text: string; attachments?: Attachment[] }): unknown {
  const files = unlessEmpty(attachments)?.map((it) => ({ media_type: it.mediaType, digest: it.digest }));
  return { text, attachments: files };
}

function unlessEmpty<T>(items: T[] | undefined): T[] | undefined {
  return items?.length ? items : undefined;
}
