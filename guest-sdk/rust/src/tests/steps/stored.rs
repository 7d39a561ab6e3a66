//! Labels and captured values, and swaps with other code.

use serde::{Deserialize, Serialize};

use super::*;
use crate::steps::Step;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Old {
    Bare,
    Named { r#type: String, count: u64 },
    Tuple(u8, u8),
}

#[step(label = "Bare")]
fn gained(cx: &mut Context, _: u8, note: Option<String>, #[serde(default)] tries: u8) {
    cx.reply((note, tries));
}

#[step(label = "Named")]
fn named(cx: &mut Context, _: u8, _type: String, #[serde(rename = "count")] mut total: u64) {
    total -= 1;
    cx.reply(total);
}

#[step(label = "Tuple", transparent)]
fn tuple(cx: &mut Context, _: u8, pair: (u8, u8)) {
    cx.reply(pair.0 + pair.1);
}

#[step]
fn r#loop(cx: &mut Context, _: u8) {
    cx.reply("loop");
}

/// Its values have the names of the expansion's variables.
#[step]
fn shadows(context: &mut Context, result: u8, cx: u8, value: u8, stored: u8, seals: u8, shadows: u8) {
    context.reply([result, cx, value, stored, seals, shadows]);
}

#[step]
#[allow(dead_code)]
fn unlisted(_: &mut Context, _: Answer) {}

#[on_message]
fn start(cx: &mut Context, what: String) -> Result {
    match what.as_str() {
        "wait" => cx.spawn(Echo(0).then(named { r#type: what, total: 1 })),
        "cancel" => cx.cancel(named::LABEL),
        "shadows" => cx.spawn(Echo(0).then(shadows { cx: 1, value: 2, stored: 3, seals: 4, shadows: 5 })),
        "spawn" => cx.spawn(Ask::new("?").then(unlisted {})),
        _ => return cx.raise(Control::new(Condition::NeedElicit, ()).then(unlisted {})),
    }
    Ok(())
}

mapper!([start, gained, named, tuple, r#loop, shadows]);

fn resumed(next: impl Serialize) -> Session {
    let mut session = swapped(Batch::one(Echo(1)).then(next), program());
    session.finish(echo);
    session
}

#[test]
fn a_step_is_stored_as_an_enums_variant_is() {
    let old = Old::Named { r#type: "x".into(), count: u64::MAX };
    assert_eq!(named { r#type: "x".into(), total: u64::MAX }.into_continuation(), Continuation::new(old));
    assert_eq!(tuple { pair: (1, 2) }.into_continuation(), Continuation::new(Old::Tuple(1, 2)));
    assert_eq!(
        r#loop {}.into_continuation(),
        Continuation { label: "loop".into(), captured: Json::default() }
    );
}

#[test]
fn steps_take_what_an_enum_stored() {
    assert_eq!(resumed(Old::Named { r#type: "x".into(), count: u64::MAX }).reply::<u64>(), u64::MAX - 1);
    assert_eq!(resumed(Old::Tuple(1, 2)).reply::<u8>(), 3);
}

#[test]
fn a_step_may_gain_optional_values_and_drop_any() {
    assert_eq!(resumed(Old::Bare).reply::<(Option<String>, u8)>(), (None, 0));
    assert_eq!(resumed(json!({"loop": {"dropped": 1}})).reply::<String>(), "loop");
}

#[test]
fn what_no_step_can_read_is_held_with_the_reason() {
    let unknown =
        "no step has the label `Gone`: this program has `Bare`, `Named`, `Tuple`, `loop`, `shadows`";
    for (next, reason) in [
        (json!("Gone"), unknown),
        (json!({"Named": {"type": "x"}}), "cannot read the continuation `Named`: missing field `count`"),
        (
            json!({"Named": ["x", 1]}),
            "cannot read the continuation `Named`: its captured values have no names",
        ),
    ] {
        let session = resumed(next);
        assert!(session.fault_reason().starts_with(reason), "{}", session.fault_reason());
        assert!(session.held().is_some());
    }
}

#[test]
fn a_captured_value_may_have_any_name() {
    assert_eq!(Session::new(program()).send("shadows").finish(echo).reply::<[u8; 6]>(), [0, 1, 2, 3, 4, 5]);
}

#[test]
fn a_step_is_cancelled_by_its_label() {
    let mut session = Session::new(program());
    assert_eq!(session.send("wait").work().len(), 1);
    assert!(session.send("cancel").work().is_empty());
}

#[test]
fn a_step_that_is_not_listed_faults_before_its_work_starts() {
    for what in ["spawn", "raise"] {
        let mut session = Session::new(program());
        let reason = "the step `unlisted` is not in the list that the program exports";
        assert_eq!(session.send(what).fault_reason(), reason);
        assert!(session.work().is_empty());
    }
}
