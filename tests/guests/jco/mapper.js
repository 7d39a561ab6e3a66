// A mapper with no flatrun SDK, for a plain `jco componentize`. It adds each message's number to a total.
import { get } from "flatrun:program/snapshot@0.1.0";

/** @typedef {{ tag: "message", val: { topic: string, body: string } } | { tag: "joined" }} Event */

/** @param {{ call: { val: Event } }} env */
export function run({ call: { val: event } }) {
  if (event.tag !== "message") return { tag: "done", val: [] };
  if (event.val.topic === "fetch") void fetch(JSON.parse(event.val.body));
  const total = Number(get("total") ?? 0) + Number(event.val.body);
  const reply = { total, now: Date.now(), token: crypto.randomUUID(), random: Math.random() };
  return {
    tag: "done",
    val: [
      { tag: "kv-set", val: { key: "total", value: JSON.stringify(total) } },
      { tag: "reply", val: JSON.stringify(reply) },
    ],
  };
}
