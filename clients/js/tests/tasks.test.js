import assert from "node:assert/strict";
import { test } from "node:test";
import {
  ForbiddenError,
  InvalidError,
  NotFoundError,
  TaskFailure,
  UnauthorizedError,
  Worker,
} from "flatrun-client";
import { z } from "zod";
import { deferred, Host, PROGRAM, TOKEN, until, upTo } from "./support/host.js";
import { startModel } from "./support/model.js";
import { Relay } from "./support/relay.js";
import { JOBS, runWorker, workerToken } from "./support/workers.js";

const model = await startModel();
const host = await Host.start(PROGRAM + model.config + JOBS);
let sessions = 0;
/** @returns {Promise<any>} */
const run = async (task, input = null, terms = {}) =>
  (await host.client.session(`s${++sessions}`).send({ task: `jobs_${task}`, input, ...terms })).reply;

test("a task gets its input and knows whom it works for", async (t) => {
  await runWorker(t, host, (worker) => {
    worker.task("who", (input, { session, sender, attempt, idempotencyKey }) => {
      return [input, session, sender, attempt, idempotencyKey.length];
    });
    worker.task("nothing", () => {});
  });
  const ada = await host.clientOf("ada", ["send", "read"]);
  const { reply } = await ada.session("ada/1").send({ task: "jobs_who", input: 2n ** 60n + 1n });
  assert.deepEqual(reply, { output: [2n ** 60n + 1n, "ada/1", "ada", 1, 32] });
  assert.deepEqual(await run("nothing"), { output: null });
  assert.equal((await run("missing")).kind, "unknown-task");
});

test("a schema makes a task a tool, and input that does not fit fails with no second attempt", async (t) => {
  const schema = /** @type {const} */ ({
    type: "object",
    properties: { cents: { type: "integer", minimum: 1 }, constructor: { type: "string" } },
    required: ["cents"],
  });
  await runWorker(t, host, (worker) => {
    const input = z.object({ cents: z.int().min(1), unit: z.string().default("usd") });
    worker.task("zod", { description: "By zod.", input }, ({ cents, unit }) => `${cents} ${unit}`);
    worker.task("plain", { description: "By hand.", input: schema }, ({ cents }) => cents + 1);
  });
  const answer = host.client.session("tools").send("Pay", { topic: "agent" });
  const call = await model.call();
  const tools = Object.fromEntries(call.body.tools.map((tool) => [tool.function.name, tool.function]));
  assert.deepEqual(
    Object.keys(tools)
      .filter((name) => name.startsWith("jobs_"))
      .sort(),
    ["jobs_plain", "jobs_zod"],
  );
  assert.deepEqual([tools.jobs_zod.description, tools.jobs_zod.parameters.required], ["By zod.", ["cents"]]);
  assert.deepEqual(tools.jobs_plain.parameters, schema);
  call.useTool("jobs_zod", { cents: 5 });
  const second = await model.call();
  assert.match(second.body.messages.at(-1).content, /5 usd/);
  second.end("Paid.");
  await answer;

  assert.deepEqual(await run("plain", { cents: 5 }), { output: 6 });
  for (const task of ["zod", "plain"]) {
    const { kind, message } = await run(task, { cents: 0 }, { retries: 3 });
    assert.deepEqual([kind, /cents/.test(message)], ["invalid-input", true]);
    assert.equal((await host.records(`s${sessions}`, "work-started")).length, 1);
  }
});

test("failures have a kind, and are tried again unless they say not to", async (t) => {
  const keys = new Set();
  const { errors } = await runWorker(t, host, (worker) => {
    worker.task("flaky", (_, { attempt, idempotencyKey }) => {
      keys.add(idempotencyKey);
      if (attempt < 3) throw new TaskFailure("busy", "later", { retryAfterMs: 0.5 });
      return attempt;
    });
    worker.task("final", (_, { attempt }) => {
      throw new TaskFailure("declined", `attempt ${attempt}`, { retry: false });
    });
    worker.task("bug", async () => Promise.reject(new RangeError("oops")));
  });
  assert.deepEqual([await run("flaky", null, { retries: 2 }), keys.size], [{ output: 3 }, 1]);
  const { kind, message } = await run("final", null, { retries: 2 });
  assert.deepEqual([kind, /attempt 1$/.test(message), errors], ["declined", true, []]);
  const bug = await run("bug");
  assert.deepEqual([bug.kind, /RangeError: oops$/.test(bug.message)], ["error", true]);
  assert.ok(errors[0].cause instanceof RangeError);
});

