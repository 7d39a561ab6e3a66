// Steps: the named functions that take the results of work.

import { refuseSuspending, wrong } from "./checks.ts";
import { type Context, serving } from "./context.ts";
import {
  abortFor,
  type Failure,
  failureOf,
  isOk,
  type Joined,
  type Seal,
  type Settled,
  valueOf,
} from "./events.ts";
import { type Stored, stringifyExactly } from "./json.ts";
import { refuseLate } from "./loading.ts";
import { type Labelled, type Next, type NextAll, StepCall, stepOf } from "./next.ts";
import { checkReturned } from "./returns.ts";

/** Call it with its captured values, and give that to `then`. */
export interface Step<N, C> {
  (...captured: unknown extends C ? [] : Partial<C> extends C ? [captured?: C] : [captured: C]): N;
  /** Has `run` run in place of the step, if the work does not end ok. It returns the same step. */
  failed(run: (cx: Context, failure: Failure, captured: C) => void): Step<N, C>;
}

/** Refuses a parameter's type that JSON cannot give, such as `Date`. */
export type Arrives<T> = [Stored<T>] extends [T] ? unknown : { "this type does not come back from JSON": T };

type Run<R, C> = ((cx: Context, result: R, captured: C) => void) & NoInfer<Arrives<R> & Arrives<C>>;
type Arguments<R, C> = [run: Run<R, C>] | [label: string, run: Run<R, C>];
type Untyped = (cx: Context, result: unknown, captured: unknown) => unknown;

/** In the order in which they were defined. */
export const definitions: Definition[] = [];

export class Definition implements Labelled {
  label: string | undefined;
  readonly join: Labelled["join"];
  /** It has the frames of the definition, for an error that is found later. */
  readonly origin = new TypeError();
  readonly #run: Untyped;
  #failed: Untyped | undefined;

  constructor(label: string | undefined, join: Labelled["join"], run: Untyped) {
    this.label = label;
    this.join = join;
    this.#run = run;
  }

  onFailure(run: Untyped): void {
    refuseLate("a failure's function");
    refuseSuspending(run, "a failure's function");
    if (this.#failed) throw new TypeError("a step has only one function for its failures");
    this.#failed = run;
  }

  take(cx: Context, event: Joined | Settled): void {
    const captured = event.after?.captured ?? {};
    if (event.type === "settled") {
      return this.#call(this.#run, cx, { restart: event.restart, payload: event.payload }, captured);
    }
    // An empty list with the join `each` has no item to run for.
    if (!this.join && event.seals.length === 0) return;
    const good = event.seals.filter(isOk);
    const bad = this.#atFault(event.seals, good.length);
    serving.remaining = event.remaining;
    serving.index = (bad ?? (this.join ? undefined : good[0]))?.index;
    if (!bad) {
      return this.#call(this.#run, cx, this.join ? good.map(valueOf) : good[0]?.result, captured);
    }
    if (!this.#failed) throw abortFor(bad);
    this.#call(this.#failed, cx, failureOf(bad, event.seals), captured);
  }

  #call(run: Untyped, cx: Context, result: unknown, captured: unknown): void {
    checkReturned(run(cx, result, captured), this.label ?? "");
  }

  /** The seal that keeps the step from running. */
  #atFault(seals: Seal[], good: number): Exclude<Seal, { type: "ok" }> | undefined {
    const needed = this.join === "all" ? seals.length : (this.join?.first ?? 1);
    if (good >= needed) return undefined;
    const bad = seals.filter((seal) => seal.type !== "ok");
    if (bad.length === 0) {
      throw new RangeError(`the batch had ${seals.length} items, and \`${this.label}\` needs ${needed}`);
    }
    // Once too few can succeed, the host cancels the rest, which are not the cause.
    return (this.join === "all" ? undefined : bad.find((seal) => seal.type !== "cancelled")) ?? bad[0];
  }
}

/**
 * Makes a step that takes one result: of one piece of work, of each item in turn, or of a race's winner. It
 * is stored under the name that the entry file exports it by, or under `label`.
 */
export function step<R, C>(...labelAndRun: Arguments<R, C>): Step<Next<R>, C> {
  return define(undefined, labelAndRun);
}

/** Makes a step that takes the results of a list of work, in item order. */
step.all = <R, C>(...labelAndRun: Arguments<R, C>): Step<NextAll<R>, C> => define("all", labelAndRun);

/** Makes a step that takes the results that met the join `{ first: needed }`, in item order. */
step.first = <R, C>(needed: number, ...labelAndRun: Arguments<R, C>): Step<NextAll<R>, C> => {
  if (!Number.isInteger(needed)) throw wrong("needed", "an integer", needed);
  return define({ first: needed }, labelAndRun);
};

function define<N, C>(join: Labelled["join"], given: unknown[]): Step<N, C> {
  const [label, run, ...more] = typeof given[0] === "string" ? given : [undefined, ...given];
  if (more.length > 0) throw new TypeError("a step is made from a function, or from a label and a function");
  refuseLate("a step");
  refuseSuspending(run, "a step");
  const definition = new Definition(label as string | undefined, join, run as Untyped);
  const made = (...values: unknown[]) => new StepCall(definition, capture(values));
  made.failed = (failed: Untyped) => (definition.onFailure(failed), made);
  definitions.push(definition);
  stepOf.set(made, definition);
  return made as unknown as Step<N, C>;
}

/** Written at once, so that a value which would not come back as it is fails at its own line. */
function capture(given: unknown[]): string {
  const values = given[0] === undefined ? {} : given[0];
  if (typeof values !== "object" || values === null || Array.isArray(values) || given.length > 1) {
    throw wrong(
      "captured",
      "one object of named values",
      given.length > 1 ? [values, ...given.slice(1)] : values,
    );
  }
  const text = stringifyExactly(values, "captured");
  return text === "{}" ? "null" : text;
}
