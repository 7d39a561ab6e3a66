/**
 * A session's controls. Each gives its outcome if the host accepts it, and else throws a `RejectedError`.
 * After a lost answer, a control is sent again only if it names its target, so that it cannot hit another.
 */
export class Controls {
    /**
     * @param {Transport} transport
     * @param {string} path The session's.
     */
    constructor(transport: Transport, path: string);
    /**
     * Ends the turn and all that the session has started. With `turn`, only if that one is open.
     * @param {Abortable & { turn?: number, reason?: string, hold?: boolean }} [options]
     */
    stop(options?: Abortable & {
        turn?: number;
        reason?: string;
        hold?: boolean;
    }): Promise<ControlOutcome>;
    /**
     * Takes a pending message back.
     * @param {string} id
     * @param {Abortable} [options]
     */
    withdraw(id: string, options?: Abortable): Promise<ControlOutcome>;
    /**
     * Answers a question with one of its restarts, such as `confirm`, `reject` or `answer`.
     * @param {string} restart
     * @param {QuestionOptions & { payload?: unknown }} [options]
     */
    settle(restart: string, options?: QuestionOptions & {
        payload?: unknown;
    }): Promise<ControlOutcome>;
    /**
     * Lifts a pause.
     * @param {QuestionOptions & { fuel?: number }} [options]
     */
    resume(options?: QuestionOptions & {
        fuel?: number;
    }): Promise<ControlOutcome>;
    /**
     * Lets work start. `always` also gives the session the grants that the question lists.
     * @param {QuestionOptions & { always?: boolean }} [options]
     */
    approve(options?: QuestionOptions & {
        always?: boolean;
    }): Promise<ControlOutcome>;
    /**
     * Fails work as `denied`.
     * @param {QuestionOptions & { reason?: string }} [options]
     */
    deny(options?: QuestionOptions & {
        reason?: string;
    }): Promise<ControlOutcome>;
    /**
     * Asks for a fold. `fold(outcome.id)` waits for it.
     * @param {Abortable & { focus?: string, id?: string }} [options]
     * @returns {Promise<ControlOutcome & { id: string }>}
     */
    compact({ id, ...options }?: Abortable & {
        focus?: string;
        id?: string;
    }): Promise<ControlOutcome & {
        id: string;
    }>;
    /**
     * Runs what failed again. It has only begun: wait with `answer({ turn: outcome.turn })`.
     * @param {Abortable & { turn?: number }} [options]
     */
    retry(options?: Abortable & {
        turn?: number;
    }): Promise<ControlOutcome>;
    /**
     * Takes the session's aborted turns and rejected messages off the list of failures.
     * @param {Abortable} [options]
     */
    dismiss(options?: Abortable): Promise<ControlOutcome>;
    /**
     * Removes a grant, or with none named, all. A grant can be given again, so its name is no fixed target.
     * @param {Abortable & { grant?: string }} [options]
     */
    revoke(options?: Abortable & {
        grant?: string;
    }): Promise<ControlOutcome>;
    /**
     * Ends one of the session's programs. A new one can take its name, so that is no fixed target.
     * @param {string} name
     * @param {Abortable} [options]
     */
    endProgram(name: string, options?: Abortable): Promise<ControlOutcome>;
    #private;
}
import type { Abortable } from "../shapes/options.js";
import type { ControlOutcome } from "../shapes/sessions.js";
import type { QuestionOptions } from "../shapes/options.js";
import type { Transport } from "./transport.js";
