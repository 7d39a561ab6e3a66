// Uses of steps for tsc alone. It reports each expected error here that does not happen.

import { type Answer, type Context, Control, onMessage, step } from "flatrun-guest";
import type { HttpResponse, Received } from "flatrun-guest/executor";
import { ask, child, echo, http, inbox, race, shell, timer } from "flatrun-guest/executor";

type Tree = { name: string; below?: readonly Tree[] };

const get = http("GET", "http://flatrun.invalid/");
const url = "a";

const fetched = step((cx, it: HttpResponse, kept: { url: string; tree?: Tree }) => cx.reply([it, kept]));
const woken = step("Old", (cx, winner: Received<string> | number) => cx.reply(winner));
const taken = step((cx, message: Received<string>) => cx.reply(message));
const answered = step((cx, answer: Answer<string | null>) => cx.reply(answer));
const anything = step((cx) => cx.reply(null));
const allFetched = step.all((cx, responses: HttpResponse[]) => cx.reply(responses));
const both = step.all("Pair", (cx, results: [HttpResponse, number]) => cx.reply(results));
const two = step.first(2, (cx, results: readonly number[]) => cx.reply(results));
const again = step((cx, _: number, { n }: { n: number }) => cx.spawn(echo(n), { then: again({ n }) }));

export function accepted(cx: Context): string | undefined {
  cx.spawn(get, { then: fetched({ url, tree: { name: "a", below: [] } }), background: true });
  cx.spawn(get, { then: anything() });
  cx.spawn(child(1), { then: fetched({ url }) });
  cx.spawn([get, get], { then: fetched({ url }), join: "each", limit: 1 });
  cx.spawn([inbox("go"), timer({ ms: 1 })], { then: woken(), join: { first: 1 } });
  cx.spawn([get, get], { then: allFetched() });
  cx.spawn(new Set([get]), { then: allFetched() });
  cx.spawn([get, timer({ ms: 1 })], { then: both() });
  cx.spawn([echo(1), echo(2), echo(3)], { then: two(), join: { first: 2 } });
  cx.spawn(race(inbox("go"), timer({ ms: 1 })), { then: woken() });
  cx.spawn(ask("Why?"), { then: answered() });
  cx.cancel(both);
  if (cx.cost) throw new Control("need-elicit", {}, { then: answered() });
  return cx.get<{ at: Date }>("key")?.at;
}

export function wrongResults(cx: Context): void {
  // @ts-expect-error A command gives no response.
  cx.spawn(shell("true"), { then: fetched({ url }) });
  // @ts-expect-error A string is no time.
  cx.spawn(echo("text"), { then: woken() });
  // @ts-expect-error A list gives a list.
  cx.spawn([get, get], { then: fetched({ url }) });
  // @ts-expect-error One piece of work gives no list.
  cx.spawn(get, { then: allFetched() });
  // @ts-expect-error Nor does `each`.
  cx.spawn([get], { then: allFetched(), join: "each" });
  // @ts-expect-error The items are of another type.
  cx.spawn([shell("true")], { then: allFetched() });
  // @ts-expect-error They are in another order.
  cx.spawn([timer({ ms: 1 }), get], { then: both() });
  // @ts-expect-error The timer may win.
  cx.spawn(race(inbox("go"), timer({ ms: 1 })), { then: taken() });
  // @ts-expect-error A settlement gives an `Answer`.
  throw new Control("need-elicit", {}, { then: fetched({ url }) });
}

export function wrongCapturedValues(cx: Context): void {
  // @ts-expect-error The step is not called.
  cx.spawn(get, { then: fetched });
  // @ts-expect-error They are missing.
  fetched();
  // @ts-expect-error One is of another type.
  fetched({ url: 1 });
  // @ts-expect-error One is misspelt.
  fetched({ url, tre: undefined });
  // @ts-expect-error It captures nothing.
  woken({ url });
  // @ts-expect-error A failure's function gets the step's own.
  fetched.failed((cx, _, { tries }: { tries: number }) => cx.reply(tries));
}

// @ts-expect-error A Date comes back as a string.
step((cx, _: number, { due }: { due: Date }) => cx.reply(due));
// @ts-expect-error A small bigint comes back as a number.
step((cx, _: number, { n }: { n: bigint }) => cx.reply(n));
// @ts-expect-error A Map comes back as an object.
step((cx, result: { seen: Map<string, number> }) => cx.reply(result));
// @ts-expect-error No function comes back.
step((cx, _: number, { next }: { next: () => void }) => cx.reply(next));
// @ts-expect-error No message holds a Date.
onMessage((cx, body: { at: Date }) => cx.reply(body));
