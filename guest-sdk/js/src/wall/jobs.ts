// The promise jobs that a call leaves behind.

import { Abort, Control } from "../outcomes.ts";
import { InvalidInput } from "../plugin.ts";
import { natives } from "./natives.ts";

const unhandled = new Map<Promise<unknown>, unknown>();

natives.onRejection((promise, reason, isHandled) => {
  if (isHandled) unhandled.delete(promise);
  else unhandled.set(promise, reason);
});

/** Runs them all, so that no effect and no error is lost. */
export function finishJobs(): void {
  natives.runJobs();
  if (unhandled.size === 0) return;
  const [cause] = unhandled.values();
  if (cause instanceof Abort || cause instanceof Control || cause instanceof InvalidInput) throw cause;
  throw new Error("a promise was rejected, and nothing handled it", { cause });
}
