// The export of the world `program`.

import * as snapshot from "flatrun:program/snapshot@0.1.0";

import { Context, type Host } from "../context.ts";
import type { Mapper, Reducer, Strategy } from "../index.ts";
import { parse } from "../json.ts";
import { Abort, Control } from "../outcomes.ts";
import { describe, refusePromise } from "./errors.ts";
import { enterRun } from "./globals.ts";
import * as lift from "./lift.ts";
import * as lower from "./lower.ts";
import type * as wit from "./wit.ts";

interface Main {
  mapper?: Mapper;
  reducer?: Reducer;
  strategy?: Strategy;
}

const SEATS = { mapper: "mapper", reducer: "reducer", strategy: "compact strategy" } as const;

/** No line of the author's is to blame, so it has no frames. */
class WrongSeat extends Error {}

export function exported(main: Main): { run(env: wit.Env): wit.Outcome } {
  if (seatsOf(main).length === 0) {
    throw new TypeError("src/main exports no function named `mapper`, `reducer` or `strategy`");
  }
  return {
    run(env) {
      enterRun(env.seed);
      try {
        return outcome(main, env);
      } catch (thrown) {
        if (thrown instanceof Abort) return lower.abort(String(thrown.message));
        return lower.fault(thrown instanceof WrongSeat ? thrown.message : describe(thrown));
      }
    },
  };
}

function seatsOf(main: Main): string[] {
  const seats = Object.entries(SEATS).filter(([name]) => typeof main[name as keyof Main] === "function");
  return seats.map(([, seat]) => seat);
}

function outcome(main: Main, env: wit.Env): wit.Outcome {
  const effects: wit.Effect[] = [];
  try {
    call(main, new Context(host(env, effects)), env.call);
    return { tag: "done", val: effects };
  } catch (thrown) {
    if (thrown instanceof Control) return { tag: "control", val: lower.control(thrown) };
    throw thrown;
  }
}

function call(main: Main, cx: Context, { tag, val }: wit.Env["call"]): void {
  const name = tag === "compact" ? "strategy" : tag;
  if (tag === "mapper" && main.mapper) return refusePromise(main.mapper(cx, lift.event(val)), name);
  if (tag === "compact" && main.strategy) return refusePromise(main.strategy(cx, lift.fold(val)), name);
  if (tag === "reducer" && main.reducer) {
    return refusePromise(main.reducer(cx, lift.event(val.event), val.proposals.map(lift.proposal)), name);
  }
  const writtenAs = seatsOf(main).join(" and a ");
  throw new WrongSeat(`this program is a ${writtenAs}, but the config runs it as a ${SEATS[name]}`);
}

function host(env: wit.Env, effects: wit.Effect[]): Host {
  const { program: name = "" } = parse(env.extra) as { program?: string };
  const { session, seed, settings } = env;
  const { optional, text, u32, u64 } = lower;
  return {
    env: { session, name, nowMs: Number(env.nowMs), seed, views: lift.views(env.views), settings },
    get: (key) => snapshot.get(text(key, "key")) ?? undefined,
    scan: (prefix, after, limit) =>
      snapshot.scan(text(prefix, "prefix"), optional(after, "after", text), limit),
    cells: (start, limit) => snapshot.cells(u64(start, "start"), u32(limit, "end")).map(lift.cell),
    blob: (digest, offset, length) =>
      snapshot.blob(text(digest, "digest"), u64(offset, "offset"), u32(length, "length")) ?? undefined,
    push: (effect) => effects.push(lower.effect(effect)),
  };
}
