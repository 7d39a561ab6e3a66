import * as checks from "./checks.js";
import * as engine from "./engine.js";
import * as globals from "./globals.js";

/** @type {Record<string, Record<string, () => unknown>>} */
export const sets = { checks, engine, globals };

/**
 * The result of the check `SET.NAME`, as plain JSON.
 * @param {string} name
 */
export async function run(name) {
  const [set, check] = name.split(".");
  return JSON.parse(JSON.stringify(await sets[set][check]()));
}
