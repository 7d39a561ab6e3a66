import assert from "node:assert/strict";
import { test } from "node:test";
import { Client, OutcomeUnknownError, RejectedError } from "flatrun-client";
import { Host, PROGRAM, TOKEN, until } from "./support/host.js";
import { Relay } from "./support/relay.js";

const host = await Host.start(PROGRAM);
const relay = await Relay.to(host.url);
const client = new Client(relay.url, TOKEN);
const rejected = (error) => ({ constructor: RejectedError, error });
const inTurn = (session, turn) => until(async () => (await session.status()).turn === turn);

test("withdraw and stop", async () => {
  const session = client.session("stop");
  const [first, second] = [await session.submit("hang"), await session.submit("hang")];
  await inTurn(session, 1);
  assert.equal((await session.withdraw(second.id)).outcome, "withdrawn");
  assert.equal((await session.stop({ reason: "enough" })).turn, 1);
  const { status, reason } = await session.answer({ message: first.id });
  assert.deepEqual([status, reason], ["stopped", "enough"]);
  await assert.rejects(session.stop({ turn: 1 }), rejected("turn-over"));
  await assert.rejects(client.session("nobody").stop(), rejected("unknown-session"));
});

test("a question is answered", async () => {
  const session = client.session("settle");
  const { status, message } = await session.send("ask");
  const [{ id, condition }] = await session.questions();
  assert.deepEqual([status, condition], ["blocked", "need-elicit"]);
  await assert.rejects(session.settle("nonsense", { id }), rejected("unknown-restart"));
  await session.settle("answer", { id, payload: "green" });
  assert.deepEqual((await session.answer({ message })).reply, { restart: "answer", payload: "green" });
});

test("deny, approve and revoke", async () => {
  const session = client.session("approve");
  await session.send("approve");
  await session.deny({ reason: "not today" });
  assert.match((await session.answer({ turn: 1 })).reason, /not today/);
  await session.send("approve");
  await session.approve({ id: (await session.questions())[0].id, always: true });
  assert.equal((await session.answer({ turn: 2 })).reply, "from the child");
  assert.deepEqual(await session.grants(), [{ session: "approve", grant: "session" }]);
  await session.revoke({ grant: "session" });
  assert.deepEqual(await session.grants(), []);
});

test("resume, retry and dismiss", async () => {
  const session = client.session("resume");
  assert.equal((await session.send("spin")).status, "paused");
  await session.resume({ fuel: 1e11 });
  assert.equal((await session.answer({ turn: 1 })).status, "done");
  await session.send("abort");
  const { turn } = await session.retry({ turn: 2 });
  assert.deepEqual([turn, (await session.answer({ turn })).status], [3, "aborted"]);
  await session.dismiss();
  assert.ok(!(await session.status()).failed);
});

test("a stop whose answer is lost never hits the next turn", async () => {
  const session = client.session("lost-stop");
  for (let count = 0; count < 3; count++) await session.submit("hang");
  await inTurn(session, 1);
  relay.loseAnswer("/stop");
  await assert.rejects(session.stop(), OutcomeUnknownError);
  await inTurn(session, 2);
  relay.loseAnswer("/stop");
  await assert.rejects(session.stop({ turn: 2 }), {
    constructor: OutcomeUnknownError,
    message: /turn 2 is over/,
  });
  await inTurn(session, 3);
  assert.equal(relay.count("lost-stop/stop"), 3);
  assert.equal((await session.status()).state, "running");
});

test("a control that names its target is sent again, and no other", async () => {
  const session = client.session("lost");
  await session.send("approve");
  const [{ id }] = await session.questions();
  const unnamed = {
    stop: () => session.stop(),
    settle: () => session.settle("confirm"),
    resume: () => session.resume(),
    approve: () => session.approve(),
    deny: () => session.deny(),
    retry: () => session.retry(),
    dismiss: () => session.dismiss(),
    revoke: () => session.revoke({ grant: "session" }),
  };
  for (const [route, control] of Object.entries(unnamed)) {
    relay.intercept(`/lost/${route}`);
    await assert.rejects(control(), OutcomeUnknownError);
    assert.equal(relay.count(`/lost/${route}`), 1);
  }
  relay.intercept("/approve", { times: 2 });
  assert.equal((await session.approve({ id })).outcome, "approved");
});

test("any control is sent again when the host has not carried it out", async () => {
  const session = client.session("busy");
  await session.send("approve");
  const body = JSON.stringify({ error: "too-many-connections", message: "full" });
  relay.intercept("/approve", { status: 503, body });
  assert.equal((await session.approve()).outcome, "approved");
});

test("a fold is asked for once, though the answer is lost", async () => {
  const session = client.session("compact");
  await session.send("hi");
  relay.loseAnswer("/compact/compact");
  const { status, id } = await session.compact();
  assert.equal(status, "accepted");
  assert.match((await session.fold(id)).kind, /^compaction-/);
  assert.equal((await host.records("compact", "compaction-queued")).length, 1);
  await assert.rejects(session.compact({ id }), rejected("duplicate"));
});
