// The conformance program in TypeScript.

import { Abort, Control, tokens } from "flatrun-guest";
import type { Context, Mapper, Message, Proposal, Reducer, Seal, Strategy } from "flatrun-guest";
import type { Completion, HttpResponse } from "flatrun-guest/executor";
import { ask, bytesOf, child, echo, http, inbox, model, shell, timer } from "flatrun-guest/executor";

declare function setTimeout(callback: () => void, ms: number): void;

type Resume = { label: "Resume"; captured: { note: string; count: number | bigint } };
type Next =
  | { label: "Bare"; captured?: null }
  | Resume
  | { label: "Value"; captured?: null }
  | { label: "Fetched"; captured: { url: string } };

const LANGUAGE = "js";
const TEXT = "żółć 世界 🦀";
const CONDITIONS = [
  "need-compact",
  "need-credential",
  "need-attach",
  "need-elicit",
  "need-interrupt-settle",
] as const;
const BARE: Next = { label: "Bare" };
const RESUME: Resume = { label: "Resume", captured: { note: TEXT, count: 2n ** 64n - 1n } };

const DRAWN_AT_THE_TOP = (() => {
  try {
    return crypto.randomUUID();
  } catch (error) {
    return String(error);
  }
})();

export const mapper: Mapper<unknown, Next> = (cx, event) => {
  switch (event.type) {
    case "message":
      if (event.topic === "promise") return Promise.resolve() as never;
      act(cx, event);
      break;
    case "joined": {
      if (cx.settings().broken) throw new RangeError(TEXT);
      if (event.after.label === "Value") return void cx.reply(event.value<number>().toFixed());
      if (event.after.label === "Fetched") return void relay(cx, event.after.captured.url, event.value());
      const seals = event.seals.map((seal) => ({ index: seal.index, seal: sealJson(seal) }));
      cx.reply({ language: LANGUAGE, after: nextJson(event.after), seals, remaining: event.remaining });
      break;
    }
    case "settled": {
      const { condition, meta, after, restart, payload } = event;
      cx.reply({ condition, meta, after: after && nextJson(after), restart, payload });
      break;
    }
    case "signal":
      cx.reply({ name: event.name, payload: event.payload, source: event.source });
  }
};

function nextJson({ label, captured }: Next) {
  return { [label]: captured };
}

function sealJson(seal: Seal) {
  switch (seal.type) {
    case "ok":
      return { ok: seal.result };
    case "failed":
      return { failed: { kind: seal.kind, message: seal.message } };
    case "cancelled":
      return { cancelled: seal.reason };
    case "abandoned":
      return "abandoned";
  }
}

function snakeCase(object: object) {
  const snake = (key: string) => key.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [snake(key), value ?? null]));
}

