// One run of a program.

import { Context, type Host } from "../context.ts";
import { stringify } from "../json.ts";
import { Abort, Control } from "../outcomes.ts";
import { dispatch, WrongSeat } from "../seats.ts";
import { describe } from "./errors.ts";
import { finishJobs } from "./jobs.ts";
import * as lift from "./lift.ts";
import * as lower from "./lower.ts";
import { quoted, text, u32, u64 } from "./lower.ts";
import { natives } from "./natives.ts";
import { seedRandom } from "./random.ts";
import * as wire from "./wire.ts";

export function run(main: object, env: string): string {
  try {
    return outcome(main, wire.read(env));
  } catch (thrown) {
    if (thrown instanceof Abort) return lower.object({ abort: quoted(String(thrown.message), "reason") });
    return JSON.stringify({ fault: thrown instanceof WrongSeat ? thrown.message : describe(thrown) });
  }
}

function outcome(main: object, env: wire.Env): string {
  const effects: string[] = [];
  const seed = BigInt(env.seed);
  seedRandom(seed);
  try {
    dispatch(main, new Context(host(env, seed, effects)), lift.call(env.call));
    finishJobs();
    return `{"done":[${effects.join()}]}`;
  } catch (thrown) {
    if (thrown instanceof Control) return lower.control(thrown);
    throw thrown;
  }
}

function host({ session, now_ms, settings, views, extra }: wire.Env, seed: bigint, effects: string[]): Host {
  const env = {
    session,
    name: extra.program ?? "",
    nowMs: Number(now_ms),
    seed,
    views: lift.views(views),
    extra,
    get settings() {
      return stringify(settings);
    },
  };
  return { env, get, scan, cells, blob, push: (effect) => effects.push(lower.effect(effect)) };
}

function get(key: string): string | undefined {
  return natives.askText("get", text(key, "key"));
}

function scan(prefix: string, after: string | undefined, limit: number): ReturnType<Host["scan"]> {
  const range = [quoted(prefix, "prefix"), after == null ? "null" : quoted(after, "after"), limit];
  const page = JSON.parse(natives.askText("scan", `[${range}]`) ?? "[]") as [string, string][];
  return page.map(([key, value]) => ({ key, value }));
}

function cells(start: number, limit: number): ReturnType<Host["cells"]> {
  const page = natives.askText("cells", `[${u64(start, "start")},${u32(limit, "end")}]`);
  return wire.read<wire.Cell[]>(page ?? "[]").map(lift.cell);
}

function blob(digest: string, offset: number, length: number): Uint8Array | undefined {
  const range = [quoted(digest, "digest"), u64(offset, "offset"), u32(length, "length")];
  return natives.askBytes("blob", `[${range}]`);
}
