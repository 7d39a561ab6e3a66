use super::*;

fn model_calls(repo: &Repository) -> usize {
    repo.records("s", "work-sealed").iter().filter(|sealed| sealed["executor"] == "model").count()
}

#[test]
fn an_agent_that_repeats_a_failing_call_stops_and_asks() {
    let repo = Repository::new();
    repo.script(&[
        json!({ "when": "a hint", "text": "thanks" }),
        json!({ "calls": [shell("date +%N; false")] }),
    ]);
    assert_says(&repo.run(&["send", "s", "go"]).exits(3).line()["reason"], &["same tool calls 4 times"]);
    assert_eq!(model_calls(&repo), 4);
    repo.run(&["settle", "s", "confirm"]).exits(3);
    assert_eq!(model_calls(&repo), 8);
    assert_says(&repo.run(&["settle", "s", "reject"]).exits(1).line()["reason"], &["told not to go on"]);
    repo.run(&["retry", "s"]).exits(3);
    assert_eq!(repo.run(&["settle", "s", "answer", "--payload", r#""a hint""#]).reply(), "thanks");
}

#[test]
fn a_question_that_reaches_nobody_counts_as_any_other_call() {
    let repo = Repository::new();
    repo.script(&[json!({ "calls": [call("ask", json!({}))] })]);
    assert_says(&repo.run(&["send", "s", "go"]).exits(3).line()["reason"], &["same tool calls 4 times"]);
}

#[test]
fn a_loop_of_several_rounds_is_noticed_and_a_test_that_fails_between_new_edits_is_not() {
    let repo = Repository::new();
    let test = json!({ "calls": [read("absent")] });
    let progress =
        (0..6).flat_map(|number| [json!({ "calls": [write(&format!("f{number}"), "")] }), test.clone()]);
    repo.script(&Vec::from_iter(progress.chain([json!({ "text": "done" })])));
    repo.run(&["send", "s", "go"]).exits(0);
    repo.script(&[json!({ "calls": [read("a.txt")] }), test]);
    repo.run(&["send", "s", "again"]).exits(3);
    assert_eq!(model_calls(&repo), 13 + 8);
}

#[test]
fn it_asks_past_max_rounds_and_at_each_budget_usd() {
    let repo = Repository::new();
    repo.set("max_rounds = 2, max_repeats = 0");
    repo.script(&[json!({ "calls": [read("a.txt")], "usage": { "input_tokens": 1000 } })]);
    assert_says(&repo.run(&["send", "s", "go"]).exits(3).line()["reason"], &["2 rounds", "max_rounds"]);
    repo.reconfigure("max_rounds = 2", "budget_usd = 2.5");
    assert_says(&repo.run(&["settle", "s", "confirm"]).exits(3).line()["reason"], &["no `price`"]);
    repo.reconfigure(
        "file = \"script.jsonl\"",
        "file = \"script.jsonl\"\nprice = { input = 1000, output = 0 }",
    );
    for spent in ["$3.00", "$6.00"] {
        assert_says(&repo.run(&["settle", "s", "confirm"]).exits(3).line()["reason"], &[spent, "budget_usd"]);
        assert_eq!(repo.status("s")["obligations"][0]["meta"]["for_operator"], true);
    }
}
