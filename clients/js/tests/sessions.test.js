import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { test } from "node:test";
import { Client, ConflictError, InvalidError, NotFoundError, TooLargeError } from "flatrun-client";
import { all, Host, PROGRAM, TOKEN } from "./support/host.js";
import { startModel } from "./support/model.js";

const model = await startModel();
const host = await Host.start(PROGRAM + model.config);
const { client } = host;

test("a message gets its reply, and the session can be read", async () => {
  const session = client.session("ada");
  assert.equal((await session.send({ add: 2 })).reply, 2);
  const { id, duplicate } = await session.submit({ add: 3 });
  assert.equal(duplicate, false);
  assert.deepEqual(await session.answer({ message: id }), {
    session: "ada",
    turn: 2,
    status: "done",
    reply: 5,
  });
  assert.equal((await session.answer({ turn: 1 })).reply, 2);
  assert.deepEqual(await session.kv({ key: "sum" }), [{ program: "program", key: "sum", value: 5 }]);
  const { state, seq } = await session.status();
  assert.equal(state, "idle");
  const seqs = (await all(session.log({ after: 2 }))).map((record) => record.seq);
  assert.deepEqual(
    seqs,
    Array.from({ length: seq - 2 }, (_, index) => index + 3),
  );
});

test("an id is taken once, and with other content is a conflict", async () => {
  const session = client.session("ids");
  const { message } = await session.send({ add: 1 });
  assert.equal((await session.send({ add: 1 }, { id: message })).reply, 1);
  await assert.rejects(session.send({ add: 2 }, { id: message }), {
    constructor: ConflictError,
    messageId: message,
  });
});

test("a session's id is any text", async () => {
  for (const id of [
    "a/b",
    "a/../b",
    "/",
    "?x=1#y",
    "50% & more+",
    "%2e%2e",
    "...",
    "żółć 🎉",
    "a\\b",
    " a ",
  ]) {
    assert.equal((await client.session(id).send("hi")).session, id);
    assert.ok((await all(client.sessions({ contains: id }))).some(({ session }) => session === id));
  }
  for (const id of ["", ".", "..", "\ud83d", undefined])
    assert.throws(() => client.session(id), InvalidError);
});

test("the list goes through its pages, with its filters", async () => {
  const ids = ["list/1", "list/2", "list/3", "list/4", "list/5"];
  for (const id of ids) await client.session(id).send(id < "list/4" ? "abort" : "ask");
  const listed = async (options) => all(client.sessions({ contains: "list/", pageSize: 2, ...options }));
  const names = async (options) => (await listed(options)).map(({ session }) => session);
  assert.deepEqual(await names(), ids);
  assert.deepEqual(await names({ after: "list/2" }), ids.slice(2));
  assert.deepEqual(await names({ state: ["blocked", "paused"] }), ids.slice(3));
  assert.deepEqual(await names({ failed: true, since: "1h" }), ["list/3", "list/2", "list/1"]);
  const [newest] = await listed({ failed: true });
  assert.deepEqual(await names({ failed: true, after: newest }), ["list/2", "list/1"]);
});

test("an attachment arrives whole, and the transcript has the conversation", async () => {
  const session = client.session("attached");
  const text = "żółć ".repeat(4000);
  const attachments = [{ mediaType: "text/plain", data: new TextEncoder().encode(text) }];
  const answer = session.send("Read this", { topic: "agent", attachments });
  const call = await model.call();
  call.end("Done.");
  assert.ok(JSON.stringify(call.body.messages).includes(createHash("sha256").update(text).digest("hex")));
  assert.equal((await answer).reply, "Done.");
  assert.deepEqual((await session.transcript({ full: true })).flatMap(Object.keys), ["user", "assistant"]);
});

test("values cross unchanged, and what JSON would lose is refused", async () => {
  const session = client.session("values");
  const echo = {
    id: 2n ** 63n + 1n,
    low: -(2n ** 53n),
    safe: 2 ** 53 - 1,
    text: '\\"12345678901234567890',
    e: 1e300,
  };
  assert.deepEqual((await session.send({ echo })).reply, echo);
  for (const echo of [NaN, new Map([[1, 2]]), [undefined], () => {}, new Date(NaN), Buffer.alloc(1)]) {
    await assert.rejects(session.send({ echo }), { constructor: TypeError, message: /is not JSON/ });
  }
});

test("errors have the host's name and a class", async () => {
  const session = client.session("nobody");
  await assert.rejects(session.status(), {
    constructor: NotFoundError,
    error: "unknown-session",
    status: 404,
  });
  // @ts-expect-error There is no such delivery.
  await assert.rejects(session.send(1, { delivery: "x" }), {
    constructor: InvalidError,
    error: "unknown-delivery",
  });
  // @ts-expect-error A misspelt option is not passed over.
  await assert.rejects(session.send(1, { topik: "x" }), InvalidError);
  for (const size of [9, 21]) await assert.rejects(session.send("x".repeat(size << 20)), TooLargeError);
  assert.throws(() => new Client(host.url, undefined), TypeError);
  assert.throws(() => new Client("localhost:7070", TOKEN), TypeError);
});

test("a signal ends a wait, and not the turn", async () => {
  const session = client.session("aborted");
  const { id } = await session.submit("hang");
  await assert.rejects(session.answer({ message: id, signal: AbortSignal.timeout(50) }), {
    name: "TimeoutError",
  });
  await assert.rejects(session.send("hi", { signal: AbortSignal.abort() }), { name: "AbortError" });
  const { state, pending } = await session.status();
  assert.deepEqual([state, pending], ["running", []]);
});

test("any other route can be called", async () => {
  await client.session("doomed").send("hi");
  assert.deepEqual(await client.request("DELETE", "/v1/sessions/doomed"), { sessions: 1 });
  await assert.rejects(client.request("GET", "/v1/sessions/doomed/log?after=0"), NotFoundError);
});
