import type { Context } from "./context.ts";
import type { Message, Signal } from "./events.ts";
import type { Arrives } from "./steps.ts";
export type Handler<T, E> = (cx: Context, value: T, event: E) => void;
type Run<T, E> = Handler<T, E> & NoInfer<Arrives<T>>;
/** The handler for any topic or name is under `undefined`. */
export declare const messages: Map<string | undefined, Handler<unknown, Message<unknown>>>;
export declare const signals: Map<string | undefined, Handler<unknown, Signal>>;
/** Has `run(cx, body, message)` take the messages on one topic, or on any that has no handler of its own. */
export declare function onMessage<M>(
  ...topicAndRun: [run: Run<M, Message<M>>] | [topic: string, run: Run<M, Message<M>>]
): Handler<M, Message<M>>;
/** As `onMessage`, for `run(cx, payload, signal)`. */
export declare function onSignal<P>(
  ...nameAndRun: [run: Run<P, Signal>] | [name: string, run: Run<P, Signal>]
): Handler<P, Signal>;
export {};
