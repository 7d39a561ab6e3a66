//! Summaries that are cut off or refused.

use std::sync::atomic::{AtomicBool, Ordering};

use super::*;

fn summarizer(summary: impl Fn(&Request) -> Answer + Send + Sync + 'static) -> Provider {
    model(move |request| if is_summary(request) { summary(request) } else { Answer::text("Fine.") })
}

fn fold(project: &Project) -> Value {
    project.run(&["compact", "s"]).exits(0).line()["cutoff"]["card"].take()
}

#[test]
fn a_summary_that_is_cut_off_is_made_again() {
    for format in FORMATS {
        let has_cut = AtomicBool::new(false);
        let provider = summarizer(move |_| match has_cut.swap(true, Ordering::Relaxed) {
            false => Answer::text("The user wan").cut_off(),
            true => Answer::text("A summary."),
        });
        let project = agent(&provider, format, SUMMARIZE);
        project.send_six_turns();
        assert_eq!(fold(&project), "A summary.");
    }
}

#[test]
fn a_model_that_finishes_no_summary_fails_the_fold() {
    let provider = summarizer(|_| Answer::text("The user wan").cut_off());
    let project = agent(&provider, "anthropic", SUMMARIZE);
    project.send_six_turns();
    let seen = transcript(&project, &[]);
    assert_says(&project.run(&["compact", "s"]).exits(1).line()["detail"], &["cut off", "max_tokens"]);
    assert_eq!(transcript(&project, &[]), seen);
}

#[test]
fn a_part_that_the_provider_refuses_is_left_out_and_the_card_says_so() {
    let provider = summarizer(|request| match request.text().contains("POISON") {
        true => Answer::status(400, json!({ "error": { "message": "The prompt was filtered" } })),
        false => Answer::text("Words."),
    });
    let project = agent(&provider, "openai", SUMMARIZE);
    say(&project, "POISON");
    project.send_six_turns();
    assert_says(&fold(&project), &["Words.", "left out"]);
}

#[test]
fn each_strategy_folds_the_largest_cell_within_the_default_fuel() {
    for strategy in ["", SUMMARIZE] {
        let provider = Provider::builder().counts_only().start(|_| Answer::text("Fine."));
        let project = Project::new(&config(&provider, "openai", strategy).replace("= 4000", "= 4000000"));
        project.send_lines("s", json!(" \n".repeat((8 << 20) / 3 - 1) + "a").to_string()).exits(0);
        project.send_six_turns();
        assert!(fold(&project).as_str().unwrap().len() < 3 << 20);
    }
}
