/**
 * Only a dry run is repeated. Any other repeat would hit what has come to meet the filter since.
 * @template Result
 * @param {Transport} transport
 * @param {string} path
 * @param {FilterOptions} options
 * @returns {Promise<Result[]>}
 */
export function actOnAll<Result>(transport: Transport, path: string, options: FilterOptions): Promise<Result[]>;
import type { Transport } from "./transport.js";
import type { FilterOptions } from "../shapes/options.js";
