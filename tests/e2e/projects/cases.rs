//! `flatrun test`, on guests that are built already.

use super::*;

const AGENT: &str = "model = { provider = 'script', file = 'none' }\n\
                     [[mapper]]\nname = 'agent'\ncomponent = 'builtin:agent'\nallow = ['model', 'shell', 'ask', 'session']\n";
const ORDER: &str = "[[mapper]]\nname = 'order'\ncomponent = '$GUESTS/order.wasm'\n";
const STEPS: &str = "[[mapper]]\nname = 'steps'\ncomponent = '$GUESTS/steps.wasm'\n";

pub(super) fn with_case(project: Project, case: impl AsRef<[u8]>) -> Project {
    fs::create_dir(project.path("cases")).unwrap();
    project.write("cases/a.toml", case);
    project
}

#[track_caller]
pub(super) fn passes(project: Project, case: &str) -> Project {
    let project = with_case(project, case);
    assert_eq!(project.run(&["test"]).exits(0).line(), json!({ "case": "cases/a.toml", "ok": true }));
    project
}

#[track_caller]
pub(super) fn failure(project: Project, case: &str) -> Value {
    with_case(project, case).run(&["test"]).exits(1).line()["failure"].take()
}

#[test]
fn a_month_passes_to_the_millisecond_and_nothing_is_stored() {
    let case = r#"
        [[step]]
        send = { item = "tea", price = 5, timeout_ms = 2_592_000_000 }
        expect.status = "waiting"
        [[step]]
        wait_ms = 2_591_999_999
        expect.status = "waiting"
        [[step]]
        wait_ms = 1
        expect = { status = "done", reply = { status = "expired", item = "tea", price = 5, paid = 0 } }
    "#;
    let project = passes(Project::new(ORDER), case);
    assert_eq!(project.run(&["sessions"]).exits(0).stdout, "");
}

#[test]
fn the_config_alone_says_what_asks_for_approval() {
    let config = "[model]\nprovider = 'script'\nfile = 'none'\n[shell]\nsandbox = 'workspace'\n\
                  [plugin.files]\ncomponent = 'builtin:files'\napproval = 'ask'\n\
                  [[mapper]]\nname = 'agent'\ncomponent = 'builtin:agent'\nallow = ['model', 'shell', 'files_*']";
    let case = r#"
        [[step]]
        send = "go"
        [[step]]
        seal = "model"
        ok.calls = [
            { id = "a", name = "shell", arguments = { command = "ls" } },
            { id = "b", name = "files_write", arguments = { path = "a", content = "b" } },
        ]
        [[step]]
        seal = "shell"
        ok = "fine"
        expect = { status = "blocked", reason = "files_write" }
        [[step]]
        approve = true
        expect.work = [{ executor = "files_write", input = { path = "a", content = "b" } }]
    "#;
    passes(Project::new(config), case);
}

#[test]
fn seals_are_made_up_and_no_command_is_run() {
    let case = r#"
        [[step]]
        send = "tidy up"
        [[step]]
        seal = "model"
        ok.calls = [{ id = "a", name = "shell", arguments = { command = "touch ran" } }]
        expect = { status = "blocked", reason = "touch ran", work = [] }
        [[step]]
        approve = true
        expect.work = [{ executor = "shell", input = { command = "touch ran" } }]
        [[step]]
        seal = "shell"
        ok = "fine"
        expect.cells = [
            { user.text = "tidy up" },
            { assistant = { text = "", calls = [{ id = "a", name = "shell", arguments.command = "touch ran" }] } },
            { tool-result = { call_id = "a", content.text = "fine", failed = false } },
        ]
        [[step]]
        seal = "model"
        failed = { message = "no credit" }
        expect = { status = "aborted", reason = "no credit" }
    "#;
    assert!(!passes(Project::new(AGENT), case).path("ran").exists());
}

#[test]
fn questions_children_time_outs_and_stops_follow_the_kernel() {
    let case = r#"
        [[step]]
        send = "go"
        [[step]]
        seal = "model"
        ok.calls = [{ id = "a", name = "delegate", arguments.task = "find out" }]
        [[step]]
        seal = "model"
        ok.calls = [{ id = "b", name = "ask", arguments.question = "Which day?" }]
        expect = { status = "blocked", reason = "Which day?" }
        [[step]]
        settle = "answer"
        payload = "Tuesday"
        expect = { status = "running", work = ["model"] }
        [[step]]
        stop = true
        expect = { status = "stopped", work = [] }
        [[step]]
        send = "again"
        [[step]]
        wait_ms = 86_400_000
        expect = { status = "aborted", reason = "timeout", work = [] }
    "#;
    passes(Project::new(AGENT), case);
}

#[test]
fn values_keep_null_and_every_digit_and_posts_arrive() {
    let case = r#"
        [[step]]
        send.do = [
            { kv-set = { key = "big", value = 18446744073709551615 } },
            { kv-set = { key = "none", value = { "$json" = "null" } } },
            { post = { session = "other", topic = "chat", body.do = [{ reply = 2.0 }, { kv-set = { key = "é", value = 1 } }] } },
        ]
        expect.kv = { none = { "$json" = "null" }, big = 18446744073709551615 }
        expect.posts = [{ session = "other", topic = "chat", body.do = [{ reply = 2 }, { kv-set = { key = "é", value = 1 } }] }]
        [[step]]
        session = "other"
        expect = { status = "idle", kv = { "é" = 1 } }
    "#;
    passes(Project::puppet(""), case);
    let off_by_one = case.replace("big = 18446744073709551615", "big = 18446744073709551614");
    assert_eq!(failure(Project::puppet(""), &off_by_one)["differences"][0]["what"], "kv");
}

