// What a run reads from the host, and the effects that it has asked for.

import type { Cell } from "../cells.ts";
import type { Host, Views } from "../context.ts";
import { parse } from "../json.ts";
import type { Effect } from "../outcomes.ts";
import * as lift from "./lift.ts";
import { effect, quoted, text, u32, u64 } from "./lower.ts";
import { natives } from "./natives.ts";
import type * as wire from "./wire.ts";

export class RunHost implements Host {
  readonly env: wire.Env;
  /** The JSON of each. */
  readonly effects: string[] = [];

  constructor(env: wire.Env) {
    this.env = env;
  }

  views(): Views {
    return lift.views(this.env.views);
  }

  get(key: string): string | undefined {
    return natives.askText("get", text(key, "key"));
  }

  scan(prefix: string, after: string | undefined, limit: number): ReturnType<Host["scan"]> {
    const range = [quoted(prefix, "prefix"), after == null ? "null" : quoted(after, "after"), limit];
    const page = parse(natives.askText("scan", `[${range}]`) ?? "[]") as [string, string][];
    return page.map((entry) => ({ key: entry[0], value: entry[1] }));
  }

  cells(start: number, limit: number): Cell[] {
    const page = natives.askText("cells", `[${u64(start, "start")},${u32(limit, "end")}]`);
    return (parse(page ?? "[]") as wire.Cell[]).map(lift.cell);
  }

  blob(digest: string, offset: number, length: number): Uint8Array | undefined {
    const range = [quoted(digest, "digest"), u64(offset, "offset"), u32(length, "length")];
    return natives.askBytes("blob", `[${range}]`);
  }

  push(it: Effect): void {
    this.effects.push(effect(it));
  }
}
