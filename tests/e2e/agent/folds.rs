//! `compact`, `transcript` and the strategies.

use super::*;

fn agreeable(request: &Request) -> Answer {
    Answer::text(if is_summary(request) { "A summary." } else { "Fine." })
}

#[test]
fn f12_keep_first_is_the_default_and_repointing_changes_the_next_fold_of_a_live_session() {
    let provider = model(agreeable);
    let (project, _host) = agent(&provider, "openai", "").served();
    say(&project, "The first words.");
    assert_eq!(project.run(&["compact", "s"]).exits(1).line()["reason"], "keep-all");
    project.send_six_turns();
    let stored = transcript(&project, &["--full"]);

    assert_eq!(project.run(&["compact", "s", "--id", "one"]).exits(0).line()["kind"], "compaction-committed");
    assert_eq!(project.run(&["compact", "s", "--id", "one"]).exits(1).line()["outcome"], "duplicate");
    assert_eq!(project.run(&["compact", "s"]).exits(1).line()["reason"], "already-compacted");
    let seen = transcript(&project, &[]);
    assert_eq!(seen[0], json!({ "card": "The first words." }));
    assert!(seen.len() < stored.len() && seen.ends_with(&stored[stored.len() - 4..]), "{seen:#?}");
    assert_eq!(transcript(&project, &["--full"]), stored);

    project.configure(&config(&provider, "openai", SUMMARIZE));
    project.send_six_turns();
    project.run(&["compact", "s", "--focus", "the numbers"]).exits(0);
    assert_eq!(transcript(&project, &[])[0], json!({ "card": "A summary." }));
    let asked = provider.last_request();
    assert!(asked.system.contains("the numbers") && asked.text().contains("The first words."), "{asked:#?}");
}

#[test]
fn f9_summarize_splits_what_is_over_the_window_and_merges_the_notes() {
    let is_turn = |word: &&str| word.starts_with('#');
    // Each note names the turns that it was shown, so the card shows what got through.
    let provider = model(move |request| match is_summary(request) {
        true => Answer::text(Vec::from_iter(request.text().split_whitespace().filter(is_turn)).join(" ")),
        false => Answer::text("Fine."),
    });
    let roomy = Provider::start(agreeable);
    let project = Project::new(&config(&roomy, "anthropic", "").replace("= 4000", "= 100000"));
    let turns = (1..=16)
        .map(|turn| format!("\"turn #{turn} {}\"\n", "word ".repeat(if turn > 12 { 1 } else { 600 })));
    project.send_lines("s", turns.collect::<String>()).exits(0);

    project.configure(&config(&provider, "anthropic", SUMMARIZE));
    assert_eq!(say(&project, "And now?"), "Fine.");
    let every_folded_turn: Vec<_> = (1..=12).map(|turn| format!("#{turn}")).collect();
    assert_eq!(transcript(&project, &[])[0]["card"], every_folded_turn.join(" "));
    assert!(provider.requests().iter().filter(|request| is_summary(request)).count() > 3);
    assert!(provider.refusals().is_empty(), "{:?}", provider.refusals());
}

#[test]
fn f1_a_providers_overflow_earns_a_fold_and_another_try() {
    let provider = Provider::builder().window(1900).start(agreeable);
    let project = agent(&provider, "anthropic", SUMMARIZE);
    (0..3).for_each(|_| project.send_six_turns());
    let folds = project.records("s", "compaction-committed");
    assert!(!folds.is_empty() && folds.iter().all(|fold| fold["trigger"] == "overflow"), "{folds:?}");
    let refused = provider.refused(Refusal::Overflow);
    assert_eq!(refused, folds.len());

    // This message alone is too long for the provider, though not by the config's window.
    assert_eq!(say(&project, &"long ".repeat(1500)), "Fine.");
    assert!(provider.last_request().last().text.contains("cut from 7500 bytes"));
    assert_sound(&provider);
}

#[test]
fn f6_a_prompt_and_tail_past_the_trigger_get_one_attempt_and_the_turn_goes_on() {
    let provider = model(agreeable);
    let project = Project::new(
        &config(&provider, "openai", "[compact]\ntrigger = 0.2").replace(SYSTEM, &"rule ".repeat(800)),
    );
    assert_eq!(say(&project, "Hi."), "Fine.");
    let attempts = project.records("s", "compaction-rejected");
    assert_eq!(attempts.iter().map(|it| &it["reason"]).collect::<Vec<_>>(), ["keep-all"]);
    assert_eq!(provider.count(), 1);
}

#[test]
fn f10_a_failed_fold_leaves_a_notice_that_no_model_is_sent() {
    let provider = model(|request| match is_summary(request) {
        true => Answer::status(400, json!({ "error": { "message": "No summaries today" } })),
        false => Answer::text("Fine."),
    });
    let project = agent(&provider, "openai", SUMMARIZE);
    project.send_six_turns();
    let (seen, before) = (transcript(&project, &[]), provider.last_request());
    assert_eq!(project.run(&["compact", "s"]).exits(1).line()["kind"], "compaction-failed");
    assert_eq!(transcript(&project, &[]), seen);
    assert!(
        transcript(&project, &["--full"])[seen.len()]["notice"].as_str().unwrap().contains("No summaries")
    );
    say(&project, "Still there?");
    let after = provider.last_request();
    assert!(after.extends(&before) && !after.raw.contains("No summaries"));
}
