// A worker that a test can kill, pause or end. It prints a line as each task starts.
import { Worker } from "flatrun-client";

const worker = new Worker(process.argv[2], process.env.WORKER_TOKEN, "jobs", { onError() {} });

/** The first attempt waits for a line of input. */
async function hold(_, { attempt, idempotencyKey }) {
  console.log(JSON.stringify({ attempt, idempotencyKey }));
  if (attempt === 1) await new Promise((resolve) => process.stdin.once("data", resolve));
  process.stdin.pause();
  return attempt;
}

worker.task("again", { repeatable: true }, hold);
worker.task("once", hold);
process.once("SIGTERM", () => worker.stop());
await worker.run();
