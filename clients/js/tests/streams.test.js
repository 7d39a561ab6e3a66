import assert from "node:assert/strict";
import { test } from "node:test";
import { Client } from "flatrun-client";
import { EventParser } from "../src/sse.js";
import { all, deferred, Host, PROGRAM, TOKEN, upTo } from "./support/host.js";
import { startModel } from "./support/model.js";
import { Relay } from "./support/relay.js";

const model = await startModel();
const host = await Host.start(PROGRAM + model.config);
const relay = await Relay.to(host.url);
const operator = new Client(relay.url, TOKEN);
const ada = await host.clientOf("ada", ["send", "read", "answer"], { url: relay.url });
const isA = (wanted) => (event) => event.type === wanted;
const types = (events) => events.map(({ type }) => type).filter((type) => type !== "questions");

/** What a page would show. */
function shown(events) {
  let [whole, draft] = ["", ""];
  for (const event of events) {
    if (event.type === "text") draft += event.text;
    if (event.type === "text-end") whole += draft;
    if (event.type === "text-end" || event.type === "text-discard") draft = "";
  }
  return whole + draft;
}

/** Starts an answer, and follows it up to its first word. */
async function begin(t, id, options) {
  const session = ada.session(id);
  const stream = session.stream(options);
  t.after(() => stream.return());
  const events = await upTo(stream, isA("questions"));
  await session.submit("Tell me", { topic: "agent" });
  const call = await model.call();
  call.say("One ");
  events.push(...(await upTo(stream, isA("text"))));
  const toEnd = async () => [...events, ...(await upTo(stream, isA("answer")))];
  return { session, stream, events, call, toEnd };
}

test("a connection that is cut in mid-answer loses and doubles no word", async (t) => {
  const connections = [];
  const { stream, events, call, toEnd } = await begin(t, "ada/cut", {
    onConnection: (it) => connections.push(it),
  });
  // These fall within an event's head, its data, and a letter.
  for (const bytes of [7, 30, 131]) relay.cutAfter("/stream", bytes);
  relay.cut();
  call.say("🎉".repeat(100));
  events.push(...(await upTo(stream, isA("text"))));
  relay.cut();
  call.end(" three.");
  const seen = await toEnd();
  assert.equal(shown(seen), `One ${"🎉".repeat(100)} three.`);
  assert.equal(seen.at(-1).reply, shown(seen));
  assert.deepEqual(
    types(seen).filter((type) => type !== "text"),
    ["message", "text-end", "answer"],
  );
  assert.deepEqual(connections.slice(0, 3), [true, false, true]);
});

test("a connection that goes silent is replaced", async (t) => {
  const { call, toEnd } = await begin(t, "ada/silent", { silenceMs: 300 });
  relay.freeze();
  call.end("two.");
  assert.equal(shown(await toEnd()), "One two.");
});

test("a draft is discarded when the host is killed under it", async (t) => {
  const { toEnd } = await begin(t, "ada/killed");
  await host.restart();
  (await model.call()).end("Another answer.");
  assert.equal(shown(await toEnd()), "Another answer.");
});

test("a cursor goes on in another stream", async (t) => {
  const { session, events, call } = await begin(t, "ada/cursor");
  call.end("two.");
  const stream = session.stream({ after: events.at(-1).cursor });
  assert.equal(shown([...events, ...(await upTo(stream, isA("answer")))]), "One two.");
  await stream.return();
});

test("the stream of one message has its questions, and ends with its answer", async () => {
  const session = ada.session("ada/one");
  await session.send("before");
  const { id } = await session.submit("ask");
  const answers = [];
  for await (const event of session.stream({ message: id })) {
    if (event.type === "answer") answers.push(event.reply);
    if (event.type !== "questions") continue;
    for (const { id } of event.questions) await session.settle("answer", { id, payload: "red" });
  }
  assert.deepEqual(answers, [{ restart: "answer", payload: "red" }]);
  const rejected = await session.submit("hi", { topic: "nobody-takes-this" });
  const [last] = (await all(session.stream({ message: rejected.id }))).slice(-1);
  assert.ok(last.type === "answer" && last.status === "rejected");
});

