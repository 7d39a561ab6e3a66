/** @import { Adoption, Replayed } from "../shapes/adoptions.js" */
/** @import { ControlOutcome } from "../shapes/sessions.js" */

/** Any failure of a call. */
export class FlatrunError extends Error {
  /** @override */
  name = "FlatrunError";
  /** The id of the message that was being sent. It is safe to send it again under that id.
   * @type {string | undefined} */
  messageId;

  /**
   * @param {string} error
   * @param {string} message
   * @param {{ status?: number, retryAfterMs?: number | undefined, cause?: unknown }} [details]
   */
  constructor(error, message, { status, retryAfterMs, cause } = {}) {
    super(message, cause === undefined ? {} : { cause });
    /** The name to match on, such as `unknown-session`. */
    this.error = error;
    /** The HTTP status, if there was an answer. */
    this.status = status;
    this.retryAfterMs = retryAfterMs;
  }
}

/** `malformed`, `invalid` or `unknown-delivery` */
export class InvalidError extends FlatrunError {
  /** @override */
  name = "InvalidError";
}

/** `unauthorized`: the token is wrong, has expired or was revoked. */
export class UnauthorizedError extends FlatrunError {
  /** @override */
  name = "UnauthorizedError";
}

/** `forbidden`: the token does not reach this session or route. */
export class ForbiddenError extends FlatrunError {
  /** @override */
  name = "ForbiddenError";
}

/** `unknown-session`, `unknown-worker`, `not-found` or `no-route` */
export class NotFoundError extends FlatrunError {
  /** @override */
  name = "NotFoundError";
}

/** `conflict`, as for a message's id again with other content. */
export class ConflictError extends FlatrunError {
  /** @override */
  name = "ConflictError";
}

/** `too-large` */
export class TooLargeError extends FlatrunError {
  /** @override */
  name = "TooLargeError";
}

/** `inbox-full`, `overloaded`, `too-many-requests` or `too-many-connections`: nothing was done. */
export class BusyError extends FlatrunError {
  /** @override */
  name = "BusyError";
}

/** `closing` or `unavailable`; or with no answer, `unreachable`, `connection-lost` or `timeout`. */
export class UnavailableError extends FlatrunError {
  /** @override */
  name = "UnavailableError";
}

/** `outcome-unknown`: an answer was lost, so the call may or may not have taken effect. */
export class OutcomeUnknownError extends FlatrunError {
  /** @override */
  name = "OutcomeUnknownError";

  /** @param {FlatrunError} cause */
  constructor(cause) {
    super("outcome-unknown", `an answer was lost, so this may have taken effect: ${cause.message}`, {
      cause,
    });
  }
}

/** `refused`: the code would fault, so it was not adopted. `report` says where. */
export class CodeRefusedError extends FlatrunError {
  /** @override */
  name = "CodeRefusedError";

  /**
   * @param {{ adoption?: Adoption, report: Replayed }} answer
   * @param {number} status
   */
  constructor({ adoption, report }, status) {
    const [worst] = report.findings ?? [];
    super("refused", `the code would fault, so nothing has changed${worst ? `: ${worst.what}` : ""}`, {
      status,
    });
    this.adoption = adoption;
    this.report = report;
  }
}

/** The host rejected a control. `error` is its outcome, such as `turn-over`. */
export class RejectedError extends FlatrunError {
  /** @override */
  name = "RejectedError";

  /**
   * @param {ControlOutcome} outcome
   * @param {number} status
   */
  constructor(outcome, status) {
    super(outcome.outcome, outcome.reason ?? outcome.outcome, { status });
    this.outcome = outcome;
  }
}
