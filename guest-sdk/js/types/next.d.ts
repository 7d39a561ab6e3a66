import type { Continuation, Join } from "./outcomes.ts";
/** What a step is known by. An exported step gets its label once the whole module has run. */
export interface Labelled {
  label: string | undefined;
  /** The rule of the list whose results it takes. A step that takes one result has none. */
  readonly join:
    | "all"
    | {
        first: number;
      }
    | undefined;
}
declare const TAKES: unique symbol;
/** What runs next, and takes one result of the type `R`. Calling a `step` makes one. */
export interface Next<R> {
  readonly [TAKES]: {
    one: (result: R) => void;
  };
}
/** What runs next, and takes several results. Calling a `step.all` or a `step.first` makes one. */
export interface NextAll<R> {
  readonly [TAKES]: {
    all: (results: R) => void;
  };
}
/** The object behind `Next` and `NextAll`. */
export declare class StepCall {
  readonly step: Labelled;
  /** As JSON. */
  readonly captured: string;
  constructor(step: Labelled, captured: string);
  toJSON(): Continuation;
}
/** The step behind each function that `step` has returned. */
export declare const stepOf: WeakMap<object, Labelled>;
/** `join` is that of a list of work. There is none where there is only one result. */
export declare function continuationOf(then: object | undefined, join?: Join): Continuation | undefined;
export {};