function act(cx: Context<Next>, message: Message): void {
  const { body, topic, id, sender, delivery, opensTurn, attachments } = message;
  switch (topic) {
    case "echo":
      return cx.reply(
        snakeCase({ body, topic, id, sender, delivery, opensTurn, attachments: attachments.map(snakeCase) }),
      );
    case "env": {
      const { session, name, nowMs, seed, views } = cx;
      return cx.reply(
        snakeCase({ session, name, nowMs, seed, settings: cx.settings(), views: snakeCase(views) }),
      );
    }
    case "next":
      return cx.reply(BigInt((body as { n: number | bigint }).n) + 1n);
    case "effects":
      return effects(cx, message);
    case "joins":
      cx.spawn([timer({ ms: 3_600_000 }), echo(body)], { join: { first: 1 }, then: RESUME });
      return cx.spawn([echo(body), { executor: "unknown", input: null }], { join: "each", then: BARE });
    case "shell":
      return cx.spawn(shell(body as string), { then: BARE });
    case "wait":
      return cx.spawn(inbox("go"), { then: RESUME });
    case "raise": {
      const { condition, meta } = body as { condition: 0 | 1 | 2 | 3 | 4; meta: unknown };
      throw new Control(CONDITIONS[condition], meta, { then: RESUME });
    }
    case "fill":
      for (let number = 0; number < 300; number++) cx.set(`k/${String(number).padStart(3, "0")}`, number);
      return;
    case "read":
      return read(cx, message);
    case "overlay":
      for (const key of ["k/🦀", "k/\uff01", "k/298", "k/2985", "k/100", "l"]) cx.set(key, key);
      cx.delete("k/299");
      return cx.reply([[...cx.scan("k/", "k/296")], cx.get("k/298"), cx.get("k/299") ?? null]);
    case "abort":
      cx.set("dropped", true);
      throw new Abort(TEXT);
    case "broken-text": {
      const half = "a\ud83db\udc00\ud83d";
      cx.append({ type: "user", text: half });
      cx.reply({ [half]: half, stored: cx.get(half) ?? null });
      return cx.set(half, half);
    }
    case "abort-with":
      throw new Abort(body as string);
    case "value":
      return cx.spawn({ executor: body as string, input: TEXT }, { then: { label: "Value" } });
    case "times":
      return times(cx);
    case "not-finite": {
      const field = { [body as string]: NaN };
      if (body === "ms" || body === "at") return cx.spawn(timer(field as never));
      return cx.spawn(echo(0, body === "timeoutMs" ? field : { retry: field }));
    }
    case "queues":
      return queues(cx);
    case "priority":
      return cx.spawn(echo(0, { queue: "api", priority: body as number }));
    case "terms":
      return cx.spawn(echo(0, body as never));
    case "when":
      return cx.spawn(timer(body as never));
    case "relay": {
      const url = body as string;
      return cx.spawn(http("GET", url, { retry: { statuses: [418] } }), {
        then: { label: "Fetched", captured: { url } },
      });
    }
    case "tokens": {
      const words = crypto.getRandomValues(new Uint32Array(new ArrayBuffer(20), 4));
      const bytes = [new Uint8Array(words.buffer, 4), crypto.getRandomValues(new Uint8Array(19))].map(hex);
      return cx.reply({ seed: cx.seed, bytes, uuid: crypto.randomUUID(), random: Math.random() * 2 ** 53 });
    }
    case "throw":
      throw new RangeError(TEXT);
    case "print":
      console.log("out", TEXT);
      console.error("err", TEXT);
      return console.info("last");
    case "chance":
      return cx.reply({ now: Date.now(), random: [Math.random(), crypto.randomUUID()] });
    case "sleep":
      return setTimeout(() => cx.reply("woke"), 1000);
    case "misuse":
      return misuse(cx, body);
  }
}

