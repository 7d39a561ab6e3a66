/** @import { Abortable, Token } from "../../shapes/options.js" */
/** @import { AddTask, TaskFunction, WorkerOptions } from "../../shapes/tasks.js" */
import { refuseUnknown, segment, Transport } from "../transport.js";
import { Calls } from "./calls.js";
import { Run } from "./run.js";
import { Task } from "./task.js";

const GRACE_MS = 25_000;

/** Connects to a host and carries out its work. It needs Node.js. */
export class Worker {
  /** @type {Map<string, Task>} */
  #tasks = new Map();
  /** @type {{ run: Run, done: Promise<void> } | undefined} */
  #running;
  #calls;
  #concurrency;
  #report;

  /**
   * @param {string | URL} url
   * @param {Token} token It needs `work:NAME`.
   * @param {string} name The NAME of `[worker.NAME]` in the host's config.
   * @param {WorkerOptions} [options]
   */
  constructor(url, token, name, { concurrency = 16, onError = console.error, ...others } = {}) {
    refuseUnknown(others);
    if (!Number.isInteger(concurrency) || concurrency < 1) {
      throw new RangeError("`concurrency` must be a whole number of at least 1");
    }
    this.#concurrency = concurrency;
    // Apart from the call that reports, so that a mistake in `onError` cannot lose a result.
    this.#report = (/** @type {unknown} */ error) => queueMicrotask(() => onError(error));
    this.#calls = new Calls(new Transport(url, token), `/v1/workers/${segment(name)}`, this.#report);
  }

  /**
   * Adds a task. With an `input` schema it is a tool for models.
   * @type {AddTask}
   */
  task = (
    /** @type {string} */ name,
    /** @type {object} */ options,
    /** @type {unknown} */ run = undefined,
  ) => {
    if (this.#running) throw new Error("add every task before `run`");
    if (this.#tasks.has(name)) throw new Error(`the task \`${name}\` is added twice`);
    const [given, body] = typeof options === "function" ? [{}, options] : [options, run];
    this.#tasks.set(name, new Task(name, given, /** @type {TaskFunction<never>} */ (body)));
  };

  /**
   * Declares the tasks, and carries out work until `stop` is called or `signal` aborts, which does the same.
   * It waits for a host that is away, and rejects if the host refuses the token, the name or the tasks.
   * @param {Abortable} [options]
   */
  async run({ signal } = {}) {
    if (this.#running) throw new Error("the worker is running already");
    if (this.#tasks.size === 0) throw new Error("the worker has no task");
    if (signal?.aborted) return;
    const run = new Run(this.#calls, this.#tasks, this.#report);
    const stop = () => run.stop(GRACE_MS);
    signal?.addEventListener("abort", stop);
    const done = run.toEnd(this.#concurrency).finally(() => {
      signal?.removeEventListener("abort", stop);
      this.#running = undefined;
    });
    this.#running = { run, done };
    await done;
  }

  /**
   * Takes no more work, and waits until the running tasks have sent their results. Those that are left after
   * `graceMs`, 25,000 by default, are aborted, and the host treats them as it does when a worker vanishes.
   * @param {{ graceMs?: number }} [options]
   */
  async stop({ graceMs = GRACE_MS } = {}) {
    this.#running?.run.stop(graceMs);
    // A failure is for the caller of `run`.
    await this.#running?.done.catch(() => {});
  }
}
