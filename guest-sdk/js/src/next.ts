// A step with its captured values, as `then` takes it.

import { parse, Written } from "./json.ts";
import type { Continuation, Join } from "./outcomes.ts";

/** What a step is known by. An exported step gets its label once the whole module has run. */
export interface Labelled {
  label: string | undefined;
  /** The rule of the list whose results it takes. A step that takes one result has none. */
  readonly join: "all" | { first: number } | undefined;
}

declare const TAKES: unique symbol;

/** What runs next, and takes one result of the type `R`. Calling a `step` makes one. */
export interface Next<R> {
  readonly [TAKES]: { one: (result: R) => void };
}

/** What runs next, and takes several results. Calling a `step.all` or a `step.first` makes one. */
export interface NextAll<R> {
  readonly [TAKES]: { all: (results: R) => void };
}

/** The object behind `Next` and `NextAll`. */
export class StepCall {
  readonly step: Labelled;
  /** As JSON. */
  readonly captured: string;

  constructor(step: Labelled, captured: string) {
    this.step = step;
    this.captured = captured;
  }

  toJSON(): Continuation {
    return { label: this.step.label ?? "", captured: parse(this.captured) };
  }
}

/** The step behind each function that `step` has returned. */
export const stepOf = new WeakMap<object, Labelled>();

/** `join` is that of a list of work. There is none where there is only one result. */
export function continuationOf(then: object | undefined, join?: Join): Continuation | undefined {
  const uncalled = then && stepOf.get(then);
  if (uncalled) {
    throw new TypeError(
      `\`then\` must be a call of the step \`${uncalled.label}\` with its captured values, if any`,
    );
  }
  if (!(then instanceof StepCall)) return then as Continuation | undefined;
  // A join does not say what its rule was, so the step reads it by the rule that it was declared with.
  if (!fits(join, then.step.join)) {
    const given = maker(join);
    const gives = given === "step(…)" ? "one result" : "a list of results";
    throw new TypeError(`\`${then.step.label}\` would be given ${gives}, so it must be made with ${given}`);
  }
  return { label: then.step.label ?? "", captured: new Written(then.captured) };
}

function fits(given: Join | undefined, taken: Labelled["join"]): boolean {
  if (given === taken || maker(given) === maker(taken)) return true;
  return taken === undefined && maker(given) === maker({ first: 1 });
}

function maker(join: Join | undefined): string {
  if (join === undefined || join === "each") return "step(…)";
  return join === "all" ? "step.all(…)" : `step.first(${join.first}, …)`;
}
