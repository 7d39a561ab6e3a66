//! `replay`.

mod open;
mod report;
mod scripts;

use super::*;

fn trial(name: &str, file: &str) -> String {
    format!("{name}={}", guest(file).display())
}

#[test]
fn every_run_repeats_with_what_it_saw_then_and_touches_nothing() {
    let project = Project::puppet("settings = { era = 1 }\n[shell]\napproval = 'allow'");
    let shell = spawn_shell("echo ran >> effects", json!(["reply-event"]));
    let cell = json!({ "append": { "user": { "text": "said" } } });
    project.tell("s", json!([{ "incr": "n" }, "reply-env", cell, shell, post("other", json!([]))])).exits(0);
    project.tell("s", json!([{ "incr": "n" }, { "incr": "m" }, "reply-cells", cell])).exits(0);
    project.tell("s", json!([{ "reply-scan": "" }, { "kv-delete": "n" }])).exits(0);
    project.tell("s", json!([{ "panic": "as ever" }])).exits(1);

    // Under these grants and limits the same steps end otherwise, and each era must keep its own.
    project.configure(
        "[[mapper]]\nname = 'p'\ncomponent = '$GUESTS/puppet.wasm'\nmemory_mb = 8\nfuel = 50000000",
    );
    assert_eq!(project.tell("s", json!([{ "reply-get": "n" }, "reply-cells"])).reply(), json!([]));
    project.tell("s", json!([{ "hoard": 16 }])).exits(1);
    project.tell("s", json!(["spin"])).exits(3);
    project.configure("[[mapper]]\nname = 'p'\ncomponent = '$GUESTS/steps.wasm'");

    let stored = || [log(&project, "s"), log(&project, "other"), project.run(&["log"]).stdout];
    let before = stored();
    let found = project.run(&["replay", "s"]).exits(0).line();
    assert_eq!(found, json!({ "sessions": 1, "runs": 8, "changed": 0, "differences": [] }));
    assert_eq!(project.run_plain(&["replay"]).stdout, "replayed 9 runs of 2 sessions: no difference\n");
    assert_eq!(stored(), before);
    assert_eq!(project.read("effects"), "ran\n");
}

