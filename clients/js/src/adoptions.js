/** @import { Adopted, AdoptOptions } from "../shapes/adoptions.js" */
/** @import { Transport } from "./transport.js" */
import { TooLargeError } from "./errors.js";
import { stringify } from "./json.js";
import { base64, isLongerThan } from "./messages.js";
import { LONGEST_SILENCE_MS, refuseUnknown } from "./transport.js";

/** The host closes the connection on a longer request, which would look like an outage. */
const REQUEST_BYTES = 24 * 2 ** 20;

/**
 * Only a dry run is repeated. Any other repeat could replace code that was adopted since, and a second
 * `previous` undoes the first.
 * @param {Transport} transport
 * @param {string} program
 * @param {string} sessions
 * @param {AdoptOptions} options
 * @returns {Promise<Adopted>}
 */
export async function adopt(transport, program, sessions, options) {
  const { source, component, previous, remove, force, dryRun, signal, ...others } = options;
  // A misspelt option could turn a dry run into a real one.
  refuseUnknown(others);
  const encoded = component === undefined ? undefined : base64(component, "`component`");
  const code = { source, component: encoded, previous, remove };
  const body = stringify({ program, sessions, ...code, force, dry_run: dryRun });
  if (isLongerThan(body, REQUEST_BYTES)) throw new TooLargeError("too-large", "the request is over 24 MiB");
  const call = { path: "/v1/adoptions", body, signal, timeoutMs: LONGEST_SILENCE_MS };
  return dryRun ? transport.repeating(call) : transport.atMostOnce(call);
}
