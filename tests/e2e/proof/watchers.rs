//! Many sessions that wait for one thing.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use super::*;

const SESSIONS: usize = 30;

fn wait_for(client: &Client, condition: &str, meta: &Value) -> Vec<String> {
    let after = json!({ "label": "settled", "captured": [{ "reply": "there" }] });
    let steps = json!([{ "control": { "condition": condition, "meta": meta, "after": after } }]);
    let sessions = Vec::from_iter((0..SESSIONS).map(|n| format!("{condition}-{n}")));
    sessions.iter().for_each(|session| client.submit(session, steps.clone()));
    for session in &sessions {
        until("it to wait", || client.records(session, "condition-raised").pop());
    }
    sessions
}

#[test]
fn one_probe_frees_all_that_wait_for_a_model_and_none_that_wait_for_a_key() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let project = Project::puppet(&format!(
        "[model]\nprovider = 'openai'\nname = 'm'\nbase_url = 'http://{}/v1'\n[secrets]\nkey = {{ file = 'key' }}",
        server.local_addr().unwrap()
    ));
    let (_host, client) = (project.serve(&[]), Client::local(&project));
    let for_model = wait_for(&client, "need-attach", &json!({}));
    let for_key = wait_for(&client, "need-credential", &json!({ "secret": "key" }));

    // The probes that are under way may have begun before the last session came.
    let answer = |mut probe: std::net::TcpStream, status: &str| {
        let head = BufReader::new(&probe).lines().map_while(Result::ok);
        head.take_while(|line| !line.is_empty()).for_each(drop);
        let _may_have_timed_out = write!(probe, "HTTP/1.1 {status}\r\nContent-Length: 0\r\n\r\n");
    };
    let waiting = Vec::from_iter(server.incoming().map_while(Result::ok));
    assert!(waiting.len() < SESSIONS / 2, "{} probes", waiting.len());
    waiting.into_iter().for_each(|probe| answer(probe, "503 Loading"));
    for status in ["503 Loading", "200 OK"] {
        answer(until("a probe", || server.accept().ok()).0, status);
    }
    for session in for_model {
        assert_eq!(client.await_record(&session, "turn-ended", 1)["reply"], "there");
    }
    assert!(for_key.iter().all(|session| client.records(session, "condition-settled").is_empty()));

    project.write("key", "at last");
    for session in for_key {
        assert_eq!(client.await_record(&session, "turn-ended", 1)["reply"], "there");
    }
}