test("the journal's events have every record once, and progress", async () => {
  const session = operator.session("journal");
  await session.send("hi");
  relay.cutAfter("/events", 700);
  const stream = session.events({ after: 1 });
  const isEnd = ({ record }) => record?.kind === "turn-ended";
  const events = await upTo(stream, isEnd);
  await session.submit("hi", { topic: "agent" });
  const call = await model.call();
  call.say("Hello");
  events.push(...(await upTo(stream, isA("progress"))));
  assert.equal(events.at(-1).text, "Hello");
  relay.cut();
  call.end();
  events.push(...(await upTo(stream, isEnd)));
  await stream.return();
  const records = events.filter(isA("record")).map(({ record }) => record);
  assert.deepEqual(records, (await all(session.log({ after: 1 }))).slice(0, records.length));
});

test("no stream goes on in a new session that has a deleted one's id", async () => {
  const session = operator.session("reused");
  await session.send("hi");
  const [events, stream] = [session.events(), session.stream()];
  await upTo(events, ({ record }) => record?.kind === "turn-ended");
  await upTo(stream, isA("questions"));
  await operator.request("DELETE", "/v1/sessions/reused");
  for (const text of ["one", "two", "three"]) await session.send(text);
  await assert.rejects(
    upTo(events, ({ record }) => record?.kind === "turn-ended"),
    { error: "unknown-session" },
  );
  await assert.rejects(upTo(stream, isA("answer")), { error: "unknown-session" });
});

test("each turn's ending comes once, through a cut and a restart", async () => {
  const connected = deferred();
  const stream = operator.turns({ onConnection: connected.resolve });
  const endings = upTo(stream, ({ session }) => session === "turns/last");
  await connected.promise;
  const send = (id) => host.client.session(`turns/${id}`).send({ add: 1 });
  const count = relay.count("/v1/turns");
  await send("a");
  await send("a");
  relay.cut();
  await send("b");
  await host.restart();
  await send("last");
  const seen = await endings;
  // The endings from before a connection come in no order, so wait for one that is sent after them.
  const rest = upTo(stream, ({ session }) => session === "turns/end");
  await send("end");
  seen.push(...(await rest));
  await stream.return();
  const lines = seen.map(({ session, turn, reply }) => `${session} ${turn} ${reply}`);
  assert.deepEqual(
    lines.sort(),
    ["a 1 1", "a 2 2", "b 1 1", "end 1 1", "last 1 1"].map((it) => `turns/${it}`),
  );
  assert.ok(relay.count("/v1/turns") > count);
  const past = operator.turns({ since: "1h" });
  await upTo(past, ({ session }) => session === "turns/b");
  await past.return();
});

test("a signal ends a stream that waits for an event, or for the host", async () => {
  await assert.rejects(all(ada.session("ada/quiet").stream({ signal: AbortSignal.timeout(100) })), {
    name: "TimeoutError",
  });
  relay.intercept("away/stream", { status: 503, headers: { "retry-after": "50" } });
  await assert.rejects(all(ada.session("ada/away").stream({ signal: AbortSignal.timeout(100) })), {
    name: "TimeoutError",
  });
});

test("events are read the same wherever the text is split", () => {
  const text = ": hi\r\n\r\nevent: a\r\nid: 1\r\ndata: x\r\ndata:  y\r\n\r\nevent: ready\rid:2\r\rdata: cut";
  for (let at = 0; at <= text.length; at++) {
    const parser = new EventParser();
    assert.deepEqual(
      [...parser.feed(text.slice(0, at)), ...parser.feed(text.slice(at))],
      [
        { name: "a", id: "1", data: "x\n y" },
        { name: "ready", id: "2", data: "" },
      ],
    );
  }
});
