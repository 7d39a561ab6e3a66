// JSON that loses nothing: integers past 2**53 are bigints, and what JSON cannot hold is refused.
import { randomId } from "./ids.js";

/** Starts a string that stands for a bigint. It is random, so that no real string starts with it. */
const MARK = randomId();

/**
 * @param {string} text
 * @returns {unknown}
 */
export function parse(text) {
  if (!/\d{16}/.test(text)) return JSON.parse(text);
  let inString = false;
  const marked = text.replace(/\\.|"|-?\d[\d.eE+-]*/g, (token) => {
    if (token === '"') inString = !inString;
    const isLarge = !inString && /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token));
    return isLarge ? `"${MARK}${token}"` : token;
  });
  return JSON.parse(marked, (_, value) =>
    typeof value === "string" && value.startsWith(MARK) ? BigInt(value.slice(MARK.length)) : value,
  );
}

/**
 * Throws a TypeError for a value that `JSON.stringify` would drop or change.
 * @param {unknown} value
 */
export function stringify(value) {
  let hasBigint = false;
  const text = JSON.stringify(value ?? null, function (key, member) {
    const lost = whatIsLost(member, this[key], Array.isArray(this));
    if (lost) throw new TypeError(`${lost}${key && ` at \`${key}\``} is not JSON`);
    if (typeof member !== "bigint") return member;
    hasBigint = true;
    return MARK + member;
  });
  return hasBigint ? text.replace(new RegExp(`"${MARK}(-?\\d+)"`, "g"), "$1") : text;
}

/**
 * @param {unknown} member After its `toJSON`.
 * @param {unknown} original
 * @param {boolean} inArray
 */
function whatIsLost(member, original, inArray) {
  if (typeof member === "number") return Number.isFinite(member) ? undefined : String(member);
  if (typeof member === "function" || typeof member === "symbol") return `a ${typeof member}`;
  if (member === undefined) return inArray ? "undefined" : undefined;
  if (member === null) return original instanceof Date ? "an invalid Date" : undefined;
  // A Buffer's own `toJSON` makes a list of numbers.
  if (ArrayBuffer.isView(original)) return "binary data";
  if (typeof member !== "object" || Array.isArray(member)) return undefined;
  const type = Object.prototype.toString.call(member).slice(8, -1);
  return type === "Object" ? undefined : `a value of the type ${type}`;
}
