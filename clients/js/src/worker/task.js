// One task: its declaration, and how a call of it becomes a result.
/** @import { JsonSchema, StandardSchema } from "../../shapes/tasks.js" */
/** @import { TaskContext, TaskFunction, TaskOptions } from "../../shapes/tasks.js" */
import { inspect } from "node:util";
import { stringify } from "../json.js";
import { isLongerThan } from "../messages.js";
import { refuseUnknown } from "../transport.js";
import { describeIssues, readSchema } from "./schema.js";

const OUTPUT_BYTES = 8 * 2 ** 20;
const MESSAGE_LENGTH = 32 * 2 ** 10;

/** Throw it from a task to fail with a kind that programs can match on. */
export class TaskFailure extends Error {
  /** @override */
  name = "TaskFailure";

  /**
   * @param {string} kind
   * @param {string} message
   * @param {{ retry?: boolean, retryAfterMs?: number }} [options]
   * With `retry: false`, the work's `retries` are not used.
   */
  constructor(kind, message, { retry = true, retryAfterMs, ...others } = {}) {
    super(message);
    refuseUnknown(others);
    if (typeof kind !== "string" || typeof message !== "string") {
      throw new TypeError("a TaskFailure takes a kind and a message");
    }
    if (retryAfterMs !== undefined && !Number.isFinite(retryAfterMs)) {
      throw new RangeError("`retryAfterMs` must be a finite number");
    }
    this.kind = kind;
    this.retry = Boolean(retry);
    this.retryAfterMs = retryAfterMs;
  }
}

export class Task {
  #schema;
  #run;

  /**
   * @param {string} name
   * @param {TaskOptions<JsonSchema | StandardSchema>} options
   * @param {TaskFunction<never>} run
   */
  constructor(name, { description, input, repeatable = false, ...others }, run) {
    refuseUnknown(others);
    if (typeof name !== "string" || typeof run !== "function") {
      throw new TypeError("a task needs a name and a function");
    }
    this.#schema = input && readSchema(input);
    this.#run = run;
    this.declaration = { name, description, parameters: this.#schema?.parameters, repeatable };
  }

  /**
   * @param {unknown} input
   * @param {TaskContext} context
   * @param {(error: unknown) => void} report
   * @returns {Promise<string>} The `output` or `failure` member of the result, as JSON.
   */
  async attempt(input, context, report) {
    try {
      const checked = this.#schema ? await this.#schema.validate(input) : { value: input };
      if (checked.issues) return finalFailure("invalid-input", describeIssues(checked.issues));
      return outputOf(await this.#run(/** @type {never} */ (checked.value), context));
    } catch (error) {
      if (error instanceof TaskFailure) return failureOf(error);
      if (!context.signal.aborted) {
        report(new Error(`the task \`${this.declaration.name}\` threw`, { cause: error }));
      }
      // A model may read this, so the stack stays here.
      return failureOf(new TaskFailure("error", error instanceof Error ? String(error) : inspect(error)));
    }
  }
}

/** @param {unknown} output */
function outputOf(output) {
  let json;
  try {
    json = stringify(output);
  } catch (error) {
    return finalFailure("invalid-output", String(error));
  }
  if (isLongerThan(json, OUTPUT_BYTES)) return finalFailure("too-large", "the output is over 8 MiB");
  return `"output":${json}`;
}

/** @param {TaskFailure} failure */
function failureOf({ kind, message, retry, retryAfterMs }) {
  const retry_after_ms = retryAfterMs && Math.max(0, Math.ceil(retryAfterMs));
  return `"failure":${stringify({ kind, message: message.slice(0, MESSAGE_LENGTH), retry, retry_after_ms })}`;
}

/**
 * A failure that another attempt would not mend.
 * @param {string} kind
 * @param {string} message
 */
export function finalFailure(kind, message) {
  return failureOf(new TaskFailure(kind, message, { retry: false }));
}
