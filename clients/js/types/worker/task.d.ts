/**
 * A failure that another attempt would not mend.
 * @param {string} kind
 * @param {string} message
 */
export function finalFailure(kind: string, message: string): string;
/** Throw it from a task to fail with a kind that programs can match on. */
export class TaskFailure extends Error {
    /**
     * @param {string} kind
     * @param {string} message
     * @param {{ retry?: boolean, retryAfterMs?: number }} [options]
     * With `retry: false`, the work's `retries` are not used.
     */
    constructor(kind: string, message: string, { retry, retryAfterMs, ...others }?: {
        retry?: boolean;
        retryAfterMs?: number;
    });
    kind: string;
    retry: boolean;
    retryAfterMs: number | undefined;
}
export class Task {
    /**
     * @param {string} name
     * @param {TaskOptions<JsonSchema | StandardSchema>} options
     * @param {TaskFunction<never>} run
     */
    constructor(name: string, { description, input, repeatable, ...others }: TaskOptions<JsonSchema | StandardSchema>, run: TaskFunction<never>);
    declaration: {
        name: string;
        description: string | undefined;
        parameters: Record<string, unknown> | undefined;
        repeatable: boolean;
    };
    /**
     * @param {unknown} input
     * @param {TaskContext} context
     * @param {(error: unknown) => void} report
     * @returns {Promise<string>} The `output` or `failure` member of the result, as JSON.
     */
    attempt(input: unknown, context: TaskContext, report: (error: unknown) => void): Promise<string>;
    #private;
}
import type { TaskContext } from "../../shapes/tasks.js";
import type { JsonSchema } from "../../shapes/tasks.js";
import type { StandardSchema } from "../../shapes/tasks.js";
import type { TaskOptions } from "../../shapes/tasks.js";
import type { TaskFunction } from "../../shapes/tasks.js";
