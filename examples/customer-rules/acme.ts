// Acme's own rules: a tenth off with its coupon, and a review of each large order.

import { onMessage } from "flatrun-guest";

export const order = onMessage("order", (cx, { cents, coupon }: { cents: number; coupon?: string }) => {
  if (cents > 100_000) cx.post("acme/reviews", "review", { cents });
  cx.reply({ cents: coupon?.toUpperCase() === "ACME10" ? Math.round(cents * 0.9) : cents });
});
