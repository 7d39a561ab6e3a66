/** @import { Calls, Started, Timing } from "./calls.js" */
/** @import { Task } from "./task.js" */
import { setMaxListeners } from "node:events";
import { sleep } from "../backoff.js";
import { FlatrunError, InvalidError, TooLargeError } from "../errors.js";
import { stringify } from "../json.js";
import { isRefusal } from "./calls.js";
import { Leases } from "./leases.js";
import { finalFailure } from "./task.js";

const POLL_MS = 25_000;
const OFFERS_IN_A_POLL = 256;

/** One run of a worker, from its declaration to its stop. */
export class Run {
  /** No more work is taken. */
  #stopping = new AbortController();
  /** Running tasks and their results are given up. */
  #ended = new AbortController();
  /** @type {{ error: unknown } | undefined} */
  #failure;
  /** How many offers are being served. Each has one task at a time. */
  #busy = 0;
  #wake = () => {};
  #calls;
  #tasks;
  #names;
  #report;
  #leases;

  /**
   * @param {Calls} calls
   * @param {Map<string, Task>} tasks
   * @param {(error: unknown) => void} report
   */
  constructor(calls, tasks, report) {
    this.#calls = calls;
    this.#tasks = tasks;
    this.#names = [...tasks.keys()];
    this.#report = report;
    this.#leases = new Leases(calls, this.#ended.signal, (error) => this.#fail(error));
    setMaxListeners(0, this.#ended.signal);
  }

  /** @param {number} concurrency */
  async toEnd(concurrency) {
    try {
      const timing = await this.#declare();
      await this.#leases.open();
      this.#leases.setTiming(timing);
      while (!this.#stopping.signal.aborted) {
        if (this.#busy < concurrency) await this.#poll(Math.min(concurrency - this.#busy, OFFERS_IN_A_POLL));
        else await this.#change();
      }
    } catch (error) {
      if (error !== this.#stopping.signal.reason) this.#fail(error);
    }
    while (this.#busy > 0 && !this.#ended.signal.aborted) await this.#change();
    this.#end();
    await this.#leases.close();
    if (this.#failure) throw this.#failure.error;
  }

  /** @param {number} graceMs */
  stop(graceMs) {
    this.#stopping.abort();
    this.#wake();
    sleep(graceMs, this.#ended.signal).then(
      () => this.#end(),
      () => {},
    );
  }

  #end() {
    this.#stopping.abort();
    this.#ended.abort(new FlatrunError("worker-stopped", "the worker has stopped"));
    this.#wake();
  }

  /** @param {unknown} error */
  #fail(error) {
    this.#failure ??= { error };
    this.#end();
  }

  /** Waits until an offer has been served, or the run stops. @returns {Promise<void>} */
  #change() {
    return new Promise((resolve) => (this.#wake = resolve));
  }

  /** @returns {Promise<Timing>} */
  #declare() {
    const body = stringify({ tasks: Array.from(this.#tasks.values(), (task) => task.declaration) });
    return this.#calls.untilAnswered({ method: "PUT", path: "", body, signal: this.#stopping.signal });
  }

  /** @param {number} max */
  async #poll(max) {
    const body = stringify({ tasks: this.#names, max, wait_ms: POLL_MS });
    const call = { path: "/poll", body, timeoutMs: POLL_MS + 10_000, signal: this.#stopping.signal };
    try {
      /** @type {{ offers: string[] }} */
      const { offers } = await this.#calls.untilAnswered(call);
      for (const session of offers) void this.#serve(session);
    } catch (error) {
      if (!(error instanceof FlatrunError && error.error === "undeclared")) throw error;
      this.#leases.setTiming(await this.#declare());
    }
  }

  /**
   * Carries out the work of an offer, and then each task that comes back with a result.
   * @param {string} session
   */
  async #serve(session) {
    this.#busy += 1;
    /** @type {string | undefined} */
    let lease = this.#leases.create(session);
    let next;
    try {
      for (let task = await this.#start(session, lease); task;) {
        const result = await this.#attempt(task);
        if (result === undefined) break;
        next = this.#stopping.signal.aborted ? undefined : this.#leases.create(session);
        const following = await this.#deliver(task, result, next);
        this.#leases.release(task.lease);
        [task, lease] = [following, next];
      }
    } catch (error) {
      if (isRefusal(error)) this.#fail(error);
      else if (!this.#ended.signal.aborted) this.#report(error);
    } finally {
      for (const each of [lease, next]) if (each) this.#leases.release(each);
      this.#busy -= 1;
      this.#wake();
    }
  }

  /**
   * @param {string} session
   * @param {string} lease
   */
  async #start(session, lease) {
    const body = stringify({ session, lease, tasks: this.#names });
    /** @type {{ task: Started | null }} */
    const { task } = await this.#calls.untilAnswered({ path: "/start", body, signal: this.#ended.signal });
    return task;
  }

  /**
   * Gives the result, or nothing if it is no longer wanted.
   * @param {Started} started
   */
  async #attempt(started) {
    const { name, input, session, sender, lease, work, attempt, idempotency_key: idempotencyKey } = started;
    const signal = this.#leases.begin(lease);
    this.#leases.setTiming(started);
    const progress = (/** @type {string} */ text) => this.#leases.addProgress(lease, text);
    const context = { session, sender, work, attempt, idempotencyKey, signal, progress };
    const result = await this.#tasks.get(name)?.attempt(input, context, this.#report);
    if (signal.aborted) return undefined;
    this.#leases.finish(lease);
    await this.#leases.flush(lease);
    return result ?? finalFailure("unknown-task", `this worker has no task \`${name}\``);
  }

  /**
   * Sends a result until a host has it, and gives the task that was started under `next`.
   * @param {Started} task
   * @param {string} result
   * @param {string | undefined} next
   * @param {boolean} [isSubstitute] Whether it is the failure that stands for a result which was refused.
   * @returns {Promise<Started | null>}
   */
  async #deliver(task, result, next, isSubstitute = false) {
    const { session, lease } = task;
    const head = stringify({ session, lease, next: next && { lease: next, tasks: this.#names } });
    const call = { path: "/result", body: `{${result},${head.slice(1)}`, signal: this.#ended.signal };
    let wasLost = false;
    try {
      /** @type {{ task: Started | null }} */
      const answer = await this.#calls.untilAnswered(call, () => (wasLost = true));
      if (answer.task) return answer.task;
    } catch (error) {
      if (!isSubstitute && (error instanceof TooLargeError || error instanceof InvalidError)) {
        const kind = error instanceof TooLargeError ? "too-large" : "invalid-output";
        return this.#deliver(task, finalFailure(kind, error.message), next, true);
      }
      if (!(error instanceof FlatrunError && error.error === "task-over")) throw error;
    }
    // A try whose answer was lost may have started the next task. The same lease gives it again.
    return wasLost && next ? this.#start(session, next) : null;
  }
}
