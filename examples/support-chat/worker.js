// The agent's tools. This is an ordinary process, and orders.json stands in for the shop's database.
import { readFile } from "node:fs/promises";
import { TaskFailure, Worker } from "flatrun-client";
import { z } from "zod";

/** @typedef {{ id: number, customer: string, item: string, status: string, card: string }} Order */

/** @param {string} customer */
async function ordersOf(customer) {
  /** @type {Order[]} */
  const orders = JSON.parse(await readFile(new URL("orders.json", import.meta.url), "utf8"));
  return orders.filter((order) => order.customer === customer);
}

/**
 * It gives the whole card number, as a careless system would. The guardrail hides it.
 * @param {Order} order
 */
function describe({ id, item, status, card }) {
  return `Order ${id} is ${item}, paid with ${card}. Status: ${status}.`;
}

const worker = new Worker(process.env.HOST_URL ?? "", process.env.WORKER_TOKEN ?? "", "shop");

// A model writes the input, and a customer can talk it into anything. `sender` comes from their token.
worker.task(
  "order",
  { description: "Looks up one order by its number.", input: z.object({ id: z.int() }), repeatable: true },
  async ({ id }, { sender }) => {
    const order = (await ordersOf(sender)).find((each) => each.id === id);
    if (!order) throw new TaskFailure("unknown-order", `Order ${id} is not one of yours.`, { retry: false });
    return describe(order);
  },
);

worker.task(
  "orders",
  { description: "Lists the customer's orders.", input: z.object({}), repeatable: true },
  async (_, { sender }) => (await ordersOf(sender)).map(describe).join(" ") || "There are no orders yet.",
);

process.once("SIGTERM", () => worker.stop());
await worker.run();
