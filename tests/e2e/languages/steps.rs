//! Handlers and steps, on the programs in `tests/conformance/steps`.

use super::*;

/// The languages that have steps.
const STEPPED: [&str; 4] = ["python", "js", "go", "rust"];

in_each_sdk!(
    steps_follow_each_other_and_are_stored_by_name,
    a_step_takes_the_results_of_each_kind_of_join,
    a_failure_goes_to_its_function_or_aborts,
    a_step_takes_a_settlement_and_can_be_cancelled,
    a_handler_takes_its_own_topic_or_signal,
    an_unknown_label_is_held_until_a_step_has_it,
    a_strategy_has_steps_too,
);

fn program(language: &str) -> String {
    match language {
        "go" => component("go-steps"),
        "rust" => guest("conformance_steps").display().to_string(),
        _ => source("tests/conformance/steps", language),
    }
}

fn stepped(language: &str) -> String {
    format!("[[mapper]]\nname = 'p'\ncomponent = '{}'\n", program(language))
}

/// The continuation of each batch that the session's runs spawned.
fn stored(served: &Served, session: &str) -> Vec<Value> {
    let runs = served.project.records(session, "run");
    runs.iter().filter_map(|run| run["outcome"]["done"][0]["spawn"].get("after").cloned()).collect()
}

fn woken(language: &str, index: u32, body: &Value) -> Value {
    json!({ "language": language, "index": index, "body": body, "note": TEXT, "count": u64::MAX })
}

fn steps_follow_each_other_and_are_stored_by_name(language: &str) {
    let served = Served::new(&stepped(language));
    assert_eq!(served.reply("s", "chain", &json!(5)), 15);
    let added = json!({ "label": "added", "captured": { "amount": 10 } });
    assert_eq!(stored(&served, "s"), [added, json!({ "label": "finished", "captured": null })]);
}

fn a_step_takes_the_results_of_each_kind_of_join(language: &str) {
    let served = Served::new(&stepped(language));
    for numbers in [json!([3, 1, 2]), json!([7]), json!([])] {
        assert_eq!(served.reply("s", "fan", &numbers), json!({ "results": numbers, "note": TEXT }));
    }
    assert_eq!(served.reply("s", "quorum", &json!(null)), json!([1, 2]));

    served.reply("each", "each", &json!([7, 8]));
    let sets = served.project.records("each", "kv-set");
    let sets: Vec<_> = sets.iter().map(|set| json!([set["key"], set["value"]])).collect();
    assert_eq!(sets, [json!(["each/0", [7, 1]]), json!(["each/1", [8, 0]])]);

    served.send("none", "each", &json!([])).exits(0);

    served.send("early", "wait", &json!(3_600_000)).exits(3);
    assert_eq!(served.reply("early", "go", &json!("now")), woken(language, 0, &json!("now")));
    served.send("late", "wait", &json!(0));
    assert_eq!(
        served.project.await_record("late", "turn-ended", 1)["reply"],
        woken(language, 1, &json!(null))
    );
}

fn a_failure_goes_to_its_function_or_aborts(language: &str) {
    let served = Served::new(&stepped(language));
    assert_eq!(served.reply("s", "try", &json!("echo")), json!({ "result": 1, "note": TEXT }));
    let failure = json!({ "kind": "not-allowed", "index": 0, "note": TEXT });
    assert_eq!(served.reply("s", "try", &json!("shell")), failure);
    assert_says(&served.reason("abort", "fan-fails", &json!(null)), &["the work failed (", "unknown"]);
}

fn a_step_takes_a_settlement_and_can_be_cancelled(language: &str) {
    let served = Served::new(&stepped(language));
    served.send("s", "raise", &json!({ "question": "Why?" })).exits(3);
    let settled = served.project.run(&["settle", "s", "answer", "--payload", "[1]"]).reply();
    assert_eq!(settled, json!({ "restart": "answer", "payload": [1], "note": TEXT }));

    served.send("t", "wait", &json!(3_600_000)).exits(3);
    // The turn is done only if the race is no longer open.
    let cancel =
        served.project.run(&["send", "t", "now", "--topic", "cancel", "--delivery", "interrupt_immediate"]);
    assert_eq!(cancel.reply(), "cancelled");
}

