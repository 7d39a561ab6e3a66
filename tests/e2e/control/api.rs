//! The HTTP API, on the socket and on TCP.

use std::io::BufRead;
use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;

use super::*;

/// The `data` of each event.
fn events(stream: impl BufRead) -> impl Iterator<Item = Value> {
    let lines = stream.lines().map(Result::unwrap);
    lines.filter_map(|line| Some(serde_json::from_str(line.strip_prefix("data:")?).unwrap()))
}

#[test]
fn over_tcp_only_health_answers_without_the_token() {
    let project = Project::puppet("");
    let (_host, ready) = project.serve(&["--listen", "127.0.0.1:0"]);
    let (api, bearer) =
        (Client::tcp(&ready), format!("Authorization: Bearer {}", ready["token"].as_str().unwrap()));
    let body = r#"{"body": {"do": [{"reply": 7}]}, "wait": true}"#;
    let length = format!("Content-Length: {}", body.len());
    let sent = api.call("POST /v1/sessions/s/messages", &[&bearer, &length], body);
    assert_eq!(sent, (200, json!({ "session": "s", "turn": 1, "status": "done", "reply": 7 })));
    assert_eq!(api.get("/healthz").0, 200);

    let before = journal(&project, "s");
    let description = api.call("GET /v1/openapi.json", &[&bearer], "").1;
    let described = description["paths"].as_object().unwrap().keys().filter(|path| path.starts_with("/v1/"));
    let paths: Vec<_> = described.map(|path| path.replace("{id}", "s")).collect();
    assert!(paths.iter().any(|path| path.ends_with("/s/stop")), "{paths:?}");
    for request in paths.iter().flat_map(|path| [format!("GET {path}"), format!("POST {path}")]) {
        for header in ["Accept: */*", &bearer[..bearer.len() - 1], "Authorization: Bearer "] {
            let (status, refusal) = api.call(&request, &[header], "");
            assert_eq!((status, &refusal["error"]), (401, &json!("unauthorized")), "{request}");
        }
        if !request.ends_with("/events") {
            assert_ne!(api.open(&request.replace("/s/", "/absent/"), &[&bearer], "").0, 401, "{request}");
        }
    }
    assert_eq!(journal(&project, "s"), before);
    assert_eq!(
        api.call("POST /v1/sessions/s/stop", &[&bearer, "Flatrun-Front: cli"], "").1["actor"],
        "http:token"
    );
}

#[test]
fn the_store_and_its_socket_are_for_their_owner_alone() {
    let project = Project::puppet("");
    std::fs::create_dir(project.path(".flatrun")).unwrap();
    let _host = project.serve(&[]);
    let mode = |name| project.path(name).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(".flatrun"), mode(".flatrun/socket")), (0o700, 0o600));
}

#[test]
fn events_resume_by_sequence_number_and_carry_live_output() {
    let (project, _host) = Project::puppet(TRUSTING).served();
    let api = Client::local(&project);
    project.tell("s", json!([])).exits(0);
    let by_query = api.open("GET /v1/sessions/s/events?after=2", &[], "").1;
    let by_header = api.open("GET /v1/sessions/s/events?after=1", &["Last-Event-ID: 4"], "").1;
    let (mut by_query, mut by_header) = (events(by_query), events(by_header));
    let firsts = [by_query.next(), by_header.next()];
    project.tell("s", json!([shell("echo live")])).exits(0);

    let journal = journal(&project, "s");
    assert_eq!(firsts, [Some(journal[2].clone()), Some(journal[4].clone())]);
    let (records, progress): (Vec<_>, Vec<_>) =
        by_query.take(journal.len() - 2).partition(|event| event.get("seq").is_some());
    assert_eq!(records, journal[3..]);
    assert_eq!(progress[0]["text"], "live\n");
    let records = by_header.filter(|event| event.get("seq").is_some());
    assert!(records.take(journal.len() - 5).eq(journal[5..].to_vec()));
}

#[test]
fn a_reader_that_never_reads_holds_back_neither_a_session_nor_the_exit() {
    let (project, host) = Project::puppet(TRUSTING).served();
    let api = Client::local(&project);
    let [_never, late] = [(); 2].map(|()| api.open("GET /v1/sessions/s/events", &[], "").1);
    // Far more than a socket's buffers hold.
    for _ in 0..3 {
        project.tell("s", json!([shell("yes 0123456789abcdef | head -c 400000")])).exits(0);
    }
    let last = project.status("s")["seq"].as_u64().unwrap();
    assert!(events(late).filter_map(|event| event["seq"].as_u64()).take(last as usize).eq(1..=last));
    host.signal(Signal::TERM);
    host.wait().exits(143);
}

#[test]
fn a_wrong_request_gets_a_typed_answer_and_changes_nothing() {
    let (project, _host) = Project::puppet("").served();
    let api = Client::local(&project);
    let ask = json!([work(json!({ "executor": "ask", "input": { "question": "Well?" } }))]);
    project.tell("s", ask.clone()).exits(3);
    let answered =
        json!({ "restart": "confirm", "id": project.status("s")["obligations"][0]["id"] }).to_string();
    assert_eq!(api.post("/v1/sessions/s/settle", &answered).0, 200);
    project.tell("s", ask).exits(3);
    let before = journal(&project, "s");

    let huge = json!({ "body": "x".repeat(8 << 20) }).to_string();
    let deep = format!(r#"{{"body": {}{}}}"#, "[".repeat(100_000), "]".repeat(100_000));
    let cases = [
        ("s/settle", r#"{"restart": "maybe"}"#, 400, "unknown-restart"),
        ("s/settle", &answered, 409, "unknown-question"),
        ("s/stop", r#"{"turn": 1}"#, 409, "turn-over"),
        ("s/stop", r#"{"trun": 1}"#, 400, "malformed"),
        ("absent/approve", "", 404, "unknown-session"),
        ("s/messages", r#"{"body": 1, "delivery": "now"}"#, 400, "unknown-delivery"),
        ("s/messages", r#"{"body": "#, 400, "malformed"),
        ("s/messages", "[1]", 400, "malformed"),
        ("s/messages", "{}", 400, "malformed"),
        ("s/messages", &huge, 413, "too-large"),
        ("new/messages", &deep, 413, "too-large"),
    ];
    for (path, body, status, name) in cases {
        let (got, answer) = api.post(&format!("/v1/sessions/{path}"), body);
        let named = answer.get("outcome").unwrap_or(&answer["error"]);
        assert_eq!((got, named.as_str()), (status, Some(name)), "{path} {body:.60}: {answer}");
    }
    let (status, refusal) = api.call("POST /v1/sessions/s/messages", &["Content-Length: 9000000000"], "");
    assert_eq!((status, &refusal["error"]), (413, &json!("too-large")));
    assert_eq!(api.get("/v1/sessions/absent").1["error"], "unknown-session");

    let added: Vec<_> =
        journal(&project, "s")[before.len()..].iter().map(|it| it["status"].clone()).collect();
    assert_eq!(added, ["rejected"; 3]);
    assert_eq!(project.run(&["sessions"]).line()["state"], "blocked");
}
