//! `replay --with` on open continuations.

use super::scripts::*;
use super::*;

#[test]
fn a_continuation_gets_the_present_kv_and_settings_and_its_timers_time() {
    let project = project("settings = { era = 1 }");
    let looks = edited(json!(["reply-env", { "reply-get": "n" }, "reply-event"]), json!([]));
    project.tell("s", json!([later("look", looks)])).exits(0);
    project.configure("[[mapper]]\nname = 'p'\ncomponent = '$GUESTS/puppet.wasm'\nsettings = { era = 2 }");
    project.tell("s", json!([{ "kv-set": { "key": "n", "value": 7 } }])).exits(0);

    let found = project.run(&["replay", "s", "--with", WITH]).exits(1).line();
    assert_eq!(findings(&found), json!([["changed", true, "look", "reply is new", ["s"]]]));
    let [env, n, event] = [0, 1, 2].map(|at| &found["findings"][0]["example"]["after"]["done"][at]["reply"]);
    let due = &project.records("s", "work-started")[0]["alarm"]["fire"];
    assert_eq!(
        (&env["now_ms"], &env["settings"], &env["views"]["turn"]),
        (due, &json!({ "era": 2 }), &json!(3))
    );
    assert_eq!((n, &event["joined"]["seals"][0]["seal"]["ok"]), (&json!(7), due));
}

#[test]
fn a_race_is_tried_each_way_with_a_payment_from_another_session() {
    let project = project("");
    let race = |then| json!({ "do": [batch("paid", json!({ "first": 1 }), &[wait("pay"), timer()], then)] });
    let notes = edited(json!(["reply-event"]), json!([]));
    send(&project, "open", "chat", race(notes));
    let found = project.run(&["replay", "open", "--with", WITH]).exits(1).line();
    let lack = "no result of `inbox` on `pay` was found to borrow";
    let changed = json!(["changed", true, "paid", "reply is new", ["open"]]);
    assert_eq!(findings(&found), json!([changed, ["untried", true, "paid", lack, ["open"]]]));
    assert_eq!(found["findings"][0]["example"]["way"], "`timer` fires");

    send(&project, "paid", "chat", race(json!([])));
    send(&project, "paid", "pay", json!({ "amount": 450 })).exits(0);
    for args in [&["replay", "open", "--with", WITH][..], &["replay", "--with", WITH]] {
        let found = project.run(args).exits(1).line();
        assert_eq!((findings(&found), &found["findings"][0]["count"]), (json!([changed]), &json!(1)));
        let example = &found["findings"][0]["example"];
        assert_eq!(example["way"], "`inbox` on `pay` seals as it did in `paid`");
        let seals = &example["event"]["joined"]["seals"];
        assert_eq!(seals[0]["seal"]["ok"]["body"], json!({ "amount": 450 }));
        assert_eq!(seals[1]["seal"], project.records("paid", "work-sealed")[1]["seal"]);
    }
}

#[test]
fn a_fault_that_the_code_in_force_has_too_counts_only_on_a_known_seal() {
    let project = project("");
    let waits = |then| json!([in_background(batch("heard", json!("all"), &[wait("news")], then))]);
    project.tell("lender", waits(json!([]))).exits(0);
    send(&project, "lender", "news", json!(1)).exits(0);
    project.tell("borrows", waits(json!([{ "fault": "unfit" }]))).exits(0);
    let found = project.run(&["replay", "--with", WITH]).exits(0).line();
    let why = "the code in force fails on it too: unfit";
    assert_eq!(findings(&found), json!([["untried", true, "heard", why, ["borrows"]]]));
    assert_eq!(found["open"], json!({ "found": 1, "failing": 0, "untried": 1 }));

    project.tell("knows", json!([later("due", json!([{ "fault": "old bug" }]))])).exits(0);
    let found = project.run(&["replay", "knows", "--with", WITH]).exits(1).line();
    assert_eq!(findings(&found), json!([["unmended", true, "due", "old bug", ["knows"]]]));
}

