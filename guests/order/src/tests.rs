use flatrun_guest::executor::Timer;
use flatrun_guest::testing::Session;
use flatrun_guest::{Json, Message, Seal, Work, json};

use super::program;

fn placed() -> Session {
    let mut session = Session::new(program());
    session.now_ms = 1000;
    session.send(json!({"item": "tea", "price": 450, "timeout_ms": 500}));
    session
}

fn payment(amount: u64) -> Message {
    Message::new("payment", json!({ "amount": amount }))
}

#[test]
fn a_payment_in_time_closes_the_order_and_its_timer() {
    let mut session = placed();
    let reply: Json = session.deliver(payment(450)).reply();
    assert_eq!(reply.as_str(), r#"{"status":"paid","item":"tea","price":450,"paid":450}"#);
    assert_eq!(session.get::<Json>("order"), reply);
    assert!(session.work().is_empty());
}

#[test]
fn a_part_payment_waits_on_to_the_same_deadline() {
    let mut session = placed();
    session.now_ms = 1400;
    assert_eq!(*session.deliver(payment(50)).work()[1], Work::from(Timer::At(1500)));
    let reply: Json = session.seal(1, Seal::ok(1500)).reply();
    assert_eq!(reply.as_str(), r#"{"status":"expired","item":"tea","price":450,"paid":50}"#);
    assert_eq!(session.deliver(payment(400)).abort_reason(), "no order is waiting for a payment");
}

#[test]
fn stray_messages_do_not_lose_the_order() {
    let mut session = placed();
    session.deliver(payment(50)).deliver(Message::new("payment", "lots")).send("hello?");
    assert_eq!(session.work().len(), 2);
    assert!(session.deliver(payment(400)).reply::<Json>().as_str().contains(r#""status":"paid""#));
}
