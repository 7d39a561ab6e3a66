// Handlers: the functions that take messages and signals.

import { refuseSuspending } from "./checks.ts";
import type { Context } from "./context.ts";
import type { Message, Signal } from "./events.ts";
import { refuseLate } from "./loading.ts";
import type { Arrives } from "./steps.ts";

export type Handler<T, E> = (cx: Context, value: T, event: E) => void;

type Run<T, E> = Handler<T, E> & NoInfer<Arrives<T>>;

/** The handler for any topic or name is under `undefined`. */
export const messages = new Map<string | undefined, Handler<unknown, Message>>();
export const signals = new Map<string | undefined, Handler<unknown, Signal>>();

/** Has `run(cx, body, message)` take the messages on one topic, or on any that has no handler of its own. */
export function onMessage<M>(
  ...topicAndRun: [run: Run<M, Message<M>>] | [topic: string, run: Run<M, Message<M>>]
): Handler<M, Message<M>> {
  return add(messages, "topic", topicAndRun);
}

/** As `onMessage`, for `run(cx, payload, signal)`. */
export function onSignal<P>(
  ...nameAndRun: [run: Run<P, Signal>] | [name: string, run: Run<P, Signal>]
): Handler<P, Signal> {
  return add(signals, "signal", nameAndRun);
}

function add<H>(handlers: Map<string | undefined, unknown>, noun: string, given: unknown[]): H {
  const [name, run, ...more] = (typeof given[0] === "string" ? given : [undefined, ...given]) as [
    string | undefined,
    ...unknown[],
  ];
  if (more.length > 0)
    throw new TypeError(`a handler is made from a function, or from one ${noun} and a function`);
  refuseLate("a handler");
  refuseSuspending(run, "a handler");
  if (handlers.has(name)) {
    throw new TypeError(
      `another handler already takes ${name === undefined ? `any ${noun}` : `the ${noun} \`${name}\``}`,
    );
  }
  handlers.set(name, run);
  return run as H;
}