#[test]
fn held_and_paused_events_are_tried_and_a_fix_is_said_to_mend_them() {
    let project = project("fuel = 50_000_000");
    let echo = |then| spawn("echo", json!("x".repeat(5000)), then);
    let fixed = edited(json!([{ "incr": "n" }]), json!([{ "fault": "bug" }]));
    project.tell(
        "fixed",
        json!([echo(fixed), echo(edited(json!([{ "reply-get": "n" }, "reply-event"]), json!([])))]),
    );
    project.tell("broken", json!([{ "emit": { "name": "ping", "payload": [{ "fault": "still" }] } }]));
    project.tell("paused", json!([echo(edited(json!([]), json!(["spin"])))])).exits(3);
    assert_eq!(project.status("fixed")["state"], "blocked");

    let mut found = project.run(&["replay", "--with", WITH]).exits(1).line();
    found["findings"].as_array_mut().unwrap().retain(|it| it["open"] == true);
    let expected = json!([
        ["unmended", true, "ping", "still", ["broken"]],
        ["mended", true, "echo", "bug", ["fixed"]],
        ["mended", true, "echo", "it spends its fuel", ["paused"]],
        ["changed", true, "echo", "reply is new", ["fixed"]],
    ]);
    assert_eq!(findings(&found), expected);
    let behind = &found["findings"][3]["example"]["after"]["done"];
    assert_eq!(behind[0]["reply"], 1, "it sees what the mended event wrote");
    assert_eq!(behind[1]["reply"]["joined"]["seals"][0]["seal"]["ok"], "x".repeat(5000));
}

#[test]
fn a_question_a_child_and_a_series_that_the_host_would_refuse_are_tried() {
    let project = project("");
    let after = json!({ "label": "sure", "captured": edited(json!([{ "abort": "never" }]), json!([])) });
    project.tell(
        "asks",
        json!([{ "control": { "condition": "need-elicit", "meta": "Sure?", "after": after } }]),
    );
    project.tell("done", json!([child(json!([{ "reply": 1 }]), json!([]))])).exits(0);
    let stays = json!([batch("inner", json!("all"), &[wait("never"), timer()], json!([]))]);
    project.tell("parent", json!([child(stays, edited(json!([{ "card": "no" }]), json!([])))]));

    let found = project.run(&["replay", "--with", WITH]).exits(1).line();
    let told: Vec<_> = findings(&found).as_array().unwrap().iter().map(|it| json!([it[0], it[2]])).collect();
    let expected =
        json!([["fault", "session"], ["abort", "sure"], ["untried", "inner"], ["untried", "sure"]]);
    assert_eq!(json!(told), expected);
    assert_says(&found["findings"][0]["what"], &["only a compact strategy returns a card"]);
}

#[test]
fn an_each_batch_is_followed_to_its_last_join_which_sees_what_the_others_wrote() {
    let project = project("");
    let third = json!({ "if-cells-over": [1, [{ "fault": "on the last" }]] });
    let then = edited(json!([third, { "append": { "notice": "one more" } }]), json!([]));
    project
        .tell("s", json!([in_background(batch("item", json!("each"), &[timer(), timer(), timer()], then))]))
        .exits(0);
    let found = project.run(&["replay", "--with", WITH]).exits(1).line();
    let expected = json!([
        ["fault", true, "item", "on the last", ["s"]],
        ["changed", true, "item", "append is new", ["s"]]
    ]);
    assert_eq!((findings(&found), &found["findings"][1]["count"]), (expected, &json!(1)));
    assert_eq!(found["findings"][0]["example"]["event"]["joined"]["remaining"], 0);
}

#[test]
fn the_joins_of_a_restored_each_batch_keep_their_indexes() {
    let project = project("");
    let echo = json!({ "executor": "echo", "input": 0 });
    let counts = edited(json!([{ "incr": "n" }, "reply-event"]), json!([{ "abort": "no" }]));
    let work = [echo, timer(), timer()];
    project.tell("s", json!([batch("item", json!("each"), &work, counts)])).exits(1);
    project.write("old.wasm", std::fs::read(guest("puppet")).unwrap());
    project.configure("[[mapper]]\nname = 'p'\ncomponent = 'edited.wasm'");
    let _host = project.serve(&[]);
    let _retrying = project.start(&["retry", "s"]);
    project.await_record("s", "kv-set", 1);

    let found = project.run(&["replay", "--with", "p=old.wasm"]).exits(1).line();
    let first = &found["findings"][0];
    assert_eq!((&first["kind"], &first["open"], &first["count"]), (&json!("abort"), &json!(true), &json!(1)));
    let joined = &first["example"]["event"]["joined"];
    assert_eq!((&joined["seals"][0]["index"], &joined["remaining"]), (&json!(1), &json!(1)));
    assert_eq!(first["example"]["before"]["done"][0]["kv-set"]["value"], 2);
}