#[test]
fn a_replay_ends_at_the_first_run_that_differs() {
    let project = Project::puppet("");
    (0..3).for_each(|_| drop(project.tell("s", json!([{ "incr": "n" }])).exits(0)));
    tamper(&project, "journal", |journal| {
        for (key, row) in journal.prefix(b"js\0").map(|row| row.into_inner().unwrap()) {
            let row = str::from_utf8(&row).unwrap().replace(r#""value":2}}"#, r#""value":20}}"#);
            journal.insert(key, row.replace(r#""value":3}}"#, r#""value":30}}"#)).unwrap();
        }
    });
    let found = project.run(&["replay", "s"]).exits(1).line();
    assert_eq!((&found["runs"], &found["changed"]), (&json!(2), &json!(1)));
    assert_eq!(found["differences"][0]["seq"], project.records("s", "run")[1]["seq"]);
    let shown = project.run_plain(&["replay", "s"]).exits(1).stdout;
    assert_says(
        &shown,
        &["s, turn 2, record ", "\n        key: \"n\"\n-       value: 20\n+       value: 2\n"],
    );
}

#[test]
fn a_new_mapper_is_tried_on_every_session_while_a_host_runs() {
    let (project, _host) = Project::puppet("").served();
    project.tell("a", json!([{ "reply": "\u{1b}[2J" }])).exits(0);
    project.tell("b", json!([])).exits(0);
    let same = project.run(&["replay", "--with", &trial("p", "puppet")]).exits(0).line();
    assert_eq!((&same["runs"], &same["changed"]), (&json!(2), &json!(0)));

    let found = project.run(&["replay", "--with", &trial("p", "steps")]).exits(1).line();
    assert_eq!((&found["sessions"], &found["changed"]), (&json!(2), &json!(2)));
    assert_eq!(found["differences"][1]["recorded"], json!({ "done": [] }));
    assert!(found["differences"][1]["replayed"]["fault"].is_string(), "{found}");
    let shown = project.run_plain(&["replay", "a", "--with", &trial("p", "steps")]).exits(1).stdout;
    assert_says(&shown, &["- done:\n", "+ fault:", "replayed 1 run of 1 session: 1 difference"]);
    assert!(!shown.contains('\u{1b}'));
    assert_eq!(project.tell("a", json!([{ "reply": "still the puppet" }])).reply(), "still the puppet");
}

#[test]
fn a_new_proposal_goes_to_the_reducer_and_a_new_reducer_gets_the_old_proposals() {
    let digest = sha256(std::fs::read(guest("budget")).unwrap());
    let reducer = format!(
        "[reducer]\ncomponent = '$GUESTS/budget.wasm'\nsettings = {{ work = 1 }}\nsha256 = '{digest}'"
    );
    let project = Project::puppet(&reducer);
    let echo = json!([spawn("echo", json!(1), json!([]))]);
    project.tell("s", echo.clone()).exits(0);
    project.tell("s", echo).exits(1);
    assert_sound(&project);

    let changed = |with: String| {
        let found = project.run(&["replay", "s", "--with", &with]).exits(1).line();
        let differences = found["differences"].as_array().unwrap().iter().filter(|it| it["turn"] == 2);
        Value::from_iter(differences.map(|it| json!([it["program"], it["replayed"]["done"].is_array()])))
    };
    assert_eq!(changed(trial("reducer", "puppet")), json!([["reducer", true]]));
    assert_eq!(changed(trial("p", "steps")), json!([["p", false], ["reducer", true]]));
}

#[test]
fn a_new_strategy_shows_which_cards_it_would_have_changed() {
    let project = chatted(
        "[compact]\ncomponent = '$GUESTS/puppet.wasm'\nsettings = { do = [{ card = \"one\\ntwo\" }] }",
    );
    project.run(&["compact", "s"]).exits(0);
    project.configure(&format!("{AGENT}[compact]\ncomponent = 'builtin:summarize'"));
    project.send_six_turns();
    project.run(&["compact", "s"]).exits(0);
    assert_sound(&project);

    let shown = project.run_plain(&["replay", "s", "--with", "compact=builtin:keep-first"]).exits(1).stdout;
    assert_says(&shown, &[": compact\n", "-       | one\n-       | two\n", "turn 1 word"]);
}

#[test]
fn a_trial_that_cannot_run_says_why() {
    let project = Project::puppet("");
    project.tell("s", json!([])).exits(0);
    let refusal = |with: &str| project.run(&["replay", "s", "--with", with]).exits(2).stderr;
    assert_says(&refusal(&trial("q", "puppet")), &["no program has run as `q`", "`p`"]);
    assert_says(&refusal("p=absent.wasm"), &["cannot read absent.wasm"]);
    assert_says(&refusal("p=flatrun.toml"), &["cannot load the program given for `p`"]);
    assert_says(&refusal("p"), &["NAME=FILE"]);
    assert_eq!(project.run(&["replay", "absent"]).exits(1).line()["error"], "unknown-session");
}

#[test]
fn what_the_first_version_recorded_as_an_abort_repeats_as_a_fault() {
    let project = Project::puppet("");
    project.tell("s", json!([{ "panic": "as ever" }])).exits(1);
    // The journal as 0.1 would have had it: no key, and an Abort for the trap.
    let rewrite = |change: &dyn Fn(&mut Value)| {
        tamper(&project, "journal", |journal| {
            for (key, row) in journal.prefix(b"js\0").map(|row| row.into_inner().unwrap()) {
                let lines = str::from_utf8(&row).unwrap().lines().map(|line| {
                    let mut record = serde_json::from_str(line).unwrap();
                    change(&mut record);
                    format!("{record}\n")
                });
                journal.insert(key, lines.collect::<String>()).unwrap();
            }
        })
    };
    rewrite(&|record| {
        if let Some(fault) = record.pointer("/outcome/fault").cloned() {
            record["outcome"] = json!({ "abort": fault });
        }
    });
    assert_eq!(project.run(&["replay"]).exits(1).line()["changed"], 1);
    let tried = project.run(&["replay", "--with", &trial("p", "puppet")]).exits(0).line();
    assert_eq!((&tried["runs"], tried.get("findings")), (&json!(1), None));

    rewrite(&|record| record.as_object_mut().unwrap().retain(|field, _| field != "key"));
    assert_eq!(project.run(&["replay"]).exits(0).line()["runs"], 1);
}
