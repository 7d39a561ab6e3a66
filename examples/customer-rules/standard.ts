// The rules of every customer who has brought none.

import { onMessage } from "flatrun-guest";

export const order = onMessage("order", (cx, { cents }: { cents: number }) => {
  cx.reply({ cents });
});
