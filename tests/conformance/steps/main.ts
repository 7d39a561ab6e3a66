// The conformance program for handlers and steps, in TypeScript.

import { type Answer, Control, onMessage, onSignal, step, type Strategy } from "flatrun-guest";
import { type Completion, echo, inbox, model, race, type Received, timer } from "flatrun-guest/executor";

type Note = { note: string };
type Count = { count: number | bigint };

const language = "js";
const note = "żółć 世界 🦀";
const count = 2n ** 64n - 1n;

export const chain = onMessage("chain", (cx, start: number) => {
  cx.spawn(echo(start), { then: added({ amount: 10 }) });
});

export const added = step((cx, result: number, { amount }: { amount: number }) => {
  cx.spawn(echo(result + amount), { then: finished() });
});

export const finished = step((cx, result: number) => cx.reply(result));

export const fan = onMessage("fan", (cx, numbers: number[]) => {
  const work = numbers.map((number) => echo(number));
  cx.spawn(work, { then: gathered({ note }) });
});

export const fanFails = onMessage("fan-fails", (cx) => {
  cx.spawn([echo(1), { executor: "unknown", input: null }], { then: gathered({ note }) });
});

export const gathered = step.all((cx, results: number[], { note }: Note) => cx.reply({ results, note }));

export const each = onMessage("each", (cx, numbers: number[]) => {
  const work = numbers.map((number) => echo(number));
  cx.spawn(work, { join: "each", then: counted() });
});

export const counted = step((cx, result: number) => cx.set(`each/${cx.index}`, [result, cx.remaining]));

export const wait = onMessage("wait", (cx, ms: number) => {
  cx.spawn(race(inbox("go"), timer({ ms })), { then: woken({ note, count }) });
});

export const woken = step((cx, winner: Received<string> | number, { note, count }: Note & Count) => {
  const body = typeof winner === "number" ? null : winner.body;
  cx.reply({ language, index: cx.index, body, note, count });
});

export const cancel = onMessage("cancel", (cx) => {
  cx.cancel(woken);
  cx.reply("cancelled");
});

export const quorum = onMessage("quorum", (cx) => {
  cx.spawn([echo(1), timer({ ms: 3_600_000 }), echo(2)], { join: { first: 2 }, then: agreed() });
});

export const agreed = step.first(2, (cx, results: number[]) => cx.reply(results));

export const attempt = onMessage("try", (cx, executor: string) => {
  cx.spawn({ executor, input: 1 }, { then: tried({ note }) });
});

export const tried = step((cx, result: number, { note }: Note) => {
  cx.reply({ result, note });
}).failed((cx, { kind, index }, { note }) => {
  cx.reply({ kind, index, note });
});

export const renamed = onMessage("renamed", (cx) => {
  cx.spawn(inbox("go"), { then: resumed({ note, count }) });
});

export const resumed = step("Resume", (cx, { body }: Received<string>, { note, count }: Note & Count) => {
  cx.reply({ language, body, note, count });
});

export const question = onMessage("raise", (_, meta) => {
  throw new Control("need-elicit", meta, { then: answered({ note }) });
});

export const answered = step((cx, { restart, payload }: Answer, { note }: Note) => {
  cx.reply({ restart, payload, note });
});

export const whole = onMessage("whole", (cx, _: number, { topic, body }) => cx.reply({ topic, body }));

export const emit = onMessage("emit", (cx, body: number) => {
  cx.emit("unheard");
  cx.emit("ping", body);
});

export const ping = onSignal("ping", (cx, payload: number) => cx.reply({ ping: payload }));

export const strategy: Strategy = (cx, fold) => {
  cx.spawn(model({ cells: fold.cells }), { then: summarised({ count }) });
};

export const summarised = step((cx, { text }: Completion, { count }: Count) => {
  cx.card(`${language} ${count} ${cx.fold.reason} ${text}`);
});
