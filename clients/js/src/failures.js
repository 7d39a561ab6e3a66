// Turns what went wrong with a request into an error, and says what each error allows.
import * as errors from "./errors.js";
import { parse } from "./json.js";

/** @type {[typeof errors.FlatrunError, string[]][]} */
const CLASSES = [
  [errors.InvalidError, ["malformed", "invalid", "unknown-delivery"]],
  [errors.UnauthorizedError, ["unauthorized"]],
  [errors.ForbiddenError, ["forbidden"]],
  [errors.NotFoundError, ["unknown-session", "unknown-worker", "not-found", "no-route"]],
  [errors.ConflictError, ["conflict", "task-over", "undeclared"]],
  [errors.TooLargeError, ["too-large"]],
  [errors.BusyError, ["inbox-full", "overloaded", "too-many-requests", "too-many-connections"]],
  [errors.UnavailableError, ["closing", "unavailable"]],
];

/** For answers with no name of the host's, as a load balancer gives. @type {Record<number, string>} */
const NAMES = {
  401: "unauthorized",
  403: "forbidden",
  408: "unavailable",
  413: "too-large",
  429: "too-many-requests",
  502: "unavailable",
  503: "unavailable",
  504: "unavailable",
};

const NEVER_CONNECTED = ["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN", "UND_ERR_CONNECT_TIMEOUT"];

/**
 * @param {Response} response
 * @param {string} text Its body.
 */
export function fromAnswer({ status, headers }, text) {
  let body;
  try {
    body = /** @type {any} */ (parse(text));
  } catch {
    // It is not the host's answer.
  }
  if (body?.status === "rejected" && body.outcome) return new errors.RejectedError(body, status);
  if (body?.status === "refused" && body.report) return new errors.CodeRefusedError(body, status);
  const isHosts = typeof body?.error === "string" && typeof body.message === "string";
  const name = isHosts ? body.error : (NAMES[status] ?? "unexpected-answer");
  const Class = CLASSES.find(([, names]) => names.includes(name) || names.includes(NAMES[status] ?? ""))?.[0];
  const message = isHosts
    ? body.message
    : `the answer is not a flatrun host's: ${status} ${text.slice(0, 200)}`;
  return new (Class ?? errors.FlatrunError)(name, message, { status, retryAfterMs: retryAfter(headers) });
}

/** @param {Headers} headers */
function retryAfter(headers) {
  const value = headers.get("retry-after") ?? "";
  const ms = /^\d+$/.test(value) ? Number(value) * 1000 : Date.parse(value) - Date.now();
  return ms >= 0 ? ms : undefined;
}

/**
 * @param {unknown} cause What `fetch` threw. Only Node.js says whether it had connected.
 * @param {string} url
 */
export function fromNetwork(cause, url) {
  const code = /** @type {{ cause?: { code?: string } } | undefined} */ (cause)?.cause?.code;
  const name = NEVER_CONNECTED.includes(code ?? "") ? "unreachable" : "connection-lost";
  return new errors.UnavailableError(name, `no answer from ${url}: ${code ?? cause}`, { cause });
}

/**
 * Whether the same request may soon succeed. A full inbox can stay so for long, so the caller decides.
 * @param {unknown} error
 * @returns {error is errors.UnavailableError | errors.BusyError}
 */
export function isTransient(error) {
  if (error instanceof errors.BusyError) return error.error !== "inbox-full";
  return error instanceof errors.UnavailableError;
}

/** @param {unknown} error */
export function mayHaveTakenEffect(error) {
  return error instanceof errors.UnavailableError && error.error !== "unreachable";
}
