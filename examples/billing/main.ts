// Bills a customer, reminds them until they pay, and refunds them if the order cannot ship.

import { Abort, type Context, onMessage, step } from "flatrun-guest";
import { http, type HttpResponse, inbox, race, type Received, timer } from "flatrun-guest/executor";

type Invoice = { customer: string; amount: string };
type Billing = { invoice: Invoice };
type Waiting = Billing & { reminders: number };

const post = (path: string, invoice: Invoice) =>
  http("POST", `https://shop.example/${path}`, { body: invoice, retry: { attempts: 5 } });

export const bill = onMessage("invoice", (cx, invoice: Invoice) => {
  cx.spawn(post("charges", invoice), { then: charged({ invoice }) });
});

export const charged = step((cx, response: HttpResponse, { invoice }: Billing) => {
  if (response.status >= 300) throw new Abort(`the charge was refused: ${response.body}`);
  waitForPayment(cx, { invoice, reminders: 0 });
});

function waitForPayment(cx: Context, waiting: Waiting): void {
  cx.spawn(race(inbox("payment"), timer({ ms: 3 * 86_400_000 })), { then: waited(waiting) });
}

export const waited = step((cx, winner: Received | number, { invoice, reminders }: Waiting) => {
  if (typeof winner !== "number") {
    cx.spawn(post("shipments", invoice), { then: shipped({ invoice }) });
  } else if (reminders < 2) {
    cx.spawn(post("reminders", invoice));
    waitForPayment(cx, { invoice, reminders: reminders + 1 });
  } else {
    cx.reply("unpaid");
  }
});

export const shipped = step((cx, response: HttpResponse, { invoice }: Billing) => {
  if (response.status < 300) cx.reply("shipped");
  else cx.spawn(post("refunds", invoice), { then: refunded() });
}).failed((cx, _, { invoice }) => {
  cx.spawn(post("refunds", invoice), { then: refunded() });
});

export const refunded = step((cx, response: HttpResponse) => {
  cx.reply(response.status < 300 ? "refunded" : "refund refused");
});
