//! Mutated requests and frames. Nothing here is granted a command, a file or the network.

use super::*;
use crate::mutate::{self, fuzz, pick};

fn confined() -> Project {
    Project::of("puppet", "allow = ['echo', 'timer', 'inbox', 'ask', 'session', 'post', 'transcript']")
}

/// The puppet returns what its script says, so a mutated one is an arbitrary outcome from a real guest.
fn scripts() -> Vec<Value> {
    let call = json!({ "id": "x", "name": "echo", "arguments": {} });
    let work = json!({ "executor": "echo", "input": 1, "call_id": "x", "timeout_ms": 50, "retries": 1 });
    vec![
        json!([{ "kv-set": { "key": "k", "value": [1] } }, { "kv-delete": "k" }, { "reply": 1 }]),
        json!([spawn_timer(1, json!([{ "emit": { "name": "e", "payload": 1 } }]))]),
        json!([spawn(
            "session",
            json!({ "body": { "do": [{ "reply": 2 }] } }),
            json!([{ "cancel": "ask" }])
        )]),
        json!([spawn_ask("?", json!([{ "abort": "no" }]))]),
        json!([{ "post": { "session": "s0", "topic": "t", "body": 1 } }, { "need-context": { "keep_turns": 1 } }]),
        json!([{ "control": { "condition": "need-elicit", "meta": {} } }]),
        json!([
            { "append": { "user": { "text": "hello" } } },
            { "append": { "assistant": { "text": "", "calls": [call] } } },
            { "spawn": { "work": [work], "join": { "first": 1 }, "limit": 1 } },
        ]),
    ]
}

#[test]
fn any_request_is_taken_or_refused_as_the_callers_fault_and_the_store_stays_sound() {
    let (project, scripts) = (confined(), scripts());
    let _host = project.serve(&[]);
    let controls = [
        (
            "messages",
            r#"{"body":1,"topic":"t","delivery":"steer","id":"m","attachments":[{"media_type":"a/b","data":"AA=="}]}"#,
        ),
        ("stop", r#"{"turn":1,"reason":"why"}"#),
        ("stop", r#"{"reason":"why","hold":false}"#),
        ("withdraw", r#"{"id":"m"}"#),
        ("settle", r#"{"restart":"answer","payload":{"a":1}}"#),
        ("resume", r#"{"fuel":5,"id":"7"}"#),
        ("approve", r#"{"always":true,"id":"7.8"}"#),
        ("deny", r#"{"reason":"no","id":"7"}"#),
        ("compact", r#"{"focus":"it","id":"c"}"#),
    ];
    let mut count = 0;
    fuzz(400, |rng| {
        count += 1;
        let (route, body) = if rng.bool() {
            let mut script = pick(rng, &scripts);
            mutate::value(rng, &mut script);
            ("messages", json!({ "body": { "do": script } }).to_string().into_bytes())
        } else {
            let (route, good) = pick(rng, &controls);
            (route, mutate::json(rng, good))
        };
        let path = format!("/v1/sessions/s{}/{route}", count / 12);
        let (status, answer) = try_post(&project.path(".flatrun"), &path, &body).expect("the host answers");
        let is_named = answer["error"].is_string() || answer["outcome"].is_string();
        assert!(status < 300 || (status < 500 && is_named), "{status} {answer}");
        status < 300
    });
    verify(&project);
}

#[test]
fn any_frames_get_frames_back_and_the_agent_goes_on() {
    let project = confined();
    project.tell("s", json!([])).exits(0);
    let start = [
        r#"{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":1,"clientInfo":{"name":"e"}}}"#,
        r#"{"jsonrpc":"2.0","id":2,"method":"session/load","params":{"sessionId":"s","cwd":"/"}}"#,
    ];
    let more = [
        r#"{"jsonrpc":"2.0","id":"a","method":"session/new","params":{"cwd":"/"}}"#,
        r#"{"jsonrpc":"2.0","id":4,"method":"session/list","params":{"cwd":"/","cursor":"s"}}"#,
        r#"{"jsonrpc":"2.0","id":5,"method":"session/prompt","params":{"sessionId":"s","_meta":{"delivery":"steer"},"prompt":[{"type":"text","text":"hi"},{"type":"image","data":"AA==","mimeType":"image/png"},{"type":"resource","resource":{"uri":"u","text":"`"}}]}}"#,
        r#"{"jsonrpc":"2.0","method":"session/cancel","params":{"sessionId":"s"}}"#,
        r#"{"jsonrpc":"2.0","method":"$/cancel_request","params":{"requestId":5}}"#,
        r#"{"jsonrpc":"2.0","id":"7","result":{"outcome":{"outcome":"selected","optionId":"allow"}}}"#,
    ];
    let good = [&start[..], &more].concat();
    // A process takes long to start, so each seed is many frames.
    let cases = mutate::seeds("FLATRUN_FUZZ", 0..600);
    for seed in cases.step_by(200) {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let mut frames: Vec<Vec<u8>> = start.map(Vec::from).into();
        frames.extend((0..200).map(|_| {
            let good = pick(rng, &good);
            mutate::json(rng, good)
        }));
        frames.push(br#"{"jsonrpc":"2.0","id":"last","method":"none"}"#.into());
        mutate::naming("FLATRUN_FUZZ", seed, || {
            let answers = project.start_with_input(&["acp"], frames.join(&b'\n')).wait().exits(0).lines();
            assert!(answers.iter().all(|frame| frame["jsonrpc"] == "2.0"));
            assert!(answers.iter().any(|frame| frame["id"] == "last" && frame["error"]["code"] == -32601));
        });
    }
    verify(&project);
}

#[test]
fn an_export_with_a_wrong_line_and_a_right_checksum_is_refused_or_imports_soundly() {
    let from = confined();
    scripts().into_iter().for_each(|script| drop(from.tell("s", script)));
    let export = from.run(&["export", "s"]).exits(0).stdout;
    let mut good: Vec<&str> = export.lines().collect();
    good.pop();

    let to = confined();
    let (_host, client) = (to.serve(&[]), Client::local(&to));
    fuzz(40, |rng| {
        let (mut lines, at) = (good.clone(), rng.usize(..good.len()));
        let wrong = String::from_utf8_lossy(&mutate::json(rng, good[at])).into_owned();
        match rng.u8(..8) {
            0 => drop(lines.remove(at)),
            1 => lines.swap(at, rng.usize(..good.len())),
            _ => lines[at] = &wrong,
        }
        let body = lines.join("\n") + "\n";
        let end = json!({ "kind": "end", "sha256": sha256(&body) });
        let answer = try_post(&to.path(".flatrun"), "/v1/import", format!("{body}{end}\n").as_bytes());
        let (status, answer) = answer.expect("the host answers");
        assert!(status == 200 || (400..500).contains(&status), "{status} {answer}");
        assert_eq!(client.get("/v1/verify").1["damage"], json!([]));
        for request in ["GET /v1/sessions/s", "DELETE /v1/sessions/s"] {
            let (status, answer) = client.call(request, &[], "");
            assert!(matches!(status, 200 | 404), "{request}: {status} {answer}");
        }
        status == 200
    });
}
