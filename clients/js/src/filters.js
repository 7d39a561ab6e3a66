// Which sessions a call on many sessions means, and how it is sent.
/** @import { FilterOptions } from "../shapes/options.js" */
/** @import { Transport } from "./transport.js" */
import { InvalidError } from "./errors.js";
import { stringify } from "./json.js";
import { LONGEST_SILENCE_MS, refuseUnknown } from "./transport.js";

/** @type {Record<string, number>} */
const UNIT_MS = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
/** A time in 1973. A smaller number is likely an age with no unit, or a time in seconds. */
const EARLIEST = 100_000_000_000;

/**
 * Only a dry run is repeated. Any other repeat would hit what has come to meet the filter since.
 * @template Result
 * @param {Transport} transport
 * @param {string} path
 * @param {FilterOptions} options
 * @returns {Promise<Result[]>}
 */
export async function actOnAll(transport, path, options) {
  const { where = [], state = [], lastTurn = [], contains, failed, since, ...rest } = options;
  const { dryRun = false, signal, ...others } = rest;
  // A misspelt option would widen the filter, or turn a dry run into a real one.
  refuseUnknown(others);
  if (since !== undefined && !failed) throw new InvalidError("invalid", "`since` needs `failed: true`");
  const filter = {
    where: [where].flat(),
    state: [state].flat(),
    last_turn: [lastTurn].flat(),
    contains,
    failed_since: failed ? timeOf(since) : undefined,
  };
  const call = { path, body: stringify({ filter, dry_run: dryRun }), signal };
  return dryRun
    ? transport.repeating(call)
    : transport.atMostOnce({ ...call, timeoutMs: LONGEST_SILENCE_MS });
}

/**
 * A filter takes no age, so one is counted back from this machine's clock.
 * @param {string | number} since
 */
function timeOf(since = 0) {
  const [, digits, unit = ""] = /^(\d+)([smhd]?)$/.exec(String(since)) ?? [];
  const [count, unitMs] = [Number(digits), UNIT_MS[unit]];
  if (unitMs && count > 0) return Math.max(0, Date.now() - count * unitMs);
  if (!unitMs && (count === 0 || count >= EARLIEST)) return count;
  const wanted = 'an age with its unit, such as "1h", or a time in Unix milliseconds';
  throw new InvalidError("invalid", `\`since\` must be ${wanted}`);
}
