import { Worker } from "flatrun-client";

/** The worker `jobs`, whose lease is short enough for a test to outlast. */
export const LEASE_MS = 2000;
export const JOBS = `[worker.jobs]\nlease_ms = ${LEASE_MS}\n`;

/** @param {import("./host.js").Host} host */
export async function workerToken(host) {
  return (await host.client.tokens.create({ identity: "jobs", can: ["work:jobs"] })).token;
}

/**
 * Runs the worker `jobs` until the test ends, and returns once the host has its tasks.
 * @param {import("node:test").TestContext} t
 * @param {import("./host.js").Host} host
 * @param {(worker: Worker) => void} addTasks
 * @param {{ url?: string, concurrency?: number }} [options]
 */
export async function runWorker(t, host, addTasks, { url = host.url, ...options } = {}) {
  /** @type {any[]} */
  const errors = [];
  const onError = (error) => errors.push(error);
  const worker = new Worker(url, await workerToken(host), "jobs", { ...options, onError });
  addTasks(worker);
  const name = `mark${++marks}`;
  worker.task(name, () => null);
  const done = worker.run();
  t.after(() => Promise.all([worker.stop({ graceMs: 0 }), done]));
  await host.client.session(name).send({ task: `jobs_${name}` });
  return { worker, done, errors };
}

let marks = 0;
