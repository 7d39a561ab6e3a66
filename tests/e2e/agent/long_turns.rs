//! Turns that outgrow the window many times.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;

#[test]
fn f8_one_turn_folds_inside_itself_and_keeps_its_task_and_every_pair() {
    const TASK: &str = "Now do task Y, and mind the order.";
    for (format, strategy) in FORMATS.into_iter().zip(["", SUMMARIZE, SUMMARIZE]) {
        let rounds = AtomicUsize::new(0);
        let provider = model(move |request| match request.last().text.as_str() {
            _ if is_summary(request) => Answer::text("X is done."),
            "Do task X." => Answer::call("shell", shell("sleep 100")),
            _ if rounds.fetch_add(1, Ordering::Relaxed) < 40 => Answer::call("shell", shell("seq 2000")),
            _ => Answer::text("Y is done."),
        });
        let project = agent(&provider, format, strategy);
        // The result that this stop makes up must stay with its call through every cut.
        let first = project.start(&["send", "s", "Do task X."]);
        wait_until("the first call", || provider.count() > 0);
        project.await_record("s", "work-started", 2);
        project.run(&["stop", "s"]).exits(0);
        first.wait().exits(1);

        assert_eq!(say(&project, TASK), "Y is done.");
        assert_sound(&provider);
        let requests: Vec<_> = provider.requests().into_iter().skip(1).filter(|it| !is_summary(it)).collect();
        assert!(requests.iter().all(|request| request.system == SYSTEM && request.text().contains(TASK)));
        let folds = project.records("s", "compaction-committed").len();
        assert!(folds > 3, "{folds}");
        assert_eq!(requests.windows(2).filter(|pair| !pair[1].extends(&pair[0])).count(), folds);
    }
}

#[test]
fn two_thousand_rounds_pass_through_a_small_window_with_no_refusal() {
    const ROUNDS: usize = 2000;
    let rounds = AtomicUsize::new(0);
    let provider = Provider::builder().window(WINDOW).counts_only().start(move |request| {
        if is_summary(request) {
            return Answer::text("Much was read.");
        }
        let fetch = json!({ "url": format!("http://{}/v1/models", request.headers["host"]) });
        // The agent answers `recall` itself, and the host answers `http`.
        let recall = Answer::text("Reading.").and_call("recall", json!({ "cell": 0 }));
        match rounds.fetch_add(1, Ordering::Relaxed) {
            ROUNDS.. => Answer::text(format!("{ROUNDS} rounds.")),
            round if round % 7 == 0 => recall.and_call("http", &fetch).and_call("http", &fetch),
            _ => recall,
        }
    });
    let project =
        Project::new(&format!("durability = 'process'\n{}", config(&provider, "anthropic", SUMMARIZE)));
    let sender = project.start(&["send", "s", &"Read this again. ".repeat(30)]);
    // In stages, so that only a stall runs out of patience.
    for calls in (0..ROUNDS).step_by(100) {
        wait_until("more rounds", || provider.count() > calls || !sender.stdout().is_empty());
    }
    assert_eq!(sender.wait().reply(), format!("{ROUNDS} rounds."));
    assert!(provider.refusals().is_empty(), "{:?}", provider.refusals());
    let summaries = provider.count() - ROUNDS - 1;
    assert!((50..ROUNDS / 4).contains(&summaries), "{summaries}");
}
