// Keeps a running total for each session.

import { onMessage } from "flatrun-guest";

export const add = onMessage((cx, body: { add: number }) => {
  if (!Number.isInteger(body?.add)) throw new TypeError("the message needs an integer `add`");
  const total = (cx.get<number>("total") ?? 0) + body.add;
  cx.set("total", total);
  cx.reply(total);
});
