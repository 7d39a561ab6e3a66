/**
 * Only a dry run is repeated. Any other repeat could replace code that was adopted since, and a second
 * `previous` undoes the first.
 * @param {Transport} transport
 * @param {string} program
 * @param {string} sessions
 * @param {AdoptOptions} options
 * @returns {Promise<Adopted>}
 */
export function adopt(transport: Transport, program: string, sessions: string, options: AdoptOptions): Promise<Adopted>;
import type { Transport } from "./transport.js";
import type { AdoptOptions } from "../shapes/adoptions.js";
import type { Adopted } from "../shapes/adoptions.js";
