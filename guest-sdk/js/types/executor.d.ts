import type { Cell, ToolCall } from "./cells.ts";
import { type HttpContent, type HttpResponse } from "./http.ts";
import type { Stored } from "./json.ts";
import { type Answer, Race, type Unchecked, type Work } from "./outcomes.ts";
import { type Terms } from "./work.ts";
export { bytesOf } from "./http.ts";
export type { Answer, HttpResponse };
/** The message that `inbox` took. */
export interface Received<M = unknown> {
  body: M;
  topic: string;
  id: string;
  sender: string;
  attachments: {
    media_type: string;
    digest: string;
  }[];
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
  calls: (ToolCall & {
    invalid?: string;
  })[];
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
  usage: {
    input_tokens: number;
    output_tokens: number;
    cached_tokens?: number;
    cache_write_tokens?: number;
  };
  /** What it cost in US dollars, if the model has a price. */
  cost_usd?: number;
}
/** The step takes the winner's result, and `cx.index` is its place. The rest are cancelled. */
export declare function race<W extends Work[]>(...items: W): Race<W[number]>;
/** Seals with `value`. */
export declare function echo<T>(value: T, terms?: Terms): Work<Stored<T>>;
/**
 * Waits for `ms`, until `at`, or until the next time that `cron` names in `zone`, which is UTC by default.
 * It fires once, and seals with the time when it fired. Times are in Unix milliseconds.
 */
export declare function timer(
  when:
    | {
        ms: number | bigint;
      }
    | {
        at: number | bigint | Date;
      }
    | {
        cron: string;
        zone?: string;
      },
  terms?: Terms,
): Work<number>;
/** Takes the oldest message on `topic`, and seals with it as `Received`. */
export declare function inbox(topic: string, terms?: Terms): Work<Received<Unchecked>>;
/** Sends `body` to a new child session, and seals with its reply. */
export declare function child(
  body: unknown,
  options?: Terms & {
    topic?: string;
    program?: ChildProgram;
  },
): Work<Unchecked>;
/** Puts a question to a person, and seals with an `Answer`. */
export declare function ask(
  question: string,
  options?: Terms & {
    schema?: unknown;
  },
): Work<Answer<Unchecked>>;
/** Runs a command, and seals with a `ShellOutput` whatever its exit code. */
export declare function shell(
  command: string,
  options?: Terms & {
    cwd?: string;
  },
): Work<ShellOutput>;
/** Sends a request, and seals with an `HttpResponse` whatever its status. */
export declare function http(method: string, url: string, options?: Terms & HttpContent): Work<HttpResponse>;
/** Calls a model on the transcript, or on `cells`, and seals with a `Completion`. */
export declare function model(
  call?: Terms & {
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
  },
): Work<Completion<Unchecked>>;
/** The cell to append for a model's reply. */
export declare function cellOf({ text, calls, opaque }: Completion): Cell;