test("an output that the host cannot take is a failure", async (t) => {
  const circle = {};
  circle.self = circle;
  const outputs = {
    large: "é".repeat(5 << 20),
    huge: "x".repeat(30 << 20),
    circle,
    set: { tags: new Set(["a"]) },
    deep: JSON.parse("[".repeat(200) + "]".repeat(200)),
  };
  await runWorker(t, host, (worker) => worker.task("give", (/** @type {string} */ name) => outputs[name]));
  const kinds = await Promise.all(Object.keys(outputs).map(async (name) => (await run("give", name)).kind));
  assert.deepEqual(kinds, ["too-large", "too-large", "invalid-output", "invalid-output", "invalid-output"]);
});

test("progress reaches those who follow the session, up to the last", async (t) => {
  const [started, seen] = [deferred(), deferred()];
  await runWorker(t, host, (worker) =>
    worker.task("talk", async (_, { progress }) => {
      await started.promise;
      progress("half ");
      await seen.promise;
      progress("all");
    }),
  );
  const session = host.client.session("progress");
  await session.submit({ task: "jobs_talk" });
  const events = session.events({ onConnection: started.resolve });
  const texts = [];
  await upTo(events, ({ type, text, record }) => {
    if (type === "progress") seen.resolve(texts.push(text));
    return record?.kind === "turn-ended";
  });
  await events.return();
  assert.deepEqual(texts, ["half ", "all"]);
});

test("as many tasks run at once as `concurrency` allows, and no more", async (t) => {
  const full = deferred();
  let [running, most] = [0, 0];
  const addTasks = (worker) =>
    worker.task("wide", async (input) => {
      most = Math.max(most, ++running);
      await full.promise;
      running -= 1;
      return input;
    });
  await runWorker(t, host, addTasks, { concurrency: 3 });
  const replies = Promise.all([0, 1, 2, 3, 4, 5, 6].map((input) => run("wide", input)));
  await until(() => running === 3);
  await host.client.session("meanwhile").send("hi");
  full.resolve();
  assert.deepEqual(
    (await replies).map(({ output }) => output),
    [0, 1, 2, 3, 4, 5, 6],
  );
  assert.equal(most, 3);
});

test("a chain goes on by `next`, and each step runs once though answers are lost", async (t) => {
  const relay = await Relay.to(host.url);
  const inputs = [];
  await runWorker(t, host, (worker) => worker.task("step", (input) => inputs.push(input)), {
    url: relay.url,
  });
  relay.paths.length = 0;
  relay.loseAnswer("/start");
  relay.loseAnswer("/result");
  relay.intercept("/result", { status: 500, body: "down" });
  assert.deepEqual(await run("step", 0, { times: 30 }), { output: 30 });
  assert.deepEqual(inputs, [...Array(30).keys()]);
  // A busy host may leave any one step to a poll.
  assert.ok(relay.count("/start") < 30, relay.paths.join("\n"));
});

test("`run` rejects when the host refuses the token, the name or a task", async () => {
  const start = (token, name, task = "any") => {
    const worker = new Worker(host.url, token, name);
    worker.task(task, () => null);
    return worker.run();
  };
  await assert.rejects(start("wrong", "jobs"), UnauthorizedError);
  await assert.rejects(start(await workerToken(host), "others"), ForbiddenError);
  await assert.rejects(start(TOKEN, "others"), { constructor: NotFoundError, error: "unknown-worker" });
  await assert.rejects(start(TOKEN, "jobs", "no spaces"), InvalidError);
  const { id, token } = await host.client.tokens.create({ identity: "jobs", can: ["work:jobs"] });
  const revoked = assert.rejects(start(token, "jobs", "revoked"), UnauthorizedError);
  await until(async () => "output" in (await run("revoked")));
  await host.client.tokens.revoke(id);
  await revoked;
});

test("a task that is wrong is refused as it is added", () => {
  const worker = new Worker(host.url, TOKEN, "jobs");
  assert.throws(() => worker.task("a", { input: z.string() }, () => {}), /must describe an object/);
  // @ts-expect-error A misspelt option is not passed over.
  assert.throws(() => worker.task("a", { schema: {} }, () => {}), /unknown option/);
  worker.task("a", () => {});
  assert.throws(() => worker.task("a", () => {}), /twice/);
});
