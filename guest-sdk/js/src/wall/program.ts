// One run of a program.

import { Context } from "../context.ts";
import { parse } from "../json.ts";
import { Abort, Control } from "../outcomes.ts";
import { dispatch, WrongSeat } from "../seats.ts";
import { describe } from "./errors.ts";
import { RunHost } from "./host.ts";
import { finishJobs } from "./jobs.ts";
import * as lift from "./lift.ts";
import * as lower from "./lower.ts";
import { seedRandom } from "./random.ts";
import type * as wire from "./wire.ts";

export function run(main: object, env: string): string {
  try {
    return outcome(main, parse(env) as wire.Env);
  } catch (thrown) {
    if (thrown instanceof Abort)
      return lower.object({ abort: lower.quoted(String(thrown.message), "reason") });
    return JSON.stringify({ fault: thrown instanceof WrongSeat ? thrown.message : describe(thrown) });
  }
}

function outcome(main: object, env: wire.Env): string {
  const host = new RunHost(env);
  seedRandom(env.seed);
  try {
    dispatch(main, new Context(host), lift.call(env.call));
    finishJobs();
    return `{"done":[${host.effects.join()}]}`;
  } catch (thrown) {
    if (thrown instanceof Control) return lower.control(thrown);
    throw thrown;
  }
}
