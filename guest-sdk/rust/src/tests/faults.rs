//! What is an Abort, what is a fault, and what the harness does with each.

use super::*;

type OnJoin = fn(&mut Context, Joined<Next>) -> Result;

/// Spawns a timer and three echoes that join one by one. `on_join` takes each join.
fn program(on_join: OnJoin) -> Program {
    Program::mapper(move |cx, event: Event<String, Next>| match event {
        Event::Message(message) if message.opens_turn => {
            cx.spawn(Batch::each([1, 2, 3].map(Echo)).then(Next::Unit));
            cx.spawn(Batch::one(Timer::Ms(1)).then(Next::Unit));
            Ok(())
        }
        Event::Message(message) => note(cx, Json::new(message.body)),
        Event::Joined(joined) => on_join(cx, joined),
        _ => Ok(()),
    })
}

fn note(cx: &mut Context, value: Json) -> Result {
    let mut seen: Vec<Json> = cx.get("seen")?.unwrap_or_default();
    seen.push(value);
    cx.set("seen", seen);
    Ok(())
}

fn sound() -> Program {
    program(|cx, joined| note(cx, joined.value()?))
}

fn held() -> Session {
    let mut session = Session::new(program(|_, _| fault!("oops")));
    session.send("go").seal(0, Seal::ok(1)).send("steer").seal(0, Seal::ok(2));
    session
}

#[test]
fn only_what_was_meant_is_an_abort() {
    let ending = |on_join, seal| Session::new(program(on_join)).send("go").seal(0, seal).outcome().clone();
    let value = |_: &mut Context, joined: Joined<Next>| joined.value::<u8>().map(drop);
    assert_eq!(ending(|_, _| abort!("no"), Seal::ok(1)), Outcome::Abort("no".into()));
    assert_eq!(ending(|_, _| Err(Error::new("no")), Seal::ok(1)), Outcome::Abort("no".into()));
    for seal in [Seal::failed("error", "no"), Seal::Cancelled("no".into()), Seal::Abandoned] {
        assert_eq!(ending(value, seal.clone()), Outcome::Abort(format!("the work {seal}")));
    }

    let bugs: [(OnJoin, &str); 6] = [
        (|_, _| fault!("oops"), "oops"),
        (value, "cannot read the work's result"),
        (|cx, _| cx.settings::<u8>().map(drop), "cannot read the program's settings"),
        (|cx, _| note(cx, Json::default()).and(cx.get::<u8>("seen").map(drop)), "under the key `seen`"),
        (|_, _| Continuation::new("Gone").parse::<Next>().map(drop), "the continuation `Gone`"),
        (|cx, _| cx.bytes(&Attachment::new("a/b", "d")).map(drop), "no attachment with the digest `d`"),
    ];
    for (bug, words) in bugs {
        let ended = ending(bug, Seal::ok("text"));
        assert!(matches!(&ended, Outcome::Fault(why) if why.contains(words)), "{ended:?}");
    }
}

#[test]
fn a_fault_on_a_message_fails_that_message_alone() {
    let mut session = Session::new(sound());
    session.send("go").send(7);
    assert!(session.fault_reason().contains("cannot read the message"));
    assert_eq!(session.abort_reason(), session.fault_reason());
    assert_eq!((session.held(), session.work().len()), (None, 4));
}

#[test]
fn a_fault_on_a_join_keeps_the_joins_and_then_the_messages_until_a_fix() {
    let mut session = held();
    assert_eq!(session.settle("retry", ()).fault_reason(), "oops");
    assert!(matches!(session.held(), Some(Event::Joined(joined)) if joined.remaining == 2));
    assert_eq!((session.work().len(), session.keys().len()), (2, 0));

    session.deploy(sound()).finish(|_| Seal::ok(3));
    assert_eq!(session.get::<Json>("seen").as_str(), r#"[1,2,"steer",3,3]"#);
    assert_eq!(session.held(), None);
}

#[test]
fn new_settings_run_a_held_event_again() {
    let mut session = Session::new(program(|cx, _| note(cx, Json::new(cx.settings::<u8>()?))));
    assert!(session.send("go").seal(0, Seal::ok(1)).held().is_some());
    assert_eq!(session.with_settings(7).get::<Vec<u8>>("seen"), [7]);
}

#[test]
fn abort_turn_gives_up_the_held_joins_and_keeps_the_messages() {
    let mut session = held();
    session.settle("abort-turn", ());
    // The steer opens the next turn, so the work is four new items in place of the two that were left.
    assert_eq!((session.held(), session.views.turn, session.work().len()), (None, 2, 4));
    assert!(session.keys().is_empty());
}

#[test]
#[should_panic(expected = "a fault, which `fault_reason` gives: oops")]
fn a_held_event_is_no_abort() {
    held().abort_reason();
}
