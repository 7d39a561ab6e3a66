// Which of a program's functions a run calls.

import { refuseSuspending } from "./checks.ts";
import { type Context, serving } from "./context.ts";
import type { Event, Fold } from "./events.ts";
import { messages, signals } from "./handlers.ts";
import { endLoading } from "./loading.ts";
import { stepOf } from "./next.ts";
import type { Proposal } from "./outcomes.ts";
import { checkReturned } from "./returns.ts";
import { type Definition, definitions } from "./steps.ts";

/** The seat that the config runs the program in, with what that seat is told. */
export type Call =
  | { seat: "mapper"; event: Event }
  | { seat: "reducer"; event: Event; proposals: Proposal[] }
  | { seat: "strategy"; fold: Fold };

type Seat = Call["seat"];

interface Program {
  seats: Seat[];
  /** The functions that are exported under a seat's own name. */
  single: Partial<Record<Seat, (cx: Context, ...told: unknown[]) => unknown>>;
  steps: Map<string, Definition>;
}

const SEATS = { mapper: "mapper", reducer: "reducer", strategy: "compact strategy" } as const;

let program: Program | undefined;

/** No function takes this seat or event. No line of the author's is to blame, so it has no frames. */
export class WrongSeat extends Error {}

/** The seats that the module was written for. Call it once the module has run, for the errors of loading. */
export function seatsOf(main: object): string[] {
  return (program ??= load(main)).seats.map((seat) => SEATS[seat]);
}

export function dispatch(main: object, cx: Context, call: Call): void {
  const { seats, single, steps } = (program ??= load(main));
  if (!seats.includes(call.seat)) {
    const writtenAs = seatsOf(main).join(" and a ");
    throw new WrongSeat(`this program is a ${writtenAs}, but the config runs it as a ${SEATS[call.seat]}`);
  }
  const run = single[call.seat];
  if (call.seat === "strategy") {
    serving.fold = call.fold;
    if (!toStep(steps, cx, call.fold.joined)) checkReturned(run?.(cx, call.fold), call.seat);
  } else if (call.seat === "reducer") {
    // A join that comes with proposals is a mapper's, whatever its label.
    if (call.proposals.length > 0 || !toStep(steps, cx, call.event)) {
      checkReturned(run?.(cx, call.event, call.proposals), call.seat);
    }
  } else if (!toStep(steps, cx, call.event) && !toHandler(cx, call.event)) {
    if (run) checkReturned(run(cx, call.event), call.seat);
    else refuse(steps, cx, call.event);
  }
}

function load(main: object): Program {
  endLoading();
  const steps = labelSteps(main);
  const handlers: unknown[] = [...messages.values(), ...signals.values()];
  const single: Program["single"] = {};
  for (const seat of Object.keys(SEATS) as Seat[]) {
    const run = Reflect.get(main, seat) as Program["single"][Seat];
    if (typeof run !== "function" || stepOf.has(run) || handlers.includes(run)) continue;
    refuseSuspending(run, `\`${seat}\``);
    single[seat] = run;
  }
  const seats = Object.keys(single) as Seat[];
  if (!single.mapper && (handlers.length > 0 || (steps.size > 0 && seats.length === 0)))
    seats.unshift("mapper");
  return { seats, single, steps };
}

/** By their exported names, which a bundler keeps. It may change a function's own. */
function labelSteps(main: object): Program["steps"] {
  const steps: Program["steps"] = new Map();
  const exported = Object.entries(main) as [string, object][];
  for (const step of definitions) {
    const fail = (message: string) => Object.assign(step.origin, { message });
    if (step.label === undefined) {
      const [name, other] = exported.filter(([, value]) => stepOf.get(value) === step).map(([key]) => key);
      if (name === undefined) throw fail("a step must be exported from the entry file, or be given a label");
      if (other) throw fail(`a step that is exported as both \`${name}\` and \`${other}\` needs a label`);
      step.label = name;
    }
    if (steps.has(step.label)) throw fail(`another step already has the label \`${step.label}\``);
    steps.set(step.label, step);
  }
  return steps;
}

function toStep(steps: Program["steps"], cx: Context, event: Event | undefined): boolean {
  if (event?.type !== "joined" && event?.type !== "settled") return false;
  const step = event.after && steps.get(event.after.label);
  step?.take(cx, event);
  return step !== undefined;
}

function toHandler(cx: Context, event: Event): boolean {
  if (event.type === "message") {
    const run = messages.get(event.topic) ?? messages.get(undefined);
    checkReturned(run?.(cx, event.body, event), event.topic);
    return run !== undefined;
  }
  if (event.type !== "signal") return false;
  const run = signals.get(event.name) ?? signals.get(undefined);
  checkReturned(run?.(cx, event.payload, event), event.name);
  return run !== undefined;
}

/** A program hears each signal that it emits, and each settlement, whether or not it asked to. */
function refuse(steps: Program["steps"], cx: Context, event: Event): void {
  if (event.type === "message") {
    throw new WrongSeat(
      `no handler takes the topic \`${event.topic}\`: this program takes ${listed(messages)}`,
    );
  } else if (event.type === "signal") {
    if (event.source === cx.name) return;
    throw new WrongSeat(
      `no handler takes the signal \`${event.name}\`: this program takes ${listed(signals)}`,
    );
  } else if (event.after) {
    throw new WrongSeat(`no step has the label \`${event.after.label}\`: this program has ${listed(steps)}`);
  }
}

function listed(functions: Map<string | undefined, unknown>): string {
  return Array.from(functions.keys(), (name) => `\`${name}\``).join(", ") || "none";
}
