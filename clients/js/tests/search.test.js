import assert from "node:assert/strict";
import { test } from "node:test";
import { Client, InvalidError, OutcomeUnknownError } from "flatrun-client";
import { all, Host, PROGRAM, TOKEN, until } from "./support/host.js";
import { Relay } from "./support/relay.js";

const host = await Host.start(`${PROGRAM}
[schedule.leap]
cron = "0 0 29 2 *"
zone = "Asia/Tokyo"
session = "leap"
`);
const { client } = host;
const outcomes = (results) => results.map((it) => `${it.session} ${it.status}`).sort();

/** Makes sessions with the sums 30, 10, 40 and 20. The last one's last turn has aborted. */
async function fill(prefix) {
  for (const [at, add] of [30, 10, 40, 20].entries()) await client.session(prefix + at).send({ add });
  await client.session(`${prefix}3`).send("abort");
  return prefix;
}

test("a search goes through every page", async () => {
  const contains = await fill("find/");
  /** @param {import("flatrun-client").ListOptions} options */
  const sums = async (options) =>
    (await all(client.sessions({ contains, pageSize: 1, ...options }))).map((it) => it.keys?.sum);
  assert.deepEqual(await sums({ where: "sum>10" }), [20, 30, 40]);
  assert.deepEqual(await sums({ where: ["sum>10", "sum<=30"] }), [20, 30]);
  assert.deepEqual(await sums({ sort: "sum", descending: true }), [40, 30, 20, 10]);
  assert.deepEqual(await sums({ lastTurn: ["done", "stopped"] }), [30, 10, 40]);
  assert.deepEqual(await sums({ lastTurn: "aborted" }), [20]);
  assert.deepEqual(await sums({ where: "sum>0", failed: true, since: "1h" }), [20]);
  const [first] = await all(client.sessions({ contains, sort: "sum" }));
  assert.deepEqual(await sums({ sort: "sum", cursor: first.cursor }), [20, 30, 40]);
  assert.deepEqual(await sums({ sort: "sum", after: first }), [20, 30, 40]);
  assert.deepEqual(await sums({ where: [], lastTurn: [], descending: false }), Array(4).fill(undefined));
  await assert.rejects(sums({ where: "colour=red" }), { constructor: InvalidError, message: /not indexed/ });
});

test("a filter stops and deletes", async () => {
  const contains = await fill("end/");
  for (const id of ["end/0", "end/1"]) await client.session(id).submit("hang");
  await until(async () => (await all(client.sessions({ contains }))).at(1).turn === 2);
  const small = { contains, where: "sum<20" };
  assert.deepEqual(outcomes(await client.stopWhere({ ...small, dryRun: true })), ["end/1 selected"]);
  assert.notEqual((await client.session("end/1").status()).state, "idle");
  assert.deepEqual(outcomes(await client.stopWhere(small)), ["end/1 done"]);
  assert.equal((await client.session("end/1").answer({ turn: 2 })).status, "stopped");

  assert.equal((await client.deleteWhere({ contains, dryRun: true })).length, 4);
  assert.deepEqual(outcomes(await client.deleteWhere({ contains, failed: true, since: "1h" })), [
    "end/3 done",
  ]);
  const stopped = await client.deleteWhere({ contains, state: "idle", lastTurn: ["stopped"] });
  assert.deepEqual(outcomes(stopped), ["end/1 done"]);
  const left = (await all(client.sessions({ contains }))).map((it) => it.session);
  assert.deepEqual(left, ["end/0", "end/2"]);
});

test("a filter retries", async () => {
  const contains = await fill("again/");
  assert.deepEqual(await client.retryWhere({ contains, where: "sum>20" }), []);
  assert.deepEqual(await client.retryWhere({ contains, since: Date.now() + 3_600_000 }), []);
  const selected = await client.retryWhere({ contains, since: "1h", dryRun: true });
  assert.deepEqual(outcomes(selected), ["again/3 selected"]);
  assert.equal((await client.session("again/3").status()).turn, 2);
  const [{ session, status, retries }] = await client.retryWhere({ contains });
  assert.deepEqual([session, status, retries], ["again/3", "failed", 1]);
});

test("a filter that is empty, wrong or misspelt is refused", async () => {
  const failed = true;
  for (const filter of [{}, { where: "" }, { since: "1h" }, { failed, since: 3600 }, { failed, since: "0h" }])
    await assert.rejects(client.deleteWhere({ ...filter, dryRun: true }), InvalidError);
  const misspelt = { contains: "none", dry_run: true };
  await assert.rejects(client.deleteWhere(misspelt), /`dry_run` is an unknown option/);
});

test("only a dry run is sent again after a lost answer", async () => {
  const relay = await Relay.to(host.url);
  const relayed = new Client(relay.url, TOKEN);
  await client.session("lost").send("abort");
  for (const verb of /** @type {const} */ (["retry", "stop", "delete"])) {
    const [path, act] = [`/${verb}-all`, relayed[`${verb}Where`].bind(relayed)];
    relay.loseAnswer(path);
    assert.deepEqual(outcomes(await act({ contains: "lost", dryRun: true })), ["lost selected"]);
    // A refusal that is known to have done nothing is tried again.
    relay.intercept(path, { status: 429 });
    relay.loseAnswer(path);
    await assert.rejects(act({ contains: "lost" }), OutcomeUnknownError);
    assert.equal(relay.count(path), 4);
  }
  assert.deepEqual(await all(client.sessions({ contains: "lost" })), []);
});

test("a call on many sessions outlasts the time-out of a request", async () => {
  await client.session("slow").send("abort later");
  const hasty = new Client(host.url, TOKEN, { timeoutMs: 500 });
  assert.deepEqual(outcomes(await hasty.retryWhere({ contains: "slow" })), ["slow failed"]);
});

test("schedules have their next firings", async () => {
  const [{ next, ...leap }] = await client.schedules();
  const listed = { schedule: "leap", cron: "0 0 29 2 *", zone: "Asia/Tokyo", session: "leap", topic: "chat" };
  assert.deepEqual(leap, listed);
  const times = next.map((it) => it.local.slice(4));
  assert.deepEqual(times, Array(5).fill("-02-29T00:00:00+09:00"));
});

test("a receipt warns of a topic that nothing takes", async () => {
  const { warning } = await client.session("warned").submit("hi", { topic: "typo" });
  assert.match(warning, /no mapper takes the topic `typo`/);
  assert.equal((await client.session("warned").submit("hi")).warning, undefined);
});
