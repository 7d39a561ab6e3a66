/** One run of a worker, from its declaration to its stop. */
export class Run {
    /**
     * @param {Calls} calls
     * @param {Map<string, Task>} tasks
     * @param {(error: unknown) => void} report
     */
    constructor(calls: Calls, tasks: Map<string, Task>, report: (error: unknown) => void);
    /** @param {number} concurrency */
    toEnd(concurrency: number): Promise<void>;
    /** @param {number} graceMs */
    stop(graceMs: number): void;
    #private;
}
import type { Calls } from "./calls.js";
import type { Task } from "./task.js";
