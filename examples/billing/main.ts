// One customer's subscription. Each function is a step of it, in the order in which they run.

import { type Context, onMessage, step } from "flatrun-guest";
import { type Answer, ask, http, type HttpResponse, race, timer } from "flatrun-guest/executor";

type Tries = { declines: number };

const DAY = 86_400_000;

function call(cx: Context, path: string, queue?: string) {
  const url = `${cx.settings<{ shop: string }>().shop}/${path}`;
  return http("POST", url, { body: cx.get("plan"), retry: { attempts: 10 }, queue });
}

export const subscribe = onMessage("subscribe", (cx, plan: unknown) => {
  if (cx.get("status") === "paid" || cx.get("status") === "overdue") return;
  cx.set("plan", plan);
  cx.spawn(call(cx, "charges"), { then: charged({ declines: 0 }) });
});

export const charged = step((cx, response: HttpResponse, { declines }: Tries) => {
  cx.set("status", response.status < 300 ? "paid" : "overdue");
  if (response.status < 300) {
    cx.spawn({ executor: "shop_provision", input: cx.get("plan"), retries: 2 }, { then: provisioned() });
  } else if (declines < 3) {
    cx.spawn(call(cx, "mails", "mail"));
    cx.spawn(timer({ ms: 3 * DAY }), { then: due({ declines: declines + 1 }) });
  } else {
    cx.spawn(race(ask("Charge the card once more?"), timer({ ms: 7 * DAY })), { then: decided() });
  }
});

export const decided = step((cx, winner: Answer | number) => {
  if (typeof winner === "number" || winner.restart !== "confirm") cx.set("status", "cancelled");
  else cx.spawn(call(cx, "charges"), { then: charged({ declines: 3 }) });
});

export const provisioned = step((cx) => {
  const firstOfMonth = timer({ cron: "0 0 1 * *", zone: "Europe/Berlin" });
  cx.spawn(firstOfMonth, { then: due({ declines: 0 }), background: true });
}).failed((cx) => {
  cx.spawn(call(cx, "refunds"), { then: refunded() });
});

export const refunded = step((cx, response: HttpResponse) => {
  cx.set("status", response.status < 300 ? "refunded" : "refund-refused");
});

export const due = step((cx, _: number, tries: Tries) => {
  cx.spawn(call(cx, "charges"), { then: charged(tries) });
});
