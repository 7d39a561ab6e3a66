/** @import { Call, Transport } from "./transport.js" */
/**
 * The items of every page of a list. An empty page is its end.
 * @template Item
 * @param {Transport} transport
 * @param {Call} call
 * @param {(last: Item) => Call["query"]} after The query for the page after an item.
 * @returns {AsyncGenerator<Item, void>}
 */
export function pages<Item>(transport: Transport, call: Call, after: (last: Item) => Call["query"]): AsyncGenerator<Item, void>;
import type { Transport } from "./transport.js";
import type { Call } from "./transport.js";
