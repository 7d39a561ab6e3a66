//! `flatrun retry`, after the model made a turn abort.

use super::*;

/// Refuses the key in its first `failures` answers.
fn failing(failures: usize) -> Provider {
    Provider::start(move |request| match request.number < failures {
        true => Answer::status(401, "{}"),
        false => Answer::text("Fine."),
    })
}

#[test]
fn each_retry_after_a_failed_call_calls_the_model_once() {
    let provider = failing(2);
    let project = agent(&provider, "openai", "");
    project.run(&["send", "s", "hi"]).exits(1);
    project.run(&["retry", "s"]).exits(1);
    assert_eq!(provider.requests().len(), 2);
    assert_eq!(project.run(&["retry", "s"]).reply(), "Fine.");
    assert_eq!(provider.requests().len(), 3);
}

#[test]
fn a_retry_makes_no_call_once_a_later_turn_has_answered() {
    let provider = failing(1);
    let project = agent(&provider, "openai", "");
    project.run(&["send", "s", "hi"]).exits(1);
    assert_eq!(say(&project, "Well?"), "Fine.");
    project.run(&["retry", "s"]).exits(0);
    assert_eq!(provider.requests().len(), 2);
}

#[test]
fn a_retry_after_empty_answers_asks_again() {
    let provider = Provider::start(|request| Answer::text(if request.number < 2 { "" } else { "Fine." }));
    let project = agent(&provider, "openai", "");
    project.run(&["send", "s", "hi"]).exits(1);
    assert_eq!(project.run(&["retry", "s"]).reply(), "Fine.");
}
