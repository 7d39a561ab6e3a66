// Which of a module's exports a run calls.

import { refusePromise } from "./checks.ts";
import type { Context } from "./context.ts";
import type { Event, Fold } from "./events.ts";
import type { Mapper, Reducer, Strategy } from "./index.ts";
import type { Proposal } from "./outcomes.ts";

/** The seat that the config runs the program in, with what that seat is told. */
export type Call =
  | { seat: "mapper"; event: Event }
  | { seat: "reducer"; event: Event; proposals: Proposal[] }
  | { seat: "strategy"; fold: Fold };

interface Main {
  mapper?: Mapper;
  reducer?: Reducer;
  strategy?: Strategy;
}

const SEATS = { mapper: "mapper", reducer: "reducer", strategy: "compact strategy" } as const;

/** No line of the author's is to blame, so it has no frames. */
export class WrongSeat extends Error {}

/** The seats that the module was written for. Call it once, after the module has run: it may throw. */
export function seatsOf(main: object): string[] {
  const seats = Object.entries(SEATS).filter(([name]) => typeof Reflect.get(main, name) === "function");
  return seats.map(([, seat]) => seat);
}

export function dispatch(main: object, cx: Context, call: Call): void {
  const { mapper, reducer, strategy }: Main = main;
  if (call.seat === "mapper" && mapper) return refusePromise(mapper(cx, call.event), call.seat);
  if (call.seat === "strategy" && strategy) return refusePromise(strategy(cx, call.fold), call.seat);
  if (call.seat === "reducer" && reducer) {
    return refusePromise(reducer(cx, call.event, call.proposals), call.seat);
  }
  const writtenAs = seatsOf(main).join(" and a ");
  throw new WrongSeat(`this program is a ${writtenAs}, but the config runs it as a ${SEATS[call.seat]}`);
}
