/** Connects to a host and carries out its work. It needs Node.js. */
export class Worker {
    /**
     * @param {string | URL} url
     * @param {Token} token It needs `work:NAME`.
     * @param {string} name The NAME of `[worker.NAME]` in the host's config.
     * @param {WorkerOptions} [options]
     */
    constructor(url: string | URL, token: Token, name: string, { concurrency, onError, ...others }?: WorkerOptions);
    /**
     * Adds a task. With an `input` schema it is a tool for models.
     * @type {AddTask}
     */
    task: AddTask;
    /**
     * Declares the tasks, and carries out work until `stop` is called or `signal` aborts, which does the same.
     * It waits for a host that is away, and rejects if the host refuses the token, the name or the tasks.
     * @param {Abortable} [options]
     */
    run({ signal }?: Abortable): Promise<void>;
    /**
     * Takes no more work, and waits until the running tasks have sent their results. Those that are left after
     * `graceMs`, 25,000 by default, are aborted, and the host treats them as it does when a worker vanishes.
     * @param {{ graceMs?: number }} [options]
     */
    stop({ graceMs }?: {
        graceMs?: number;
    }): Promise<void>;
    #private;
}
import type { AddTask } from "../../shapes/tasks.js";
import type { Abortable } from "../../shapes/options.js";
import type { Token } from "../../shapes/options.js";
import type { WorkerOptions } from "../../shapes/tasks.js";
