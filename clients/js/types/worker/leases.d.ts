/** @typedef {{ session: string, controller?: AbortController, progress: string }} Held */
/** Renews the leases of a worker's tasks, sends their progress, and aborts those that are over. */
export class Leases {
    /**
     * @param {Calls} calls
     * @param {AbortSignal} ended
     * @param {(error: unknown) => void} fail Ends the worker.
     */
    constructor(calls: Calls, ended: AbortSignal, fail: (error: unknown) => void);
    /** Starts the thread that stands in for this one while a task blocks it. */
    open(): Promise<void>;
    close(): Promise<void>;
    /** @param {Timing} timing The host's newest word, since its config can change. */
    setTiming({ lease_ms, heartbeat_ms }: Timing): void;
    /**
     * Makes up a lease. The standby has it at once, since the host may start it while this thread is blocked.
     * @param {string} session
     */
    create(session: string): string;
    /**
     * Marks a lease as started, and gives its task's signal.
     * @param {string} lease
     */
    begin(lease: string): AbortSignal;
    /**
     * Keeps a lease for its result, but no longer aborts its task, which has returned.
     * @param {string} lease
     */
    finish(lease: string): void;
    /** @param {string} lease */
    release(lease: string): void;
    /**
     * @param {string} lease
     * @param {string} text
     */
    addProgress(lease: string, text: string): void;
    /**
     * Sends a task's last progress, which the host would drop after its result.
     * @param {string} lease
     */
    flush(lease: string): Promise<void>;
    #private;
}
export type Held = {
    session: string;
    controller?: AbortController;
    progress: string;
};
import type { Timing } from "./calls.js";
import type { Calls } from "./calls.js";
