// What a program's function returns is ignored. So it is an error to return what was meant to have an effect.

import { refusePromise } from "./checks.ts";
import { StepCall } from "./next.ts";
import { Abort, Control, Race } from "./outcomes.ts";

/** Each list of work and each `then` that this run has given to `cx.spawn`. */
export const spawned: unknown[] = [];

export function checkReturned(result: unknown, name: string): void {
  if (typeof result !== "object" || result === null) return;
  refusePromise(result, name);
  const used = new Set(spawned.flat());
  const items = [result instanceof Set ? [...result] : result].flat(2) as unknown[];
  for (const item of items.flatMap((it) => (it instanceof Race ? (it.racing as unknown[]) : [it]))) {
    const why = used.has(item) ? undefined : whyUnused(item);
    if (why) throw new TypeError(`\`${name}\` returned ${why}`);
  }
}

function whyUnused(item: unknown): string | undefined {
  if (typeof item !== "object" || item === null) return undefined;
  if (item instanceof Abort || item instanceof Control)
    return "an Abort or a Control, which does nothing: throw it";
  if (item instanceof StepCall) {
    return `a call of \`${item.step.label}\`, which does not run it: pass it to \`cx.spawn\` as \`then\``;
  }
  const isWork = "input" in item && typeof Reflect.get(item, "executor") === "string";
  return isWork ? "work, which does not start it: pass it to `cx.spawn`" : undefined;
}
