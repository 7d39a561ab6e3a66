//! What the report of `replay --with` says, and in which order.

use super::scripts::*;
use super::*;

#[test]
fn code_that_throws_on_a_continuation_that_has_never_run_is_named_with_its_sessions() {
    let (project, _host) = project("").served();
    for session in ["a", "b"] {
        project.tell(session, json!([later("renew", breaks("no plan\u{1b}[2J"))])).exits(0);
    }
    project.tell("c", json!([later("remind", json!([]))])).exits(0);
    let before = log(&project, "a");

    let found = project.run(&["replay", "--with", WITH]).exits(1).line();
    assert_eq!(findings(&found), json!([["fault", true, "renew", "no plan\u{1b}[2J", ["a", "b"]]]));
    assert_eq!(
        (&found["changed"], &found["open"]),
        (&json!(0), &json!({ "found": 3, "failing": 2, "untried": 0 }))
    );
    let shown = project.run_plain(&["replay", "--with", WITH]).exits(1).stdout;
    assert!(shown.starts_with("new fault: `p` on the join `renew`: no plan\\u{1b}[2J\n"), "{shown}");
    assert_says(
        &shown,
        &["2 open continuations in 2 sessions: a, b\n", "when `timer` fires", "2 would fail\n"],
    );
    assert!(!shown.contains('\u{1b}') && !shown.contains("no difference"), "{shown}");

    let shown = project.run_plain(&["replay", "c", "--with", WITH]).exits(0).stdout;
    assert_eq!(shown, "replayed 1 run of 1 session: no difference; 1 open continuation: none would fail\n");
    assert_eq!(log(&project, "a"), before);
}

#[test]
fn the_report_has_faults_then_aborts_then_changes_by_kind_then_what_was_not_tried() {
    let (project, _host) = project("").served();
    project
        .tell("a", json!([in_background(batch("news", json!("all"), &[wait("news")], json!([])))]))
        .exits(0);
    for n in 10..22 {
        let set = |value| json!([{ "kv-set": { "key": format!("item:{n}"), "value": value } }]);
        project.tell(&format!("s{n}"), edited(set(2), set(1))).exits(0);
    }
    project.tell("t", edited(json!([{ "reply": 1 }]), json!([]))).exits(0);
    project.tell("u", edited(json!([{ "abort": "no" }]), json!([]))).exits(0);
    project.tell("v", edited(json!([post("no~such", json!([]))]), json!([]))).exits(0);
    project.tell("w", json!([later("due", breaks("boom"))])).exits(0);

    let shown = project.run_plain(&["replay", "--with", WITH]).exits(1).stdout;
    let titles: Vec<_> = shown.split("\n\n").map(|part| part.lines().next().unwrap()).collect();
    let starts = [
        "new fault: `p` on the join `due`: boom",
        "new fault: `p` on the message `chat`: bad effect 0 (post)",
        "new Abort: `p` on the message `chat`: no",
        "changed: `p` on the message `chat`: kv-set `item:#` differs",
        "changed: `p` on the message `chat`: reply is new",
        "not tried: `p` on the join `news`: no result of `inbox` on `news` was found to borrow",
        "replayed 17 runs of 17 sessions: 15 differences; 2 open continuations: 1 would fail, 1 not tried in full",
    ];
    assert!(
        titles.len() == 7 && titles.iter().zip(starts).all(|(it, start)| it.starts_with(start)),
        "{shown}"
    );
    assert_says(&shown, &["12 recorded runs in 12 sessions: s10, s11,", "s19 and 2 more\n"]);
    assert_eq!(shown.matches("+       value: 2").count(), 1, "{shown}");
}
