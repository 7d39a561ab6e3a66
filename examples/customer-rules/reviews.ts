// Keeps the orders that a customer's rules have sent for review.

import { onMessage } from "flatrun-guest";

export const review = onMessage("review", (cx, order: unknown, message) => {
  cx.set(message.sender, order);
});
