/** @import { Abortable, QuestionOptions } from "../shapes/options.js" */
/** @import { ControlOutcome } from "../shapes/sessions.js" */
/** @import { Transport } from "./transport.js" */
import { FlatrunError, OutcomeUnknownError, RejectedError } from "./errors.js";
import { randomId } from "./ids.js";
import { stringify } from "./json.js";

/**
 * A session's controls. Each gives its outcome if the host accepts it, and else throws a `RejectedError`.
 * After a lost answer, a control is sent again only if it names its target, so that it cannot hit another.
 */
export class Controls {
  #transport;
  #path;

  /**
   * @param {Transport} transport
   * @param {string} path The session's.
   */
  constructor(transport, path) {
    this.#transport = transport;
    this.#path = path;
  }

  /**
   * Ends the turn and all that the session has started. With `turn`, only if that one is open.
   * @param {Abortable & { turn?: number, reason?: string, hold?: boolean }} [options]
   */
  stop(options = {}) {
    return this.#control("stop", options, options.turn);
  }

  /**
   * Takes a pending message back.
   * @param {string} id
   * @param {Abortable} [options]
   */
  withdraw(id, options = {}) {
    return this.#control("withdraw", { ...options, id }, id);
  }

  /**
   * Answers a question with one of its restarts, such as `confirm`, `reject` or `answer`.
   * @param {string} restart
   * @param {QuestionOptions & { payload?: unknown }} [options]
   */
  settle(restart, options = {}) {
    return this.#control("settle", { ...options, restart }, options.id);
  }

  /**
   * Lifts a pause.
   * @param {QuestionOptions & { fuel?: number }} [options]
   */
  resume(options = {}) {
    return this.#control("resume", options, options.id);
  }

  /**
   * Lets work start. `always` also gives the session the grants that the question lists.
   * @param {QuestionOptions & { always?: boolean }} [options]
   */
  approve(options = {}) {
    return this.#control("approve", options, options.id);
  }

  /**
   * Fails work as `denied`.
   * @param {QuestionOptions & { reason?: string }} [options]
   */
  deny(options = {}) {
    return this.#control("deny", options, options.id);
  }

  /**
   * Asks for a fold. `fold(outcome.id)` waits for it.
   * @param {Abortable & { focus?: string, id?: string }} [options]
   * @returns {Promise<ControlOutcome & { id: string }>}
   */
  async compact({ id = randomId(), ...options } = {}) {
    try {
      return { ...(await this.#control("compact", { ...options, id }, id)), id };
    } catch (error) {
      // The host has this id, so the try whose answer was lost was accepted.
      const cause = error instanceof OutcomeUnknownError && error.cause;
      if (!(cause instanceof RejectedError && cause.error === "duplicate")) throw error;
      return { ...cause.outcome, status: "accepted", reason: null, id };
    }
  }

  /**
   * Runs what failed again. It has only begun: wait with `answer({ turn: outcome.turn })`.
   * @param {Abortable & { turn?: number }} [options]
   */
  retry(options = {}) {
    return this.#control("retry", options, options.turn);
  }

  /**
   * Takes the session's aborted turns and rejected messages off the list of failures.
   * @param {Abortable} [options]
   */
  dismiss(options = {}) {
    return this.#control("dismiss", options, undefined);
  }

  /**
   * Removes a grant, or with none named, all. A grant can be given again, so its name is no fixed target.
   * @param {Abortable & { grant?: string }} [options]
   */
  revoke(options = {}) {
    return this.#control("revoke", options, undefined);
  }

  /**
   * Ends one of the session's programs. A new one can take its name, so that is no fixed target.
   * @param {string} name
   * @param {Abortable} [options]
   */
  endProgram(name, options = {}) {
    return this.#control("end-program", { ...options, name }, undefined);
  }

  /**
   * @template {Abortable} Options
   * @param {string} method
   * @param {Options} options
   * @param {string | number | null | undefined} target
   * @returns {Promise<ControlOutcome>}
   */
  async #control(method, { signal, ...fields }, target) {
    const call = { path: `${this.#path}/${method}`, body: stringify(fields), signal };
    if (target === undefined || target === null) return this.#transport.atMostOnce(call);
    let wasLost = false;
    try {
      return await this.#transport.repeating(call, () => (wasLost = true));
    } catch (error) {
      // The target may be gone because of the lost try, or because somebody else was first.
      throw wasLost && error instanceof FlatrunError ? new OutcomeUnknownError(error) : error;
    }
  }
}