function hex(bytes: Uint8Array): string {
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

function relay(cx: Context<Next>, url: string, response: HttpResponse): void {
  const requests = [
    http("PUT", url, { bodyOf: response }),
    http("PUT", url, { body: bytesOf(cx, response) }),
  ];
  cx.set("stored", response.attachment && [response.attachment.media_type, response.attachment.bytes]);
  cx.spawn(requests, { limit: 1, then: BARE });
}

function times(cx: Context<Next>): void {
  const retry = {
    attempts: 3,
    initialMs: 249.5,
    maxMs: 86_400_000n,
    factor: 1.5,
    statuses: [418, 503],
    exits: [75],
  };
  const work = [
    timer({ ms: 1500n }),
    timer({ ms: 0.2 }),
    timer({ ms: -Date.now() }),
    timer({ at: new Date(Date.now() + 3_600_000) }),
    timer({ at: new Date(-1000) }),
    echo(0, { timeoutMs: 5001 / 2, retries: 2 }),
    { executor: "echo", input: 0, retry },
    echo(0, { retry: {} }),
  ];
  cx.spawn(work, { limit: 6 / 3, then: BARE });
  cx.cancel("Bare");
}

function queues(cx: Context<Next>): void {
  const work = [
    echo(0, { queue: "api" }),
    { executor: "echo", input: 0, queue: "api", key: TEXT, priority: -100, retry: { attempts: 3 } },
    echo(0, { queue: "api", key: 0, priority: 100 }),
    timer({ cron: "* * * * * *" }),
    timer({ cron: "*/2 * * * * *", zone: "Europe/Berlin" }),
  ];
  cx.spawn(work, { then: BARE });
}

function misuse(cx: Context, what: unknown): void {
  const cycle: unknown[] = [];
  cycle.push(cycle);
  switch (what) {
    case "key":
      return cx.set(7 as never, null);
    case "limit":
      return cx.spawn([], { limit: -1 });
    case "fraction":
      return cx.spawn([], { limit: 5 / 2 });
    case "naive":
      return cx.spawn(timer({ at: new Date("soon") }));
    case "infinite":
      return cx.spawn(timer({ ms: Infinity }));
    case "retry":
      return cx.spawn(echo(0, { retry: { initial_ms: 1 } as never }));
    case "top":
      return cx.reply(DRAWN_AT_THE_TOP);
    case "then":
      return cx.spawn([], { then: { label: "Resume", note: TEXT } as never });
    case "join":
      return cx.spawn([], { join: "any" as never });
    case "condition":
      throw new Control(what as never);
    case "cycle":
      return cx.reply(cycle);
    case "recursion":
      misuse(cx, what);
      return cx.reply("unreachable");
    case "half":
      return cx.reply("🦀".slice(0, 1));
  }
}

function effects(cx: Context<Next>, { body, attachments }: Message): void {
  cx.set(TEXT, body);
  cx.delete("gone");
  cx.post("other", "echo", body);
  cx.emit("ping", body);
  cx.append({ type: "user", text: TEXT, attachments });
  const calls = [{ id: "c1", name: "look", arguments: body }];
  cx.append({ type: "assistant", text: "calling", calls, opaque: { signed: true } });
  cx.append({ type: "tool-result", callId: "c1", text: TEXT, failed: true });
  cx.append({ type: "notice", text: TEXT });
  cx.needContext({ keepTurns: 2, focus: TEXT });
  const tools = [{ name: "t", description: "d", parameters: {} }];
  const work = [
    echo(body, { timeoutMs: 2n ** 53n + 1n, retries: 2 }),
    timer({ at: 5 }),
    inbox("never"),
    child(1, { topic: "t" }),
    child(2, { program: { source: "export {};", allow: ["http"] } }),
    ask("Why?", { schema: true }),
    shell("true", { cwd: "sub" }),
    http("PUT", "http://flatrun.invalid/", { headers: { a: "b" }, body: [1] }),
    model({
      system: "s",
      tools,
      cells: [{ type: "user", text: TEXT }],
      model: "m",
      options: { o: 1 },
      outputSchema: { type: "null" },
      allow: [],
    }),
  ];
  cx.spawn(work, { join: "each", limit: 2, background: true, then: BARE });
  cx.cancel("Bare");
  cx.reply(body);
}

function read(cx: Context<Next>, { attachments }: Message): void {
  cx.reply({
    got: cx.get("k/007"),
    missing: cx.get("missing") ?? null,
    sum: cx.scan<number>("k/", "k/009").reduce((sum, [, value]) => sum + value, 0),
    texts: [...cx.cells(1)].map((cell) => cell.text),
    blob: [...(cx.blob(attachments[0]?.digest ?? "", 1, 3) ?? [])],
    no_blob: cx.blob("0".repeat(64), 0, 1) === undefined,
  });
}

export const reducer: Reducer = (cx, _event, proposals) => {
  if (cx.settings().rewrite) {
    cx.set("kept", proposals);
    for (const { program, effects } of cx.get<Proposal[]>("kept") ?? []) cx.onBehalfOf(program, effects);
  } else {
    for (const index of proposals.keys()) cx.accept(index);
  }
  const saw = proposals.map((it) => [it.program, it.outcome.type]);
  cx.set("saw", saw);
};

export const strategy: Strategy<Resume> = (cx, fold) => {
  if (fold.joined) {
    cx.card(`${LANGUAGE} ${fold.joined.after.captured.count} ${fold.joined.value<Completion>().text}`);
  } else if (fold.focus === "model") {
    cx.spawn(model({ cells: fold.cells }), { then: RESUME });
  } else {
    const counted = fold.cells.reduce((sum, cell) => sum + tokens(cell), 0);
    const sizes = `${fold.cells.length}/${fold.full.length} ${counted - fold.tokens} ${fold.targetTokens}`;
    cx.card(`${LANGUAGE} ${fold.reason} ${sizes} ${fold.focus}`);
  }
};
