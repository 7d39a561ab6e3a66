// The program that the tests talk to. Each topic does one thing.
import { Abort, type Context, onMessage, onSignal, step } from "flatrun-guest";

type Work = { executor: string; input: unknown; retries?: number; timeoutMs?: number };

export const add = onMessage("add", (cx, amount: number) => {
  const total = (cx.get<number>("total") ?? 0) + amount;
  cx.set("total", total);
  cx.reply(total);
});

export const attached = onMessage("attached", (cx, _: null, message) => {
  cx.reply(message.attachments.map((attachment) => [...cx.bytes(attachment)]));
});

export const abort = onMessage("abort", () => {
  throw new Abort("as asked");
});

// Its retry takes as long as the work does.
export const workThenAbort = onMessage("work-then-abort", (cx, items: Work[]) => {
  cx.spawn(items, { then: givenUp() });
});

export const givenUp = step.all(() => {
  throw new Abort("as asked");
});

export const spin = onMessage("spin", () => {
  for (;;);
});

// The host signals the end of a standing program.
export const ended = onSignal("program-ended", () => undefined);

// Runs a batch, and replies with its results or with its first failure.
export const work = onMessage("work", (cx, items: Work[]) => {
  cx.spawn(items, { then: worked() });
});

export const worked = step
  .all((cx, results: unknown[]) => {
    cx.reply(results);
  })
  .failed((cx, { kind, message }) => {
    cx.reply({ kind, message });
  });

// Runs one piece of work after another, and replies with their results.
type Chain = { left: Work[]; results: unknown[] };

export const chain = onMessage("chain", (cx, left: Work[]) => {
  goOn(cx, { left, results: [] });
});

function goOn(cx: Context, { left: [next, ...left], results }: Chain): void {
  if (next === undefined) cx.reply(results);
  else cx.spawn(next, { then: chained({ left, results }) });
}

export const chained = step((cx, result: unknown, { left, results }: Chain) => {
  goOn(cx, { left, results: [...results, result] });
});
