import assert from "node:assert/strict";
import { test } from "node:test";
import { BusyError, Client, UnavailableError } from "flatrun-client";
import { Host, PROGRAM, TOKEN, until } from "./support/host.js";
import { startModel } from "./support/model.js";
import { Relay } from "./support/relay.js";

const model = await startModel();
const host = await Host.start(`${PROGRAM}${model.config}[serve]\ngrace = "0s"\n`);
const relay = await Relay.to(host.url);
const client = new Client(relay.url, TOKEN);
const named = (error) => JSON.stringify({ error, message: error });

test("a message whose answer is lost counts once", async () => {
  relay.loseAnswer("/messages");
  relay.loseAnswer("/messages");
  relay.cutAfter("/answer", 10);
  assert.equal((await client.session("once").send({ add: 2 })).reply, 2);
  relay.intercept("/messages", { status: 502, body: "<h1>Bad Gateway</h1>" });
  assert.equal((await client.session("once").send({ add: 3 })).reply, 5);
});

test("Retry-After is kept to, unless it passes the bound", async () => {
  const overloaded = (seconds) => ({
    status: 429,
    headers: { "retry-after": seconds },
    body: named("overloaded"),
  });
  relay.intercept("/messages", overloaded("1"));
  const began = performance.now();
  await client.session("later").send("hi");
  assert.ok(performance.now() - began > 950);
  relay.intercept("/messages", overloaded("3600"));
  await assert.rejects(client.session("later").send("hi"), {
    constructor: BusyError,
    retryAfterMs: 3_600_000,
  });
});

test("what another try would not mend is thrown at once", async () => {
  for (const [status, error] of /** @type {const} */ ([
    [429, "inbox-full"],
    [500, "store"],
    [418, "new-name"],
  ])) {
    relay.intercept(`/${error}/`, { status, body: named(error) });
    await assert.rejects(client.session(error).submit("hi"), { error, status });
    assert.equal(relay.count(`/${error}/`), 1);
  }
  relay.intercept("/portal", { status: 200, body: "<h1>Sign in to the Wi-Fi</h1>" });
  await assert.rejects(client.session("portal").status(), { error: "unexpected-answer" });
});

test("a wait outlasts the time-out of a request, and of fetch", async () => {
  let tries = 0;
  const cause = { code: "UND_ERR_HEADERS_TIMEOUT" };
  /** @type {typeof fetch} */
  const impatient = (url, init) =>
    String(url).includes("/answer") && ++tries === 2
      ? Promise.reject(new TypeError("fetch failed", { cause }))
      : fetch(url, init);
  const session = new Client(host.url, TOKEN, { timeoutMs: 200, fetch: impatient }).session("slow");
  const answer = session.send("hi", { topic: "agent" });
  const call = await model.call();
  await until(() => tries > 3);
  call.end("At last.");
  assert.equal((await answer).reply, "At last.");
});

for (const signal of /** @type {const} */ (["SIGKILL", "SIGTERM"])) {
  test(`a wait rides out a restart by ${signal}`, async () => {
    const answer = host.client.session(signal).send("hi", { topic: "agent" });
    await model.call();
    await host.kill(signal);
    const sentMeanwhile = host.client.session(`${signal}-meanwhile`).send({ add: 1 });
    await host.serve();
    (await model.call()).end("Back.");
    assert.deepEqual([(await answer).reply, (await sentMeanwhile).reply], ["Back.", 1]);
    assert.equal((await host.records(signal, "message-admitted")).length, 1);
  });
}

test("tries end at the bound when the host is silent, or gone", async () => {
  const session = new Client(host.url, TOKEN, { retryMs: 300, timeoutMs: 100 }).session("gone");
  const { id } = await host.client.session("gone").submit("hang");
  host.process.kill("SIGSTOP");
  await assert.rejects(session.answer({ message: id }), { constructor: UnavailableError, error: "timeout" });
  await host.kill();
  await assert.rejects(session.send("hi"), { constructor: UnavailableError, messageId: /^[0-9a-f]{32}$/ });
  await assert.rejects(session.stop(), { constructor: UnavailableError, error: "unreachable" });
  await assert.rejects(session.stream().next(), { constructor: UnavailableError, error: "unreachable" });
});
