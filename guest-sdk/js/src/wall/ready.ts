// What the engine makes at first use, each run would make again. So it is made once, as the SDK boots.

import { Context } from "../context.ts";
import { echo } from "../executor.ts";
import { parse } from "../json.ts";
import { StepCall } from "../next.ts";
import { spawned } from "../returns.ts";
import { RunHost } from "./host.ts";
import * as lift from "./lift.ts";
import { natives } from "./natives.ts";
import type * as wire from "./wire.ts";

const FACTS = '"session":"","now_ms":0,"seed":"0","settings":{},"views":{"turn":0},"extra":{"program":""}';
const MESSAGE = '{"message":{"id":"","sender":"","topic":"","body":0,"delivery":"","opens_turn":true}}';
const JOINED =
  '{"joined":{"after":{"label":"","captured":0},"seals":[{"index":0,"seal":{"ok":0}}],"remaining":0}}';

/** The engine forgets a shape, which is an order of keys, when the last object that has it is gone. */
export function keepUsualShapes(): void {
  const then = new StepCall({ label: "", join: undefined }, "null") as never;
  keepShapes({ then });
  for (const event of [JOINED, MESSAGE]) {
    const env = parse(`{${FACTS},"call":{"mapper":${event}}}`) as wire.Env;
    const host = new RunHost(env);
    const cx = new Context(host);
    keepShapes([host, cx, lift.call(env.call)]);
    host.push = keepShapes;
    cx.spawn(echo(0), { then });
    cx.set("", 0);
    cx.reply(0);
  }
  spawned.length = 0;
}

function keepShapes(value: unknown): void {
  if (typeof value !== "object" || value === null) return;
  if (!Array.isArray(value)) natives.keepShapes(value);
  Object.values(value).forEach(keepShapes);
}

/** The engine makes each built-in function when it is first read. Those that most runs call lie together. */
export function makeBuiltIns(): void {
  const iterators = [[].values(), new Map().values(), new Set().values(), ""[Symbol.iterator]()];
  const found = new Set<unknown>([natives, Array.prototype, String.prototype, Map.prototype, ...iterators]);
  for (const holder of found.add(globalThis)) {
    if (Object(holder) !== holder) continue;
    found.add(Object.getPrototypeOf(holder));
    for (const key of Reflect.ownKeys(holder as object)) {
      found.add(Object.getOwnPropertyDescriptor(holder, key)?.value);
    }
  }
}
