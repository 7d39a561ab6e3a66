//! Which function takes a message or a signal.

use super::*;

const RELAY: &str = "relay";

#[on_message("double")]
fn double(cx: &mut Context, number: u8) {
    cx.reply(number * 2);
}

#[on_message(RELAY)]
fn relay(cx: &mut Context, (name, payload): (String, Json)) {
    cx.emit(name, payload);
}

#[on_signal("ping")]
fn ping(cx: &mut Context, number: u8) {
    cx.reply(format!("ping {number}"));
}

mapper!([double, relay, ping]);

mod with_defaults {
    use super::{
        Context, Message, Result, Signal, abort, double, mapper, on_message, on_signal, ping, relay,
    };

    #[on_message]
    fn other(cx: &mut Context, message: Message<String>) -> Result {
        if message.body.is_empty() {
            abort!("empty");
        }
        cx.reply((message.topic, message.body));
        Ok(())
    }

    #[on_signal]
    fn heard(cx: &mut Context, signal: Signal<u8>) {
        cx.reply((signal.name, signal.payload));
    }

    mapper!([other, heard, double, relay, ping]);
}

#[test]
fn a_handler_for_one_name_goes_before_the_one_for_any() {
    let session = &mut Session::new(with_defaults::program());
    assert_eq!(on(session, "double", 2).reply::<u8>(), 4);
    assert_eq!(on(session, "x", "y").reply::<[String; 2]>(), ["x", "y"]);
    assert_eq!(*on(session, "x", "").outcome(), Outcome::Abort("empty".into()));
    assert_eq!(on(session, RELAY, ("ping", 1)).reply::<String>(), "ping 1");
    assert_eq!(on(session, RELAY, ("pong", 1)).reply::<(String, u8)>(), ("pong".into(), 1));
}

#[test]
fn a_message_that_no_handler_can_take_is_a_fault() {
    let session = &mut Session::new(program());
    let expected = "no handler takes the topic `chat`: this program takes `double`, `relay`";
    assert_eq!(session.send(1).fault_reason(), expected);
    assert!(
        on(session, "double", "x").fault_reason().starts_with("cannot read the message on topic `double`")
    );
}

#[test]
fn only_the_programs_own_signals_need_no_handler() {
    let session = &mut Session::new(program());
    assert_eq!(*on(session, RELAY, ("pong", 1)).outcome(), Outcome::Done(Vec::new()));
    assert!(on(session, RELAY, ("ping", "x")).fault_reason().starts_with("cannot read the signal `ping`"));

    let session = &mut Session::new(program());
    let signal = Signal { source: "another".into(), name: "pong".into(), payload: Json::default() };
    session.run(crate::program::Call::Mapper(Event::Signal(signal)));
    assert_eq!(session.fault_reason(), "no handler takes the signal `pong`: this program takes `ping`");
}
