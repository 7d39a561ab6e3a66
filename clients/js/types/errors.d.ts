/** @import { Adoption, Replayed } from "../shapes/adoptions.js" */
/** @import { ControlOutcome } from "../shapes/sessions.js" */
/** Any failure of a call. */
export class FlatrunError extends Error {
    /**
     * @param {string} error
     * @param {string} message
     * @param {{ status?: number, retryAfterMs?: number | undefined, cause?: unknown }} [details]
     */
    constructor(error: string, message: string, { status, retryAfterMs, cause }?: {
        status?: number;
        retryAfterMs?: number | undefined;
        cause?: unknown;
    });
    /** The id of the message that was being sent. It is safe to send it again under that id.
     * @type {string | undefined} */
    messageId: string | undefined;
    /** The name to match on, such as `unknown-session`. */
    error: string;
    /** The HTTP status, if there was an answer. */
    status: number | undefined;
    retryAfterMs: number | undefined;
}
/** `malformed`, `invalid` or `unknown-delivery` */
export class InvalidError extends FlatrunError {
}
/** `unauthorized`: the token is wrong, has expired or was revoked. */
export class UnauthorizedError extends FlatrunError {
}
/** `forbidden`: the token does not reach this session or route. */
export class ForbiddenError extends FlatrunError {
}
/** `unknown-session`, `unknown-worker`, `not-found` or `no-route` */
export class NotFoundError extends FlatrunError {
}
/** `conflict`, as for a message's id again with other content. */
export class ConflictError extends FlatrunError {
}
/** `too-large` */
export class TooLargeError extends FlatrunError {
}
/** `inbox-full`, `overloaded`, `too-many-requests` or `too-many-connections`: nothing was done. */
export class BusyError extends FlatrunError {
}
/** `closing` or `unavailable`; or with no answer, `unreachable`, `connection-lost` or `timeout`. */
export class UnavailableError extends FlatrunError {
}
/** `outcome-unknown`: an answer was lost, so the call may or may not have taken effect. */
export class OutcomeUnknownError extends FlatrunError {
    /** @param {FlatrunError} cause */
    constructor(cause: FlatrunError);
}
/** `refused`: the code would fault, so it was not adopted. `report` says where. */
export class CodeRefusedError extends FlatrunError {
    /**
     * @param {{ adoption?: Adoption, report: Replayed }} answer
     * @param {number} status
     */
    constructor({ adoption, report }: {
        adoption?: Adoption;
        report: Replayed;
    }, status: number);
    adoption: Adoption | undefined;
    report: Replayed;
}
/** The host rejected a control. `error` is its outcome, such as `turn-over`. */
export class RejectedError extends FlatrunError {
    /**
     * @param {ControlOutcome} outcome
     * @param {number} status
     */
    constructor(outcome: ControlOutcome, status: number);
    outcome: ControlOutcome;
}
import type { Adoption } from "../shapes/adoptions.js";
import type { Replayed } from "../shapes/adoptions.js";
import type { ControlOutcome } from "../shapes/sessions.js";
