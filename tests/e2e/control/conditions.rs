//! Conditions, questions and approvals. With no `serve`, every command is a host of its own, so
//! each answer here comes after a restart.

use super::*;

fn raise(condition: &str, meta: Value) -> Value {
    let after = json!({ "label": "settled", "captured": ["reply-event"] });
    json!([{ "control": { "condition": condition, "meta": meta, "after": after } }])
}

fn ask(question: &str) -> Value {
    json!({ "executor": "ask", "input": { "question": question } })
}

#[test]
fn c_a_policy_settles_with_nobody_there() {
    let project = Project::puppet("[restarts]\nneed-elicit = 'reject'\nneed-compact = 'abort-turn'");
    assert_eq!(
        seal(&project.tell("s", json!([work(ask("May I?"))])).exits(0).line())["ok"]["restart"],
        "reject"
    );
    assert_eq!(project.records("s", "condition-settled")[0]["actor"], "policy");
    let aborted = project.tell("s", raise("need-compact", json!({}))).exits(1).line();
    assert!(aborted["reason"].as_str().unwrap().contains("abort-turn"), "{aborted}");
}

#[test]
fn c2_two_questions_share_a_join_and_each_is_answered_once() {
    let project = Project::puppet("");
    let after = json!({ "label": "both", "captured": ["reply-event"] });
    let both = json!({ "work": [ask("Which?"), ask("Sure?")], "join": "all", "after": after });
    project.tell("s", json!([{ "spawn": both }])).exits(3);
    let open = project.status("s")["obligations"].clone();
    let [first, second] = [0, 1].map(|at| open[at]["id"].as_str().unwrap());
    assert_eq!(open[0]["meta"]["question"], "Which?");

    assert_eq!(project.run(&["settle", "s", "confirm"]).exits(1).line()["outcome"], "ambiguous");
    project.run(&["settle", "s", "answer", "--id", first, "--payload", "[7]"]).exits(3);
    let again = project.run(&["settle", "s", "reject", "--id", first]).exits(1).line();
    assert_eq!(again["outcome"], "unknown-question");
    let answer = project.run(&["settle", "s", "confirm", "--id", second]).exits(0).line();
    assert_eq!(seal(&answer)["ok"], json!({ "restart": "answer", "payload": [7] }));
    assert_eq!(project.records("s", "condition-settled").len(), 2);
}

#[test]
fn w6_shell_asks_by_default_and_a_grant_is_remembered_by_its_session_alone() {
    let project = Project::puppet("");
    let touch = |session, file: &str| project.tell(session, json!([shell(&format!("touch {file}"))]));
    assert_eq!(touch("s", "denied").exits(3).line()["condition"], "approval");
    assert_eq!(project.status("s")["approvals"][0]["meta"]["input"]["command"], "touch denied");
    let answer = project.run(&["deny", "s", "--reason", "not today"]).exits(0).line();
    assert_eq!(seal(&answer)["failed"]["kind"], "denied");
    assert!(seal(&answer)["failed"]["message"].as_str().unwrap().contains("not today"));

    touch("s", "once").exits(3);
    project.run(&["approve", "s"]).exits(0);
    assert_eq!(project.run(&["approve", "s"]).exits(1).line()["outcome"], "nothing-open");
    touch("s", "always").exits(3);
    project.run(&["approve", "s", "--always"]).exits(0);
    touch("s", "remembered").exits(0);
    touch("other", "elsewhere").exits(3);

    let made =
        ["denied", "once", "always", "remembered", "elsewhere"].map(|file| project.path(file).exists());
    assert_eq!(made, [false, true, true, true, false]);
}

#[test]
fn w4_a_grandchilds_question_and_approval_are_answered_at_the_root() {
    let project = Project::puppet("");
    let child = |step| work(json!({ "executor": "session", "input": { "body": { "do": [step] } } }));
    let asking = spawn_ask("Deep?", json!([shell("echo deep")]));
    // Each answer races with the reports that the children send as they are loaded again.
    for root in ["a", "b", "c", "d"] {
        assert_eq!(
            project.tell(root, json!([child(child(asking.clone()))])).exits(3).line()["condition"],
            "need-elicit"
        );
        assert_eq!(project.status(root)["obligations"][0]["meta"]["question"], "Deep?");
        assert_eq!(project.run(&["settle", root, "confirm"]).exits(3).line()["condition"], "approval");
        let answer = project.run(&["approve", root]).exits(0).line();
        let below = |seal: &Value| seal["ok"]["joined"]["seals"][0]["seal"].clone();
        assert_eq!(below(&below(seal(&answer)))["ok"]["stdout"], "deep\n");
    }
}

#[test]
fn c_interrupt_settle_drains_the_work_before_the_next_run() {
    let project = Project::puppet(TRUSTING);
    let command = format!("{}; {}", Sleeper::command("it"), GATE);
    let signal = spawn("inbox", json!({ "topic": "enough" }), raise("need-interrupt-settle", json!({})));
    let sender = begin(&project, "s", json!([shell(&command), signal]), &[]);
    let sleeper = Sleeper::find(&project, "it");
    let answer = project.run(&["send", "s", "now", "--topic", "enough"]).exits(0).line();
    assert!(!sleeper.is_alive());
    assert_eq!(answer["reply"]["settled"]["restart"], "drained");
    assert_eq!(sender.wait().exits(0).line(), answer);
}