#[test]
fn a_program_that_the_config_has_lost_is_tried_on_what_it_left_open() {
    let project = project("");
    project.tell("s", json!([later("fine", json!([])), later("due", breaks("boom"))])).exits(0);
    project.configure("[[mapper]]\nname = 'q'\ncomponent = '$GUESTS/puppet.wasm'");
    project.tell("other", json!([])).exits(0);
    let found = project.run(&["replay", "--with", WITH]).exits(1).line();
    assert_eq!(findings(&found), json!([["fault", true, "due", "boom", ["s"]]]));
    assert_eq!(found["findings"][0]["example"]["before"], Value::Null);
}

#[test]
fn a_new_strategy_is_tried_on_the_fold_that_waits_for_its_model() {
    let project = chatted("[compact]\ncomponent = 'builtin:summarize'");
    project.run(&["compact", "s"]).exits(0);
    project.send_six_turns();
    project.configure(&format!("{AGENT}approval = 'ask'\n[compact]\ncomponent = 'builtin:summarize'"));
    let _host = project.serve(&[]);
    let _folding = project.start(&["compact", "s"]);
    project.await_record("s", "approval-requested", 1);

    let same = project.run(&["replay", "--with", "compact=builtin:summarize"]).exits(0).line();
    assert_eq!(same["open"], json!({ "found": 1, "failing": 0, "untried": 0 }));
    let found = project.run(&["replay", "--with", &trial("compact", "steps")]).exits(1).line();
    let first = &found["findings"][0];
    assert_eq!((&first["kind"], &first["open"]), (&json!("fault"), &json!(true)));
    assert_eq!(first["example"]["way"], "`model` seals as it did in `s`");
}

#[test]
fn the_reducer_is_run_on_the_new_proposal_and_a_new_reducer_on_every_continuation() {
    let digest = sha256(std::fs::read(guest("budget")).unwrap());
    let project = project(&format!(
        "[reducer]\ncomponent = '$GUESTS/budget.wasm'\nsettings = {{ work = 1 }}\nsha256 = '{digest}'"
    ));
    let more = json!([spawn("echo", json!(1), json!([]))]);
    project.tell("s", json!([later("tick", edited(more, json!([])))])).exits(0);
    let open = |with: &str| {
        let found = project.run(&["replay", "--with", with]).exits(1).line();
        let open = found["findings"].as_array().unwrap().iter().filter(|it| it["open"] == true);
        Value::from_iter(open.map(|it| json!([it["kind"], it["program"]])))
    };
    assert_eq!(open(WITH), json!([["abort", "reducer"], ["changed", "p"]]));
    assert_eq!(open(&trial("reducer", "steps")), json!([["fault", "reducer"]]));
}

#[test]
fn todays_builds_are_tried_on_what_the_first_version_left_open() {
    let project = crate::proof::fixtures::first_versions_files("");
    project.import(crate::proof::fixtures::unzipped("0.1/export.jsonl.gz")).exits(0);
    let args = ["replay", "--with", &trial("order", "order"), "--with", "agent=builtin:agent"];
    let found = project.run(&args).exits(0).line();
    assert_eq!(found["open"], json!({ "found": 3, "failing": 0, "untried": 1 }));
    assert_says(&found["findings"][0]["what"], &["no result of `shell`"]);

    let found = project.run(&["replay", "--with", &trial("order", "steps")]).exits(1).line();
    let first = &found["findings"][0];
    assert_eq!((&first["kind"], &first["label"]), (&json!("fault"), &json!("PaidOrExpired")));
    assert_eq!((&first["open"], &first["sessions"]), (&json!(true), &json!(["late", "open"])));
}
