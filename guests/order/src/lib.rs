//! An order that waits for its payment, with a time-out. One session is one order.
//!
//! `{"item": "tea", "price": 450}` places it. `{"amount": 450}` on the topic `payment` pays for it, at
//! once or in parts. While it waits, the session costs no memory and outlasts any restart.

use flatrun_guest::executor::{Inbox, Received, Timer};
use flatrun_guest::{Batch, Context, Event, Joined, Json, Message, Result, Seal, Work, abort, log};
use serde::{Deserialize, Serialize};

const PAYMENT: &str = "payment";
const DEFAULT_TIMEOUT_MS: u64 = 15 * 60 * 1000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Request {
    item: String,
    price: u64,
    timeout_ms: Option<u64>,
}

#[derive(Deserialize)]
struct Payment {
    amount: u64,
}

#[derive(Serialize, Deserialize)]
struct Order {
    status: Status,
    item: String,
    price: u64,
    paid: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Waiting,
    Paid,
    Expired,
}

#[derive(Serialize, Deserialize)]
enum Next {
    PaidOrExpired { order: Order, deadline: u64 },
}

fn run(cx: &mut Context, event: Event<Json, Next>) -> Result {
    match event {
        Event::Message(message) => place(cx, &message),
        Event::Joined(joined) => take_payment(cx, joined),
        _ => Ok(()),
    }
}

fn place(cx: &mut Context, message: &Message) -> Result {
    if !message.opens_turn {
        // An abort would cancel the wait that is under way.
        log!("ignored a message: this session's order is still waiting");
        return Ok(());
    }
    if message.topic == PAYMENT {
        abort!("no order is waiting for a payment");
    }
    let Request { item, price, timeout_ms } = message.body.parse()?;
    let deadline = cx.now_ms().saturating_add(timeout_ms.unwrap_or(DEFAULT_TIMEOUT_MS));
    wait(cx, Order { status: Status::Waiting, item, price, paid: 0 }, deadline);
    Ok(())
}

fn wait(cx: &mut Context, order: Order, deadline: u64) {
    if order.paid >= order.price {
        return close(cx, Order { status: Status::Paid, ..order });
    }
    cx.set("order", &order);
    let race: [Work; 2] = [Inbox::new(PAYMENT).into(), Timer::At(deadline).into()];
    cx.spawn(Batch::first(1, race).then(Next::PaidOrExpired { order, deadline }));
}

fn take_payment(cx: &mut Context, joined: Joined<Next>) -> Result {
    let Next::PaidOrExpired { mut order, deadline } = joined.after;
    let Seal::Ok(message) = &joined.seals[0].seal else {
        close(cx, Order { status: Status::Expired, ..order });
        return Ok(());
    };
    match message.parse::<Received<Payment>>() {
        Ok(payment) => order.paid = order.paid.saturating_add(payment.body.amount),
        Err(why) => log!("ignored a payment: {why}"),
    }
    wait(cx, order, deadline);
    Ok(())
}

fn close(cx: &mut Context, order: Order) {
    cx.set("order", &order);
    cx.reply(&order);
}

flatrun_guest::mapper!(run);

#[cfg(test)]
mod tests;
