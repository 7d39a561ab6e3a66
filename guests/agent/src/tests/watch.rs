use flatrun_guest::Outcome;

use super::*;

fn is_asking(session: &Session) -> bool {
    matches!(session.outcome(), Outcome::Control(_))
}

#[test]
fn the_same_call_is_no_repeat_while_its_result_changes() {
    let mut session = agent();
    session.send("hi");
    for result in ["1", "2", "3", "4", "4", "4", "4"] {
        assert!(!is_asking(&session));
        session.seal(0, calls([call("a", "progress", json!({}))])).seal(0, Seal::ok(result));
    }
    assert!(is_asking(&session));
}

#[test]
fn a_message_during_the_question_waits_for_its_answer_and_starts_no_second_loop() {
    let mut session = agent().with_settings(json!({"max_rounds": 1}));
    session.send("hi").seal(0, calls([call("a", "notes", json!({}))])).seal(0, Seal::ok(""));
    assert!(is_asking(&session));
    let mut steer = flatrun_guest::Message::new("chat", "and this");
    steer.opens_turn = false;
    assert!(session.deliver(steer).work().is_empty());
    assert_eq!(executors(session.settle("confirm", ())), ["model"]);
    assert_eq!(session.cells().last(), Some(&Cell::user("and this")));
}
