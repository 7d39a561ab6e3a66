/** @import { Calls, Timing } from "./calls.js" */
/** @import { Notice } from "./standby.js" */
import { once } from "node:events";
import { Worker as Thread } from "node:worker_threads";
import { FlatrunError } from "../errors.js";
import { randomId } from "../ids.js";
import { stringify } from "../json.js";
import { isRefusal } from "./calls.js";

/** Older progress is dropped beyond this length. With the next limit, it keeps a call under 20 MiB. */
const PROGRESS_LENGTH = 32 * 2 ** 10;
const LEASES_IN_A_CALL = 100;
/** Progress waits this long for more. */
const PROGRESS_MS = 50;

/** @typedef {{ session: string, controller?: AbortController, progress: string }} Held */

/** Renews the leases of a worker's tasks, sends their progress, and aborts those that are over. */
export class Leases {
  /** @type {Map<string, Held>} */
  #held = new Map();
  #timing = { lease_ms: 30_000, heartbeat_ms: 1000 };
  #calls;
  #ended;
  #fail;
  /** @type {Thread | undefined} */
  #standby;
  /** The one that the standby has. */
  #token = "";
  /** @type {ReturnType<typeof setInterval> | undefined} */
  #interval;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #progressTimer;
  #lastBeat = Promise.resolve();
  #isBeatQueued = false;

  /**
   * @param {Calls} calls
   * @param {AbortSignal} ended
   * @param {(error: unknown) => void} fail Ends the worker.
   */
  constructor(calls, ended, fail) {
    this.#calls = calls;
    this.#ended = ended;
    this.#fail = fail;
  }

  /** Starts the thread that stands in for this one while a task blocks it. */
  async open() {
    const workerData = { url: `${this.#calls.transport.url}${this.#calls.path}/heartbeat` };
    // The process's own flags, such as `--input-type`, may not fit a thread.
    this.#standby = new Thread(new URL("./standby.js", import.meta.url), { workerData, execArgv: [] });
    this.#standby.on("error", this.#fail);
    await once(this.#standby, "message");
  }

  async close() {
    clearInterval(this.#interval);
    clearTimeout(this.#progressTimer);
    for (const { controller } of this.#held.values()) controller?.abort(this.#ended.reason);
    this.#held.clear();
    await this.#standby?.terminate();
  }

  /** @param {Timing} timing The host's newest word, since its config can change. */
  setTiming({ lease_ms, heartbeat_ms }) {
    const isSame = this.#interval && heartbeat_ms === this.#timing.heartbeat_ms;
    this.#timing = { lease_ms, heartbeat_ms };
    if (isSame || this.#ended.aborted) return;
    clearInterval(this.#interval);
    this.#interval = setInterval(() => this.#beat(), heartbeat_ms);
    this.#tellAlive();
  }

  /**
   * Makes up a lease. The standby has it at once, since the host may start it while this thread is blocked.
   * @param {string} session
   */
  create(session) {
    const lease = randomId();
    this.#held.set(lease, { session, progress: "" });
    this.#tell({ type: "add", lease, session });
    return lease;
  }

  /**
   * Marks a lease as started, and gives its task's signal.
   * @param {string} lease
   */
  begin(lease) {
    this.#ended.throwIfAborted();
    const controller = new AbortController();
    const held = this.#held.get(lease);
    if (held) held.controller = controller;
    if (this.#token !== this.#calls.transport.credentials.latest) this.#tellAlive();
    return controller.signal;
  }

  /**
   * Keeps a lease for its result, but no longer aborts its task, which has returned.
   * @param {string} lease
   */
  finish(lease) {
    const held = this.#held.get(lease);
    if (held) held.controller = new AbortController();
  }

  /** @param {string} lease */
  release(lease) {
    if (this.#held.delete(lease)) this.#tell({ type: "remove", lease });
  }

  /**
   * @param {string} lease
   * @param {string} text
   */
  addProgress(lease, text) {
    const held = this.#held.get(lease);
    if (!held) return;
    held.progress = (held.progress + text).slice(-PROGRESS_LENGTH);
    this.#progressTimer ??= setTimeout(() => this.#beat(), PROGRESS_MS);
  }

  /**
   * Sends a task's last progress, which the host would drop after its result.
   * @param {string} lease
   */
  async flush(lease) {
    if (this.#held.get(lease)?.progress) await this.#beat();
  }

  /** @param {Notice} notice */
  #tell(notice) {
    this.#standby?.postMessage(notice);
  }

  #tellAlive() {
    this.#token = this.#calls.transport.credentials.latest;
    this.#tell({ type: "alive", token: this.#token, heartbeatMs: this.#timing.heartbeat_ms });
  }

  /** Heartbeats go one after another, which keeps progress in order. */
  #beat() {
    if (this.#isBeatQueued) return this.#lastBeat;
    this.#isBeatQueued = true;
    return (this.#lastBeat = this.#lastBeat.then(async () => {
      this.#isBeatQueued = false;
      clearTimeout(this.#progressTimer);
      this.#progressTimer = undefined;
      // A lease that has not started would come back as over.
      const started = [...this.#held].filter(
        ([, { controller }]) => controller && !controller.signal.aborted,
      );
      const calls = [];
      while (started.length > 0) calls.push(this.#send(started.splice(0, LEASES_IN_A_CALL)));
      this.#tellAlive();
      await Promise.all(calls);
    }));
  }

  /** @param {[string, Held][]} started */
  async #send(started) {
    const leases = started.map(([lease, { session, progress }]) => ({
      session,
      lease,
      progress: progress || undefined,
    }));
    for (const [, held] of started) held.progress = "";
    const timeoutMs = Math.max(this.#timing.lease_ms / 3, 1000);
    try {
      const body = stringify({ leases });
      /** @type {{ over: string[] }} */
      const { over } = await this.#calls.once({ path: "/heartbeat", body, timeoutMs, signal: this.#ended });
      for (const lease of over) {
        const reason = new FlatrunError(
          "task-over",
          "the work was stopped, cancelled, timed out or given up",
        );
        this.#held.get(lease)?.controller?.abort(reason);
      }
    } catch (error) {
      // After any other failure, the next heartbeat is the next try.
      if (isRefusal(error)) this.#fail(error);
    }
  }
}
