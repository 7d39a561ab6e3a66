// What becomes of a running task when its turn, its worker or its host ends.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { Worker } from "flatrun-client";
import { deferred, Host, PROGRAM, TOKEN, until } from "./support/host.js";
import { Relay } from "./support/relay.js";
import { JOBS, LEASE_MS, runWorker, workerToken } from "./support/workers.js";

const host = await Host.start(PROGRAM + JOBS);
/** @returns {Promise<any>} */
const run = async (id, task) => (await host.client.session(id).send({ task: `jobs_${task}` })).reply;

/** Runs a worker whose task `hold` waits for the test, and starts that task in the session `id`. */
async function hold(t, id, options) {
  const [started, released] = [deferred(), deferred()];
  const contexts = [];
  const addTasks = (worker) => {
    worker.task("hold", (_, context) => (started.resolve(contexts.push(context)), released.promise));
    worker.task("quick", () => "quick");
  };
  const running = await runWorker(t, host, addTasks, options);
  const session = host.client.session(id);
  /** @type {Promise<any>} */
  const answer = session.send({ task: "jobs_hold" });
  await started.promise;
  return { ...running, session, answer, contexts, signal: contexts[0].signal, release: released.resolve };
}

async function spawnWorker(t) {
  const file = fileURLToPath(new URL("support/worker-process.js", import.meta.url));
  const env = { ...process.env, WORKER_TOKEN: await workerToken(host) };
  const child = spawn(process.execPath, [file, host.url], { env, stdio: ["pipe", "pipe", "inherit"] });
  t.after(() => child.kill("SIGKILL"));
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  return { child, started: async () => JSON.parse((await lines.next()).value) };
}

test("a stop reaches the task, and the worker goes on", async (t) => {
  const { session, answer, signal, release, errors } = await hold(t, "stopped", { concurrency: 1 });
  const aborted = once(signal, "abort");
  await session.stop();
  await aborted;
  assert.deepEqual([signal.reason.error, (await answer).status], ["task-over", "stopped"]);
  release("unwanted");
  assert.deepEqual([await run("stopped", "quick"), errors], [{ output: "quick" }, []]);
});

test("a result that comes after a stop is refused", async (t) => {
  const relay = await Relay.to(host.url);
  relay.intercept("/heartbeat", { times: 1000 });
  const { session, signal, release } = await hold(t, "late", { url: relay.url, concurrency: 1 });
  await session.stop();
  const results = relay.count("/result");
  release("too late");
  assert.deepEqual(await run("late", "quick"), { output: "quick" });
  assert.deepEqual([signal.aborted, relay.count("/result") - results], [false, 2]);
  assert.doesNotMatch(JSON.stringify(await host.records("late", "work-sealed")), /too late/);
});

test("a result is kept through a kill of the host", async (t) => {
  const { answer, contexts, release, errors } = await hold(t, "kept");
  await host.kill();
  release("kept");
  await until(() => errors.length > 0);
  await host.serve();
  assert.deepEqual([(await answer).reply, contexts.length], [{ output: "kept" }, 1]);
});

test("a task that blocks the event loop keeps its lease, and those of others", async (t) => {
  const released = deferred();
  await runWorker(t, host, (worker) => {
    worker.task("wait", () => released.promise);
    worker.task("block", () => {
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, LEASE_MS * 2);
      released.resolve("waited");
      return "blocked";
    });
  });
  const waiting = run("waits", "wait");
  await until(async () => (await host.records("waits", "work-started").catch(() => [])).length > 0);
  assert.deepEqual(
    [await run("blocks", "block"), await waiting],
    [{ output: "blocked" }, { output: "waited" }],
  );
});

test("a token that is renewed also keeps the lease of a task that blocks", async (t) => {
  const made = [];
  const renew = async () => {
    made.push(await host.client.tokens.create({ identity: "jobs", can: ["work:jobs"] }));
    return made.at(-1).token;
  };
  const worker = new Worker(host.url, renew, "jobs");
  worker.task("renewed", (/** @type {number} */ ms) =>
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms),
  );
  const done = worker.run();
  t.after(() => Promise.all([worker.stop(), done]));
  const block = async (input) =>
    (await host.client.session("renewed").send({ task: "jobs_renewed", input })).reply;
  await until(async () => Object.hasOwn(Object(await block(0)), "output"));
  await host.client.tokens.revoke(made[0].id);
  assert.deepEqual([await block(LEASE_MS * 1.5), made.length], [{ output: "timed-out" }, 2]);
});

test("`stop` lets a running task finish, and takes no more", async (t) => {
  const { worker, done, answer, signal, release } = await hold(t, "graceful");
  const stopped = worker.stop();
  await host.client.session("graceful").submit({ task: "jobs_quick" });
  release("finished");
  await Promise.all([stopped, done]);
  assert.deepEqual([(await answer).reply, signal.aborted], [{ output: "finished" }, false]);
  assert.equal((await host.records("graceful", "work-started")).length, 1);
  await host.client.session("graceful").stop();
});

test("`stop` aborts what is left after its grace", async (t) => {
  const { worker, answer, signal } = await hold(t, "grace");
  await worker.stop({ graceMs: 10 });
  assert.deepEqual([signal.reason.error, (await answer).reply.kind], ["worker-stopped", "abandoned"]);
});

test("after a kill of the worker, only a repeatable task runs again", async (t) => {
  const first = await spawnWorker(t);
  const again = run("again", "again");
  const { idempotencyKey } = await first.started();
  const single = run("once", "once");
  await first.started();
  first.child.kill("SIGKILL");
  const second = await spawnWorker(t);
  assert.deepEqual(await second.started(), { attempt: 2, idempotencyKey });
  assert.deepEqual([await again, (await single).kind], [{ output: 2 }, "abandoned"]);
  // Nothing of the worker may keep its process alive.
  second.child.kill("SIGTERM");
  assert.deepEqual(await once(second.child, "exit"), [0, null]);
});

test("a worker waits for a host that is away, and declares its tasks again to a new store", async () => {
  await host.kill();
  const outage = deferred();
  const stop = new AbortController();
  const worker = new Worker(host.url, TOKEN, "jobs", { onError: outage.resolve });
  worker.task("fresh", () => "here");
  const done = worker.run({ signal: stop.signal });
  await outage.promise;
  await host.serve();
  assert.deepEqual(await run("first-store", "fresh"), { output: "here" });
  await host.kill();
  rmSync(join(host.folder, ".flatrun"), { recursive: true });
  await host.serve();
  assert.deepEqual(await run("second-store", "fresh"), { output: "here" });
  stop.abort();
  await done;
});
