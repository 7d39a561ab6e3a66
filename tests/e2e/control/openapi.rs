//! The OpenAPI document, held against what the host really takes and answers.

use std::collections::BTreeSet;

use super::*;
use crate::foreign::{adoption, handling, replying};

#[track_caller]
fn assert_fits(document: &Value, described: &Value, value: &Value, request: &str) {
    let schema = &described["content"]["application/json"]["schema"];
    assert!(schema.is_object(), "{request}: no JSON is described");
    let schema = json!({ "allOf": [schema], "components": document["components"] });
    if let Err(error) = jsonschema::validator_for(&schema).unwrap().validate(value) {
        panic!("{request}: {error}");
    }
}

#[test]
fn every_operation_takes_and_answers_what_the_document_says() {
    let (project, _host) = Project::puppet(
        "replaceable = true\nindex = ['n']\n[worker.w]\n[schedule.new-year]\ncron = '@yearly'\nsession = 'yearly'",
    )
    .served();
    let api = Client::local(&project);
    let document = api.get("/v1/openapi.json").1;
    let ask = work(json!({ "executor": "ask", "input": { "question": "Well?" } }));
    let send = |step: Value| json!({ "body": { "do": [step] }, "wait": true }).to_string();
    let (reply, ask, command) = (send(json!({ "reply": null })), send(ask), send(shell("true")));
    let abort = send(json!({ "abort": "no" }));
    let pay = json!({ "body": { "do": [work(json!({ "executor": "w_pay", "input": {} }))] } }).to_string();
    // `S` stands for the session's path.
    let calls = [
        ("POST S/messages", &*reply, 200),
        ("GET S/answer?turn=1", "", 200),
        ("POST S/fork", r#"{"session": "copy"}"#, 201),
        ("POST S/messages", &abort, 200),
        ("GET /v1/sessions", "", 200),
        ("POST S/retry-all", r#"{"since": "1h"}"#, 200),
        ("POST /v1/retry-all", r#"{"since": 0}"#, 200),
        ("POST S/dismiss", "", 200),
        ("POST S/retry", r#"{"turn": 1}"#, 409),
        ("POST S/messages", &ask, 200),
        ("POST S/messages", r#"{"body": {"do": []}, "id": "later", "delivery": "queue"}"#, 202),
        ("GET S", "", 200),
        ("POST S/withdraw", r#"{"id": "later"}"#, 200),
        ("POST S/settle", r#"{"restart": "maybe", "payload": null}"#, 400),
        ("POST S/stop", r#"{"reason": "enough"}"#, 200),
        ("POST S/messages", &command, 200),
        ("POST S/approve", r#"{"always": true}"#, 200),
        ("GET S/grants", "", 200),
        ("POST S/revoke", "", 200),
        ("POST S/deny", "", 409),
        ("POST S/resume", "", 409),
        ("POST S/compact", r#"{"id": "c"}"#, 200),
        ("GET S/fold?command=c", "", 200),
        ("GET S/undo", "", 404),
        ("POST S/undo", "", 404),
        ("GET S/children?work=1", "", 200),
        ("GET S/kv", "", 200),
        ("GET S/transcript?full=true", "", 200),
        ("GET S/log", "", 200),
        ("GET S/events", "", 200),
        ("GET S/export", "", 200),
        ("GET S/verify", "", 200),
        ("POST S/replay", "", 200),
        #[cfg(feature = "mcp")]
        ("PUT S/mcp", r#"{"servers": [{"name": "notes", "command": ["cat"]}]}"#, 200),
        #[cfg(feature = "mcp")]
        ("GET S/mcp", "", 200),
        ("GET /v1/log", "", 200),
        ("GET /v1/events", "", 200),
        ("GET /v1/export", "", 200),
        ("GET /v1/verify", "", 200),
        ("POST /v1/replay", "", 200),
        ("POST /v1/import", "", 400),
        ("POST /v1/adopt", "", 200),
        ("POST /v1/adoptions", &adoption("own", &replying("own")).to_string(), 200),
        ("POST /v1/adoptions", &adoption("s", &handling("throw 0")).to_string(), 422),
        ("GET /v1/adoptions", "", 200),
        ("GET /v1/adoptions/code?program=p&sessions=own", "", 200),
        ("GET S/programs", "", 200),
        ("GET S/programs/{name}", "", 404),
        ("POST S/end-program", r#"{"name": "unknown"}"#, 409),
        ("POST /v1/prune", r#"{"older_than": "1d"}"#, 200),
        ("GET S/stream", "", 200),
        ("GET /v1/turns", "", 200),
        ("POST /v1/ag-ui", r#"{"threadId": "s", "runId": "1", "messages": []}"#, 400),
        ("POST /v1/tokens", r#"{"identity": "ada", "sessions": ["s"], "can": ["read", "work:w"]}"#, 201),
        ("GET /v1/tokens", "", 200),
        ("DELETE /v1/tokens/{token}", "", 404),
        (
            "PUT /v1/workers/{worker}",
            r#"{"tasks": [{"name": "pay", "parameters": {"type": "object"}}]}"#,
            200,
        ),
        ("POST S/messages", &pay, 202),
        ("POST /v1/workers/{worker}/poll", r#"{"tasks": ["pay"], "wait_ms": 60000}"#, 200),
        ("GET /v1/workers", "", 200),
        ("POST /v1/workers/{worker}/start", r#"{"session": "s", "lease": "1", "tasks": ["pay"]}"#, 200),
        ("POST /v1/workers/{worker}/heartbeat", r#"{"leases": [{"session": "s", "lease": "1"}]}"#, 200),
        ("POST /v1/workers/{worker}/result", r#"{"session": "s", "lease": "1", "output": null}"#, 200),
        ("POST /v1/workers/{worker}/result", r#"{"session": "s", "lease": "1", "output": null}"#, 409),
        ("GET /v1/schedules", "", 200),
        ("POST /hooks/{name}", "{}", 404),
        ("GET /v1/sessions?sort=n", "", 200),
        ("POST /v1/stop-all", r#"{"filter": {"contains": "copy"}, "dry_run": true}"#, 200),
        ("POST /v1/delete-all", r#"{"filter": {"contains": "copy"}}"#, 200),
        ("DELETE S", "", 200),
        ("GET /healthz", "", 200),
        ("GET /metrics", "", 200),
        ("GET /v1/openapi.json", "", 200),
    ];
    let mut called = BTreeSet::new();
    for (request, body, expected) in calls {
        let (method, target) = request.split_once(' ').unwrap();
        let path = target.split('?').next().unwrap().replace('S', "/v1/sessions/{id}");
        let operation = &document["paths"][&path][method.to_lowercase()];
        called.insert(operation["operationId"].as_str().expect(request));
        if !body.is_empty() {
            assert_fits(&document, &operation["requestBody"], &serde_json::from_str(body).unwrap(), request);
        }

        let line = format!("{method} {}", target.replace('S', "/v1/sessions/s"));
        let line = line.replace("{worker}", "w").replace("{token}", "unknown").replace("{name}", "unknown");
        let (status, answer) = api.open(&line, &[&format!("Content-Length: {}", body.len())], body);
        assert_eq!(status, expected, "{request}");
        let keys = [status.to_string(), format!("{}XX", status / 100), "default".to_owned()];
        let response = keys.iter().find_map(|key| operation["responses"].get(key)).unwrap();
        // The other answers are plain text, or streams that may have no end.
        if response["content"].get("application/json").is_some() {
            assert_fits(&document, response, &serde_json::from_reader(answer).unwrap(), request);
        }
    }
    let methods = document["paths"].as_object().unwrap().values().flat_map(|path| path.as_object().unwrap());
    let described = methods.filter_map(|(_, operation)| operation["operationId"].as_str());
    assert_eq!(called, described.collect());
}
