//! Continuations that are open in users' stores.

use flatrun_guest::executor::Echo;
use flatrun_guest::{Batch, Effect, Event, Outcome, Program};

use super::*;

#[test]
fn continuations_that_the_first_release_stored_are_read() {
    for stored in [json!({"tools": null}), json!({"model": {"retry": true}})] {
        let mut session = Session::new(Program::mapper(move |cx, _: Event| {
            cx.spawn(Batch::one(Echo(0)).then(&stored));
            Ok(())
        }));
        session.send("hi").deploy(crate::program()).seal(0, Seal::Cancelled("interrupted".into()));
        assert_eq!(executors(&session), ["model"]);
    }
}

#[test]
fn each_step_keeps_its_label_and_its_shape() {
    let stored = |session: &Session| match session.outcome() {
        Outcome::Control(control) => json!(control.after),
        Outcome::Done(effects) => match effects.last() {
            Some(Effect::Spawn(batch)) => json!(batch.after),
            other => panic!("{other:?}"),
        },
        other => panic!("{other:?}"),
    };
    let mut session = agent().with_settings(json!({"max_rounds": 1}));
    assert_eq!(stored(session.send("hi"))["model"]["turn"], 1);
    assert_eq!(stored(session.seal(0, calls([call("a", "notes", json!({}))])))["tools"]["mends"], 0);
    let asked = &stored(session.seal(0, Seal::ok("")))["asked"];
    assert!(asked[0]["reason"].is_string() && asked[1] == 1, "{asked}");
}
