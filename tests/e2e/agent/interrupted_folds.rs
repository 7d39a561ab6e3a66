//! Messages, stops and crashes that meet a fold under way.

use std::sync::atomic::{AtomicBool, Ordering};

use super::*;

/// A session whose first fold waits on the model, with the `compact` that holds the store.
fn folding() -> (Provider, Project, Running) {
    let has_held = AtomicBool::new(false);
    let provider = model(move |request| match is_summary(request) {
        true if !has_held.swap(true, Ordering::Relaxed) => Answer::text("A sum").hold().and_text("mary."),
        true => Answer::text("A summary."),
        false => Answer::text("Fine."),
    });
    let project = agent(&provider, "openai", SUMMARIZE);
    project.send_six_turns();
    let compact = project.start(&["compact", "s"]);
    provider.wait_for_holds(1);
    (provider, project, compact)
}

/// Each start and terminal of a fold, with its reason.
fn folds(project: &Project) -> Value {
    let journal = project.run(&["log", "s"]).lines();
    let steps = journal.iter().filter_map(|record| {
        let step = record["kind"].as_str()?.strip_prefix("compaction-")?;
        (!["queued", "requested"].contains(&step)).then(|| json!([step, record["reason"]]))
    });
    steps.collect()
}

#[test]
fn f2_messages_are_held_during_a_fold_and_then_delivered_in_order() {
    let (provider, project, compact) = folding();
    for (text, delivery) in [("one", "interrupt_immediate"), ("two", "steer"), ("three", "queue")] {
        project.run(&["send", "s", text, "--delivery", delivery, "--no-wait"]).exits(0);
    }
    assert_eq!(project.status("s")["pending"].as_array().unwrap().len(), 3);
    provider.release();
    compact.wait().exits(0);

    say(&project, "four");
    assert_eq!(folds(&project), json!([["started", null], ["committed", null]]));
    let last = provider.last_request().text();
    assert!(
        last.contains("]\nA summary.\n") && last.ends_with("one\n\ntwo\nFine.\nthree\nFine.\nfour"),
        "{last}"
    );
}

#[test]
fn f9_a_stop_fails_the_fold_and_changes_nothing() {
    let (provider, project, compact) = folding();
    let seen = transcript(&project, &[]);
    project.run(&["stop", "s"]).exits(0);
    provider.wait_for_hang_ups(1);
    assert_eq!(compact.wait().exits(1).line()["reason"], "interrupted");
    assert_eq!(transcript(&project, &[]), seen);
}

#[test]
fn f5_a_crash_during_a_fold_leaves_one_terminal_and_an_unfrozen_inbox() {
    let (provider, project, compact) = folding();
    project.run(&["send", "s", "held", "--no-wait"]).exits(0);
    drop(compact);

    say(&project, "after");
    let last = provider.last_request().text();
    assert!(last.starts_with("turn 1 ") && last.ends_with("held\nFine.\nafter"), "{last}");
    project.run(&["compact", "s"]).exits(0);
    assert_eq!(
        folds(&project),
        json!([["started", null], ["failed", "host-died"], ["started", null], ["committed", null]])
    );
}

#[test]
fn s5_a_fold_is_waited_for_after_a_signal_has_stopped_the_session() {
    let (provider, project, first) = folding();
    provider.release();
    first.wait().exits(0);
    let _host = project.serve(&[]);
    project.send_six_turns();
    let as_a_signal_does = Client::local(&project).post("/v1/sessions/s/stop", r#"{"hold": true}"#);
    assert_eq!(as_a_signal_does.0, 200);
    assert_eq!(project.run(&["compact", "s"]).exits(0).line()["kind"], "compaction-committed");
}
