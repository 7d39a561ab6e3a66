//! Each limit of `docs/limits.md`, passed on a host whose memory is capped.

use super::*;

const MIB: usize = 1 << 20;
/// The cap covers all private writable memory, touched or not, with each thread's stack and each guest's.
const CAP_MIB: usize = 1024;

struct Capped {
    project: Project,
    client: Client,
    _host: Running,
}

impl Capped {
    fn new(more: &str) -> Self {
        Self::within(CAP_MIB, more)
    }

    fn within(mib: usize, more: &str) -> Self {
        // Nothing here is about syncs, and some limits take many commits to reach.
        let project = Project::new(&format!(
            "durability = 'process'\n[[mapper]]\nname = 'p'\ncomponent = '$GUESTS/puppet.wasm'\n\
             allow = ['*']\nfuel = 100_000_000_000\n{more}"
        ));
        let cap = format!("ulimit -d {} && exec \"$@\"", mib * 1024);
        let _host = serve_under(&project, &["sh", "-c", &cap, "sh"]);
        Self { _host, client: Client::local(&project), project }
    }

    fn post(&self, path: &str, body: impl ToString) -> (u16, Value) {
        let (store, path) = (self.project.path(".flatrun"), format!("/v1/sessions/{path}"));
        try_post(&store, &path, body.to_string().as_bytes()).expect("the host answers")
    }

    /// Has the puppet do `steps`, and gives the answer.
    fn tell(&self, session: &str, steps: Value) -> Value {
        self.post(&format!("{session}/messages"), json!({ "body": { "do": steps }, "wait": true })).1
    }
}

/// Checks that the host still works after all that it has refused.
impl Drop for Capped {
    fn drop(&mut self) {
        assert!(std::thread::panicking() || self.tell("after", json!([{ "reply": 1 }]))["reply"] == 1);
    }
}

#[track_caller]
fn assert_names(refusal: &Value, limit: impl std::fmt::Display) {
    let text = refusal.to_string();
    assert!(text.contains("limit") && text.contains(&format!(" {limit}")), "{limit} is not in {text:.500}");
}

fn long(bytes: usize) -> String {
    "x".repeat(bytes)
}

fn nested(levels: usize) -> String {
    "[".repeat(levels) + &"]".repeat(levels)
}

fn batch(executor: &str, items: usize) -> Value {
    json!({ "spawn": { "work": vec![json!({ "executor": executor }); items], "join": "all" } })
}

