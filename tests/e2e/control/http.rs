//! The `http` executor, against servers of the test's own.

use super::*;
use crate::provider::{Answer, Provider};

/// It may send the secret `key` to `server`.
fn granting(server: &Provider) -> Project {
    let http = format!("[http]\nhosts = ['127.0.0.1:{}']\nsecrets = ['key']", server.port());
    let project = Project::puppet(&format!("[secrets]\nkey = {{ file = 'key' }}\n{http}"));
    project.write("key", "open-sesame\n");
    project
}

fn request_to(server: &Provider) -> Value {
    json!({
        "url": server.base_url() + "/chat/completions",
        "method": "POST",
        "headers": { "Authorization": "Bearer {{secret:key}}" },
        "body": { "model": "m", "stream": true, "messages": [{ "role": "user", "content": "hi" }] },
    })
}

#[test]
fn http_sends_a_secret_by_name_retries_a_broken_answer_and_reaches_granted_hosts_only() {
    let granted = Provider::start(|request| match request.number {
        0 => Answer::text("half").hang_up(),
        _ => Answer::status(418, format!("you sent {}", request.headers["authorization"])),
    });
    let other = Provider::start(|_| Answer::text("unreachable"));
    let project = granting(&granted);
    let post = |server: &Provider| {
        let item = json!({ "executor": "http", "input": request_to(server), "retries": 1 });
        project.tell("s", json!([work(item)])).exits(0).line()
    };

    let answer = post(&granted);
    assert_eq!(seal(&answer)["ok"]["status"], 418, "{answer}");
    assert_eq!(seal(&answer)["ok"]["body"], "you sent Bearer [redacted]");
    let requests = granted.requests();
    assert_eq!(requests[1].headers["authorization"], "Bearer open-sesame");
    assert_eq!(requests[0].headers["idempotency-key"], requests[1].headers["idempotency-key"]);

    assert_eq!(seal(&post(&other))["failed"]["kind"], "not-allowed");
    assert_eq!(other.count(), 0);
}

#[test]
fn c3_a_secret_for_this_machine_is_not_shown_to_a_proxy() {
    let [server, proxy] = [(); 2].map(|()| Provider::start(|_| Answer::status(418, "here")));
    let project = granting(&server);
    let steps = doing(json!([work(json!({ "executor": "http", "input": request_to(&server) }))]));
    let mut send = project.command(&["send", "s", "--data", &steps]);
    send.env("HTTP_PROXY", format!("http://127.0.0.1:{}", proxy.port()));
    assert!(send.output().unwrap().status.success());
    assert_eq!((server.count(), proxy.count()), (1, 0));
}