fn a_handler_takes_its_own_topic_or_signal(language: &str) {
    let served = Served::new(&stepped(language));
    assert_eq!(served.reply("s", "whole", &json!(7)), json!({ "topic": "whole", "body": 7 }));
    assert_eq!(served.reply("s", "emit", &json!(7)), json!({ "ping": 7 }));
    assert_says(
        &served.fault("stray", &json!(null)),
        &["no handler takes the topic `stray`", "`chain`, `fan`"],
    );

    let hearing = format!("{}topics = ['none']\nsignals = ['unheard']\n", stepped(language));
    served.project.configure(&(stepped(language) + &hearing.replace("'p'", "'q'")));
    served.send("t", "emit", &json!(7)).exits(3);
    let reason = &served.project.records("t", "condition-raised")[0]["meta"]["reason"];
    assert_says(reason, &["no handler takes the signal `unheard`", "`ping`"]);
}

fn an_unknown_label_is_held_until_a_step_has_it(language: &str) {
    let served = Served::new(&stepped(language));
    served.send("s", "renamed", &json!(null)).exits(3);
    assert_eq!(stored(&served, "s"), [json!({ "label": "Resume", "captured": captured() })]);

    if language == "go" {
        served.project.reconfigure(&program(language), &component("go-relabelled"));
    } else if language == "rust" {
        served.project.configure(&Project::of("order", "").read("flatrun.toml"));
    } else {
        let (entry, text) = (entry(language), std::fs::read_to_string(program(language)).unwrap());
        served.project.write(entry, text.replace("(label=\"Resume\")", "").replace("\"Resume\", ", ""));
        served.project.reconfigure(&program(language), entry);
    }
    assert_eq!(served.send("s", "go", &json!("kept")).exits(3).line()["status"], "blocked");
    let reason = &served.project.records("s", "condition-raised")[0]["meta"]["reason"];
    match language {
        "rust" => assert_says(reason, &["no step has the label `Resume`", "`PaidOrExpired`"]),
        _ => assert_says(reason, &["no step has the label `Resume`", "`added`, `finished`", "`resumed`"]),
    }

    served.project.configure(&stepped(language));
    assert_eq!(served.project.await_record("s", "turn-ended", 1)["reply"]["body"], "kept");
}

fn a_strategy_has_steps_too(language: &str) {
    let project = Project::new(&format!(
        "[[mapper]]\nname = 'agent'\ncomponent = 'builtin:agent'\nallow = ['model']\n\
         [model]\nprovider = 'script'\nfile = 'script.jsonl'\n[compact]\ncomponent = '{}'",
        program(language)
    ));
    let script = [json!({ "text": "Fine." }), json!({ "summary": true, "text": "résumé" })];
    project.write("script.jsonl", script.map(|line| line.to_string()).join("\n"));
    let served = Served::of(project);
    for _ in 0..4 {
        served.reply("s", "chat", &json!(TEXT.repeat(10)));
    }
    served.project.run(&["compact", "s"]).exits(0);
    let card = &served.project.run(&["transcript", "s"]).exits(0).lines()[0]["card"];
    assert_eq!(*card, format!("{language} {} user résumé", u64::MAX));
}

#[test]
fn each_language_takes_up_the_steps_of_each_other() {
    let served = Served::new(&stepped("python"));
    for from in STEPPED {
        served.project.configure(&stepped(from));
        for to in STEPPED {
            served.send(&format!("{from}-{to}"), "wait", &json!(3_600_000)).exits(3);
        }
    }
    for to in STEPPED {
        served.project.configure(&stepped(to));
        for from in STEPPED {
            assert_eq!(served.reply(&format!("{from}-{to}"), "go", &json!(from)), woken(to, 0, &json!(from)));
        }
    }
}

#[test]
fn steps_and_a_single_function_take_up_the_work_of_each_other() {
    for language in STEPPED {
        let served = Served::new(&mapper("rust", ""));
        served.send("old", "wait", &json!(null)).exits(3);
        served.project.configure(&stepped(language));
        served.send("new", "renamed", &json!(null)).exits(3);
        let resumed = json!({ "language": language, "body": "b", "note": TEXT, "count": u64::MAX });
        assert_eq!(served.reply("old", "go", &json!("b")), resumed);
        served.project.configure(&mapper("rust", ""));
        assert_eq!(served.reply("new", "go", &json!("b"))["after"], json!({ "Resume": captured() }));
    }
}

#[test]
fn the_billing_example_passes_its_cases_in_each_language() {
    let folder = repository().join("examples/billing");
    for language in ["python", "js"] {
        let config = std::fs::read_to_string(folder.join("flatrun.toml")).unwrap();
        let project = Project::new(&config);
        project.reconfigure("= \"main.py\"", &format!("= '{}'", source("examples/billing", language)));
        std::os::unix::fs::symlink(folder.join("cases"), project.path("cases")).unwrap();
        assert_eq!(project.run(&["test"]).exits(0).lines().len(), 3);
    }
}
