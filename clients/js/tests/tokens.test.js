import assert from "node:assert/strict";
import { test } from "node:test";
import {
  Client,
  ForbiddenError,
  NotFoundError,
  OutcomeUnknownError,
  UnauthorizedError,
} from "flatrun-client";
import { all, Host, PROGRAM, TOKEN, until, upTo } from "./support/host.js";
import { Relay } from "./support/relay.js";

const host = await Host.start(PROGRAM);
const { tokens } = host.client;
const create = (identity) =>
  tokens.create({ identity, sessions: [`${identity}/*`], can: ["send", "read", "stop"] });

test("a token is made, listed, kept to its scope and revoked", async () => {
  const { id, token, expires_at } = await create("ada");
  const { identity, sessions, can, ...listed } = (await all(tokens.list())).find((it) => it.id === id);
  assert.deepEqual([identity, sessions, can.toSorted()], ["ada", ["ada/*"], ["read", "send", "stop"]]);
  assert.equal(listed.expires_at, expires_at);
  const ada = new Client(host.url, token);
  await host.client.session("bob/1").send("hi");
  assert.equal((await ada.session("ada/1").send({ add: 2 })).reply, 2);
  assert.deepEqual(
    (await all(ada.sessions())).map(({ session }) => session),
    ["ada/1"],
  );
  assert.deepEqual(await ada.session("ada/1").questions(), []);
  await assert.rejects(ada.session("bob/1").status(), ForbiddenError);
  await assert.rejects(ada.session("ada/1").events().next(), ForbiddenError);
  const stream = ada.session("ada/1").stream();
  await upTo(stream, ({ type }) => type === "questions");
  await tokens.revoke(id);
  await assert.rejects(stream.next(), UnauthorizedError);
  await assert.rejects(ada.session("ada/1").status(), UnauthorizedError);
  await assert.rejects(tokens.revoke(id), NotFoundError);
});

test("a function renews the token under a wait and a stream, once for both", async () => {
  const made = [];
  const relay = await Relay.to(host.url);
  const session = new Client(relay.url, async () => {
    made.push(await create("cy"));
    return made.at(-1).token;
  }).session("cy/1");
  const answer = session.send("hang");
  const stream = session.stream();
  await upTo(stream, ({ type }) => type === "message");
  await until(async () => (await session.status()).turn === 1);
  const rest = upTo(stream, ({ type }) => type === "answer");
  await tokens.revoke(made[0].id);
  await session.stop();
  assert.equal((await answer).status, "stopped");
  assert.ok((await rest).every(({ type }) => type !== "message"));
  assert.equal(made.length, 2);
  await stream.return();
});

test("a function that gives bad tokens, or throws, fails the call", async () => {
  let calls = 0;
  await assert.rejects(
    new Client(host.url, () => `wrong${++calls}`).session("a").status(),
    UnauthorizedError,
  );
  assert.equal(calls, 2);
  const sources = [() => Promise.reject(new Error("signed out")), () => TOKEN];
  const session = new Client(host.url, () => sources.shift()()).session("a");
  await assert.rejects(session.send("hi"), /signed out/);
  assert.equal((await session.send("hi")).status, "done");
});

test("after a lost answer, a token is not made twice and is still revoked", async () => {
  const relay = await Relay.to(host.url);
  const relayed = new Client(relay.url, TOKEN).tokens;
  const ofDee = async () => (await all(tokens.list())).filter(({ identity }) => identity === "dee");
  relay.loseAnswer("/v1/tokens");
  await assert.rejects(relayed.create({ identity: "dee", can: ["metrics"] }), OutcomeUnknownError);
  const [{ id }] = await ofDee();
  relay.loseAnswer("/v1/tokens/");
  await relayed.revoke(id);
  assert.deepEqual(await ofDee(), []);
});
