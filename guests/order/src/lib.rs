//! An order that waits for its payment, with a time-out. One session is one order.
//!
//! `{"item": "tea", "price": 450}` places it. `{"amount": 450}` on the topic `payment` pays for it, at
//! once or in parts. While it waits, the session costs no memory and outlasts any restart.

use flatrun_guest::executor::{Inbox, Received, Timer};
use flatrun_guest::{Context, Message, Result, Winner, abort, log, on_message, race, step};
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

#[on_message]
fn place(cx: &mut Context, message: Message) -> Result {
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
    cx.spawn(race(Inbox::new(PAYMENT), Timer::At(deadline)).then(paid_or_expired { order, deadline }));
}

#[step(label = "PaidOrExpired")]
fn paid_or_expired(cx: &mut Context, winner: Winner<Received>, mut order: Order, deadline: u64) {
    let Winner::First(message) = winner else {
        return close(cx, Order { status: Status::Expired, ..order });
    };
    // As a `Received<Payment>`, a body of another shape would be a fault that holds the order.
    match message.body.parse() {
        Ok(Payment { amount }) => order.paid = order.paid.saturating_add(amount),
        Err(why) => log!("ignored a payment: {why}"),
    }
    wait(cx, order, deadline);
}

fn close(cx: &mut Context, order: Order) {
    cx.set("order", &order);
    cx.reply(&order);
}

flatrun_guest::mapper!([place, paid_or_expired]);

#[cfg(test)]
mod tests;
