// Keeps a running total for each session.

import type { Mapper } from "flatrun-guest";

export const mapper: Mapper<{ add: number }> = (cx, event) => {
  if (event.type !== "message") return;
  if (!Number.isInteger(event.body?.add)) throw new TypeError("the message needs an integer `add`");
  const total = (cx.get<number>("total") ?? 0) + event.body.add;
  cx.set("total", total);
  cx.reply(total);
};
