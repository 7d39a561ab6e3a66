/** @import { Call, Transport } from "./transport.js" */

/**
 * The items of every page of a list. An empty page is its end.
 * @template Item
 * @param {Transport} transport
 * @param {Call} call
 * @param {(last: Item) => Call["query"]} after The query for the page after an item.
 * @returns {AsyncGenerator<Item, void>}
 */
export async function* pages(transport, call, after) {
  for (let query = { ...call.query }; ;) {
    /** @type {Item[]} */
    const page = await transport.repeating({ ...call, query });
    const last = page.at(-1);
    if (last === undefined) return;
    query = { ...query, ...after(last) };
    yield* page;
  }
}
