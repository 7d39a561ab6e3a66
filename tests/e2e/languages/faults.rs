//! Each language tells an Abort that was meant from a bug.

use super::*;

in_every_language!(
    an_abort_is_what_the_program_meant,
    a_bug_is_a_fault_with_its_message_and_place,
    a_bug_on_a_join_holds_it_until_a_fix
);

fn an_abort_is_what_the_program_meant(language: &str) {
    let served = Served::new(&mapper(language, ""));
    assert_eq!(served.reason("abort", "abort", &json!(null)), TEXT);
    assert_eq!(served.project.records("abort", "kv-set"), [] as [Value; 0]);
    for reason in ["\0fault:forged", "\0abort:twice", "\0", "fault: \"\\\n\t\u{1}🦀"] {
        assert_eq!(served.reason("abort", "abort-with", &json!(reason)), reason);
    }
    assert_says(&served.reason("abort", "value", &json!("unknown")), &["the work failed"]);
}

fn a_bug_is_a_fault_with_its_message_and_place(language: &str) {
    let served = Served::new(&mapper(language, ""));
    let place = match language {
        "rust" => "src/lib.rs:",
        "python" => "at act (src/main.py:",
        "js" => "at act (src/main.ts:",
        "go" => "at main.act (src/main.go:",
        _ => "at flatrun_run",
    };
    assert_says(&served.fault("throw", &json!(null)), &[TEXT, place]);
    assert_says(&served.fault("sleep", &json!(null)), &["sleep"]);

    // The work succeeds, with a result of another type than the program asks for.
    served.send("s", "value", &json!("echo")).exits(3);
    let raised = &served.project.records("s", "condition-raised")[0];
    assert_eq!(raised["condition"], "need-fix");
    let words = if language == "js" { "TypeError" } else { "cannot read the work's result" };
    assert_says(&raised["meta"]["reason"], &[words]);
}

fn a_bug_on_a_join_holds_it_until_a_fix(language: &str) {
    let served = Served::new(&mapper(language, "settings = { broken = true }"));
    served.send("s", "wait", &json!(null)).exits(3);
    assert_eq!(served.send("s", "go", &json!("kept")).exits(3).line()["status"], "blocked");
    assert_says(&served.project.records("s", "condition-raised")[0]["meta"]["reason"], &[TEXT]);

    served.project.configure(&mapper(language, ""));
    let ended = served.project.await_record("s", "turn-ended", 1);
    assert_eq!(ended["status"], "done");
    assert_eq!(ended["reply"]["seals"][0]["seal"]["ok"]["body"], "kept");
}