#[test]
fn what_a_step_does_not_expect_fails_it() {
    let limited = format!("{STEPS}[limits]\nlane_depth = 5\n");
    for (config, steps, said) in [
        (STEPS, "send = 'nonsense'", "`steps` faulted"),
        (&limited, "send.chain = 50", "the session is paused"),
        (STEPS, "seal = 'http'\nok = 1", "no `http` work"),
        (STEPS, "send.chain = 1\n[[step]]\nsettle = 'confirm'", "`settle` was rejected"),
        (STEPS, "send.chain = 1\n[[step]]\nsettle = 'confirm'\nid = '7.9'", "the id `7.9`"),
        (STEPS, "send.chain = 1\n[[step]]\napprove = true\nid = '7.9'", "the id `7.9`"),
        (STEPS, "stop = true", "has had no message"),
        (STEPS, "call = 'shell'\ninput.command = 'true'", "no plugin has the tool `shell`"),
    ] {
        assert_says(
            &failure(Project::new(config), &format!("[[step]]\n{steps}"))["troubles"].to_string(),
            &[said],
        );
    }
}

#[test]
fn a_step_that_looks_at_a_session_that_never_exists_fails() {
    let send = "[[step]]\nsession = 'ada'\nsend.chain = 1\n";
    for (step, session) in [
        ("session = 'adda'\nexpect = { status = 'idle', kv = {} }", "adda"),
        ("session = 'adda'\nexpect.reply = 1", "adda"),
        ("session = 'adda'\nwait_ms = 1", "adda"),
        ("expect.posts = []", "test"),
    ] {
        let failure = failure(Project::new(STEPS), &format!("{send}[[step]]\n{step}"));
        let said = format!("there is no session `{session}`; the case's sessions: ada");
        assert_eq!((&failure["step"], &failure["troubles"]), (&json!(2), &json!([said])));
    }
    let before = "[[step]]\nsession = 'ada'\nexpect.kv = {}\n";
    passes(Project::new(STEPS), &format!("{before}{send}[[step]]\nwait_ms = 1\nexpect.work = []"));
}

#[test]
fn a_failure_shows_its_line_and_a_diff_and_other_cases_still_run() {
    let case = "[[step]]\nsend = { item = \"t\\u001bea\", price = 5 }\n\n[[step]]\nsend.amount = 5\ntopic = 'payment'\n\
                expect.reply = { status = 'paid', item = 'tea', price = 5, paid = 5 }\n";
    let project = with_case(Project::new(ORDER), case);
    project.write("cases/b.toml", "[[step]]\nexpect.kv = {}");
    let report = r#"FAILED  cases/a.toml:4, step 2
  reply (- expected, + got):
      {
    -   "item": "tea",
    +   "item": "t\u001bea",
        "paid": 5,
        "price": 5,
        "status": "paid"
ok      cases/b.toml
1 passed, 1 failed
"#;
    assert_eq!(finish(project.command(&["test"])).exits(1).stdout, report);
    project.run(&["test", "--case", "cases/b.toml"]).exits(0);
}

#[test]
fn a_case_is_read_as_people_save_it_and_a_mistake_is_named() {
    passes(Project::new(STEPS), "\u{feff}\r\n[[step]]\r\nsend.chain = 3\r\n\r\nexpect.reply = 3\r\n");
    for (case, said) in [
        (
            "[[step]]\nsend = 1\nexpect.repyl = 1",
            "line 3: `step.expect.repyl` is an unknown key; did you mean `reply`?",
        ),
        ("[[step]]\nsend = 1\nreply = 1", "write `expect.reply`"),
        ("[[step]]\nsend = 1\nwait_ms = 1", "needs a [[step]] apart from `send`"),
        ("[[step]]\nsend = 1\nexpect.fault = 1", "must be true, false or a part of the reason"),
        (
            "[[step]]\nseal = 'http'\nok.status = 200\nattachment = { media_type = 'a/b', file = 'none' }",
            "cannot be read",
        ),
        ("[[step]]\nseal = 'http'", "needs either `ok` or `failed`"),
        ("[[step]]\nexpect.status = 'abroted'", "did you mean `aborted`?"),
        ("[[step]]\nsend = { '$json' = '{' }", "not valid JSON"),
        ("settings.step = {}\n[[step]]\nsend = 1", "did you mean `steps`?"),
        ("[step]\nsend = 1", "two pairs of brackets"),
        ("[[step]]", "neither does nor expects"),
        ("", "at least one [[step]]"),
    ] {
        assert_says(&with_case(Project::new(STEPS), case).run(&["test"]).exits(2).stderr, &["a.toml", said]);
    }
    assert_says(&Project::new(STEPS).run(&["test"]).exits(2).stderr, &["no case to run"]);
}