#[test]
fn a_request_past_a_limit_is_refused_and_stores_nothing() {
    let host = Capped::new("");
    let attached = |count, bytes: usize| {
        let attachment = json!({ "media_type": "image/png", "data": "AAAA".repeat(bytes.div_ceil(3)) });
        json!({ "body": 1, "attachments": vec![attachment; count] }).to_string()
    };
    for (session, body, status, limit) in [
        (&*long(257), json!({ "body": 1 }).to_string(), 400, 256),
        ("s", json!({ "body": 1, "id": long(257) }).to_string(), 400, 256),
        ("s", json!({ "body": 1, "topic": long(257) }).to_string(), 400, 256),
        ("s", format!(r#"{{"body":"{}"}}"#, long(8 * MIB)), 413, 8 * MIB),
        ("s", attached(65, 1), 413, 64),
        ("s", attached(2, 4 * MIB + 1), 413, 8 * MIB),
        ("s", format!(r#"{{"body":"{}"}}"#, long(20 * MIB)), 413, 20),
        ("s", format!(r#"{{"body":{}}}"#, nested(129)), 413, 128),
        ("s", format!(r#"{{"body":{}}}"#, nested(MIB)), 413, 128),
    ] {
        let refusal = host.post(&format!("{session}/messages"), body);
        assert_names(&refusal.1, limit);
        assert_eq!(refusal.0, status, "{}", refusal.1);
    }
    for session in ["a%0Ab", "%2E%2E"] {
        assert_eq!(host.post(&format!("{session}/messages"), json!({ "body": 1 })).0, 400);
    }
    assert!(host.project.run(&["sessions"]).exits(0).lines().is_empty());
}

#[test]
fn an_outcome_past_a_limit_is_a_fault() {
    let host = Capped::new("");
    let calls: Vec<_> =
        (0..1025).map(|id| json!({ "id": id.to_string(), "name": "t", "arguments": {} })).collect();
    let post = json!({ "post": { "session": "t", "topic": "t", "body": 1 } });
    for (step, limit) in [
        (json!({ "emit": { "name": long(257), "payload": 1 } }), 256),
        (json!({ "spawn": { "work": [], "join": "all", "after": { "label": long(257) } } }), 256),
        (json!({ "kv-delete": long(1025) }), 1024),
        (json!({ "reply-bytes": 8 * MIB }), 8 * MIB),
        (json!({ "repeat": [9, [{ "reply-bytes": 8 * MIB - 2 }]] }), 64),
        (json!({ "reply-raw": nested(129) }), 128),
        (batch("echo", 100_001), 100_000),
        (json!({ "append": { "assistant": { "text": "", "calls": calls } } }), 1024),
        (json!({ "repeat": [100_001, [post]] }), 100_000),
        (json!({ "hoard": 4000 }), 256),
    ] {
        let answer = host.tell("s", json!([step]));
        assert_eq!(answer["status"], "aborted");
        assert_names(&answer["reason"], limit);
        assert_eq!(host.client.records("s", "program-aborted").last().unwrap()["fault"], true);
    }
    assert_eq!(host.tell("s", json!([{ "abort": long(MIB) }]))["reason"].as_str().unwrap().len(), 32 * 1024);
}

#[test]
fn a_full_inbox_refuses_a_message() {
    let host = Capped::new("");
    host.tell("s", json!([spawn_ask("?", json!([]))]));
    let post = json!({ "post": { "session": "s", "topic": "chat", "body": 1 } });
    host.tell("t", json!([{ "repeat": [10_001, [post]] }]));
    let pending = || host.client.get("/v1/sessions/s").1["pending"].as_array().unwrap().len();
    wait_until("the inbox to fill", || pending() >= 10_000);
    let (status, refusal) = host.post("s/messages", json!({ "body": 1 }));
    assert_names(&refusal, 10_000);
    assert_eq!((status, pending()), (429, 10_000));
}

#[test]
fn children_stop_at_their_depth_and_show_a_page_of_questions() {
    let host = Capped::new("");
    let child = |steps| json!([spawn("session", json!({ "body": { "do": steps } }), json!(["reply-event"]))]);
    assert_names(&host.tell("deep", (0..17).fold(json!([]), |steps, _| child(steps)))["reply"], 16);

    let ask = json!({ "executor": "ask", "input": { "question": "?" } });
    let asks = json!([{ "spawn": { "work": vec![ask; 65], "join": "all" } }]);
    assert_eq!(host.tell("wide", child(asks))["status"], "blocked");
    assert_eq!(host.project.status("wide")["obligations"].as_array().unwrap().len(), 64);
}

/// A session `s` with something to fold, whose strategy asks a model again and again.
fn folding_for_ever(answer: Value) -> Capped {
    let host = Capped::new(
        "[model]\nprovider = 'script'\nfile = 'script.jsonl'\n[compact]\ncomponent = '$GUESTS/puppet.wasm'\n\
         settings.do = [{ again = { executor = 'model', input.cells = [{ user.text = 'a' }] } }]",
    );
    host.project.write("script.jsonl", answer.to_string());
    let round =
        json!([{ "append": { "user": { "text": "a" } } }, { "append": { "assistant": { "text": "b" } } }]);
    (0..4).for_each(|_| drop(host.tell("s", round.clone())));
    host
}

#[test]
fn a_fold_has_only_so_many_runs_and_waiters() {
    let host = folding_for_ever(json!({ "summary": true, "text": "more" }));
    assert_names(&host.project.run(&["compact", "s"]).line(), 16);

    let host = folding_for_ever(json!({ "summary": true, "text": "very slow", "delay_ms": 3_600_000 }));
    (0..64).for_each(|_| assert_eq!(host.post("s/compact", "{}").0, 200));
    assert_names(&host.post("s/compact", "{}").1, 64);
}

#[test]
#[ignore = "it opens a million pieces of work; `make crash` runs it"]
fn a_session_holds_only_so_much_open_work() {
    // They take about 1.6 GB, and the cap also counts some 3.5 GB that is reserved and never touched.
    let host = Capped::within(8 * CAP_MIB, "[executor.timer]\nlimit = 1");
    let timer = json!({ "executor": "timer", "input": { "ms": 86_400_000 } });
    let waits = json!([{ "spawn": { "work": vec![timer; 100_000], "join": "all", "background": true } }]);
    (0..9).for_each(|_| assert_eq!(host.tell("s", waits.clone())["status"], "done"));
    assert_names(&host.tell("s", json!([{ "repeat": [2, waits] }]))["reason"], 1_000_000);
}
