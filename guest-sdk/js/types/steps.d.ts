import { type Context } from "./context.ts";
import { type Failure, type Joined, type Settled } from "./events.ts";
import { type Stored } from "./json.ts";
import { type Labelled, type Next, type NextAll } from "./next.ts";
/** Call it with its captured values, and give that to `then`. */
export interface Step<N, C> {
  (...captured: unknown extends C ? [] : Partial<C> extends C ? [captured?: C] : [captured: C]): N;
  /** Has `run` run in place of the step, if the work does not end ok. It returns the same step. */
  failed(run: (cx: Context, failure: Failure, captured: C) => void): Step<N, C>;
}
/** Refuses a parameter's type that JSON cannot give, such as `Date`. */
export type Arrives<T> = [Stored<T>] extends [T]
  ? unknown
  : {
      "this type does not come back from JSON": T;
    };
type Run<R, C> = ((cx: Context, result: R, captured: C) => void) & NoInfer<Arrives<R> & Arrives<C>>;
type Arguments<R, C> = [run: Run<R, C>] | [label: string, run: Run<R, C>];
type Untyped = (cx: Context, result: unknown, captured: unknown) => unknown;
/** In the order in which they were defined. */
export declare const definitions: Definition[];
export declare class Definition implements Labelled {
  #private;
  label: string | undefined;
  readonly join: Labelled["join"];
  /** It has the frames of the definition, for an error that is found later. */
  readonly origin: TypeError;
  constructor(label: string | undefined, join: Labelled["join"], run: Untyped);
  onFailure(run: Untyped): void;
  take(cx: Context, event: Joined | Settled): void;
}
/**
 * Makes a step that takes one result: of one piece of work, of each item in turn, or of a race's winner. It
 * is stored under the name that the entry file exports it by, or under `label`.
 */
export declare function step<R, C>(...labelAndRun: Arguments<R, C>): Step<Next<R>, C>;
export declare namespace step {
  var all: <R, C>(...labelAndRun: Arguments<R, C>) => Step<NextAll<R>, C>;
  var first: <R, C>(needed: number, ...labelAndRun: Arguments<R, C>) => Step<NextAll<R>, C>;
}
export {};
