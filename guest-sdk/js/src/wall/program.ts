// The export of the world `program`.

import * as snapshot from "flatrun:program/snapshot@0.1.0";

import { Context, type Host } from "../context.ts";
import { parse } from "../json.ts";
import { Abort, Control } from "../outcomes.ts";
import { type Call, dispatch, seatsOf, WrongSeat } from "../seats.ts";
import { describe } from "./errors.ts";
import { enterRun } from "./globals.ts";
import * as lift from "./lift.ts";
import * as lower from "./lower.ts";
import type * as wit from "./wit.ts";

export function exported(main: object): { run(env: wit.Env): wit.Outcome } {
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

function outcome(main: object, env: wit.Env): wit.Outcome {
  const effects: wit.Effect[] = [];
  try {
    dispatch(main, new Context(host(env, effects)), call(env.call));
    return { tag: "done", val: effects };
  } catch (thrown) {
    if (thrown instanceof Control) return { tag: "control", val: lower.control(thrown) };
    throw thrown;
  }
}

function call({ tag, val }: wit.Env["call"]): Call {
  if (tag === "mapper") return { seat: tag, event: lift.event(val) };
  if (tag === "compact") return { seat: "strategy", fold: lift.fold(val) };
  return { seat: tag, event: lift.event(val.event), proposals: val.proposals.map(lift.proposal) };
}

function host(env: wit.Env, effects: wit.Effect[]): Host {
  const extra = parse(env.extra) as Host["env"]["extra"];
  const name = extra.program ?? "";
  const { session, seed, settings } = env;
  const { optional, text, u32, u64 } = lower;
  return {
    env: { session, name, nowMs: Number(env.nowMs), seed, views: lift.views(env.views), settings, extra },
    get: (key) => snapshot.get(text(key, "key")) ?? undefined,
    scan: (prefix, after, limit) =>
      snapshot.scan(text(prefix, "prefix"), optional(after, "after", text), limit),
    cells: (start, limit) => snapshot.cells(u64(start, "start"), u32(limit, "end")).map(lift.cell),
    blob: (digest, offset, length) =>
      snapshot.blob(text(digest, "digest"), u64(offset, "offset"), u32(length, "length")) ?? undefined,
    push: (effect) => effects.push(lower.effect(effect)),
  };
}
