//! `fork`.

use super::*;

#[test]
fn a_fork_has_the_kv_and_cells_of_its_turn_and_goes_its_own_way() {
    let project = Project::puppet("");
    for turn in 1..=3 {
        let cell = json!({ "append": { "user": { "text": turn.to_string() } } });
        project.tell("s", json!([{ "incr": "n" }, cell, "reply-env"])).exits(0);
    }
    let (original, second) = (log(&project, "s"), project.records("s", "turn-ended")[1]["seq"].to_string());
    for (fork, flags, turn) in
        [("one", &["--turn", "1"][..], 1), ("two", &["--at", &second], 2), ("all", &[], 3)]
    {
        assert_eq!(project.run(&[&["fork", "s", fork], flags].concat()).exits(0).line()["turn"], turn);
        let answer = project.tell(fork, json!([{ "incr": "n" }, "reply-env"])).exits(0).line();
        let env = &answer["reply"];
        assert_eq!(
            json!([answer["turn"], env["session"], env["views"]["cells"]]),
            json!([turn + 1, fork, turn])
        );
        assert_eq!(kv(&project, fork, "n"), json!([turn + 1]));
    }
    assert_eq!(log(&project, "s"), original);

    // Its early runs were told the ids and seeds of sessions that are gone.
    project.run(&["fork", "two", "deeper"]).exits(0);
    project.run(&["delete", "s"]).exits(0);
    project.run(&["delete", "two"]).exits(0);
    project.tell("deeper", json!(["reply-env"])).exits(0);
    assert_sound(&project);
}

#[test]
fn open_work_children_posts_and_approvals_stay_with_the_original() {
    let (project, _host) = Project::puppet("").served();
    project.tell("s", json!([spawn_shell("true", json!([]))])).exits(3);
    project.run(&["approve", "s", "--always"]).exits(0);
    let waits = json!([spawn("inbox", json!({ "topic": "never" }), json!([]))]);
    let timer = spawn_timer(HOUR, json!([]));
    let steps = [
        in_background(child(waits, json!([]))),
        in_background(timer),
        post("other", json!([{ "incr": "n" }])),
    ];
    project.tell("s", json!(steps)).exits(0);
    wait_until("the child", || sessions(&project).len() == 3);

    let fork = project.run(&["fork", "s", "f", "--turn", "2"]).exits(0).line();
    assert_eq!(json!([fork["state"], fork["open_work"], fork["approved"]]), json!(["idle", [], []]));
    project.tell("f", json!([post("other", json!([{ "incr": "from f" }]))])).exits(0);
    project.await_record("other", "turn-ended", 2);
    assert_eq!((kv(&project, "other", "n"), kv(&project, "other", "from f")), (json!([1]), json!([1])));
    assert_eq!(project.status("s")["open_work"].as_array().unwrap().len(), 2);

    let child = sessions(&project).pop().unwrap();
    assert_eq!((sessions(&project).len(), project.status(&child)["state"].as_str()), (4, Some("waiting")));
    assert_says(&project.run(&["fork", &child, "g"]).exits(1).stderr, &["child session", "fork `s` instead"]);
    assert_sound(&project);
}

#[test]
fn a_fork_of_a_folded_conversation_sees_the_same_context() {
    let project = chatted("");
    project.run(&["compact", "s"]).exits(0);
    project.run(&["fork", "s", "f"]).exits(0);
    let context = |session| project.run(&["transcript", session]).exits(0).lines();
    assert!(context("f")[0]["card"].is_string());
    assert_eq!(context("f"), context("s"));
    assert_eq!(project.run(&["send", "f", "and now?"]).reply(), "Fine.");
}

#[test]
fn a_journal_too_large_for_one_commit_is_forked_whole() {
    let project = Project::puppet("");
    (0..5)
        .for_each(|_| drop(project.tell("s", json!([{ "incr": "n" }, { "reply-bytes": 1 << 20 }])).exits(0)));
    project.run(&["fork", "s", "f"]).exits(0);
    assert!(log(&project, "f").starts_with(&log(&project, "s")));
    assert_eq!(kv(&project, "f", "n"), json!([5]));
    project.run(&["verify"]).exits(0);
}

#[test]
fn a_fork_that_cannot_be_made_says_why_and_makes_nothing() {
    let project = Project::puppet("");
    let waits = json!([{ "incr": "n" }, spawn("inbox", json!({ "topic": "never" }), json!([]))]);
    project.tell("open", waits.clone()).exits(3);
    project.tell("s", json!([])).exits(0);
    project.tell("s", waits).exits(3);
    for (args, code, words) in [
        (&["open", "f"][..], 1, "no turn of `open` has ended"),
        (&["s", "f", "--turn", "2"], 1, "turn 2 of `s` has not ended"),
        (&["s", "f", "--at", "2"], 1, "not a `turn-ended`"),
        (&["s", "f", "--at", "999"], 1, "not a `turn-ended`"),
        (&["s", "open"], 1, "there is a session `open` already"),
        (&["s", "s"], 1, "there is a session `s` already"),
        (&["s", "a~1"], 2, "child sessions"),
        (&["s", ""], 2, "cannot be empty"),
        (&["absent", "f"], 1, "no session `absent`"),
    ] {
        assert_says(&project.run(&[&["fork"], args].concat()).exits(code).stderr, &[words]);
    }
    assert_eq!(sessions(&project), ["open", "s"]);
    assert_eq!(project.run_plain(&["fork", "s", "f"]).stdout, "f: forked from s after turn 1\n");
    assert_eq!(project.run(&["kv", "f"]).exits(0).stdout, "");
}
