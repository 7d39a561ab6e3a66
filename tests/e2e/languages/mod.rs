//! One suite for the SDKs of every language, on the programs in `tests/conformance`. Run `make conformance` first.

mod fast_paths_python;
mod faults;
mod go;
mod http;
mod interpreters;
mod intl;
mod jco;
mod json_js;
mod mappers;
mod modules_js;
mod packages_js;
mod packages_python;
mod queues;
mod randomness;
mod runs;
mod seats;
mod step_mistakes;
mod steps;
mod swaps;
mod times;
mod values;
mod work_js;

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::*;

const LANGUAGES: [&str; 5] = ["rust", "python", "js", "c", "go"];
const TEXT: &str = "żółć 世界 🦀";

/// Makes a test for each language of each function named.
macro_rules! in_every_language {
    ($($check:ident),+ $(,)?) => {$(
        mod $check {
            #[test]
            fn rust() { super::$check("rust") }
            #[test]
            fn python() { super::$check("python") }
            #[test]
            fn js() { super::$check("js") }
            #[test]
            fn c() { super::$check("c") }
            #[test]
            fn go() { super::$check("go") }
        }
    )+};
}
use in_every_language;

/// The path of a language's program, once it is in the compile cache that the tests share.
fn component(language: &str) -> String {
    let built = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("../conformance/{language}.wasm"));
    let path = built.canonicalize().expect("run `make conformance` first").to_str().unwrap().to_owned();
    once_per_run(&format!("compile-{language}"), || {
        let checked = Project::empty().command(&["check", &path]).output().unwrap();
        assert!(checked.status.success(), "{checked:?}");
    });
    path
}

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().to_owned()
}

/// The name of the entry file, in a language that needs no build.
fn entry(language: &str) -> &'static str {
    if language == "python" { "main.py" } else { "main.ts" }
}

/// The path of that file in a folder of the repository.
fn source(folder: &str, language: &str) -> String {
    repository().join(folder).join(entry(language)).to_str().unwrap().to_owned()
}

/// The table of one mapper, `p`. `more` follows it.
fn mapper(language: &str, more: &str) -> String {
    format!("[[mapper]]\nname = 'p'\ncomponent = '{}'\n{more}\n", component(language))
}

/// A project with a running host, so that the component is loaded once.
struct Served {
    host: Running,
    client: Client,
    project: Project,
}

impl Served {
    fn new(config: &str) -> Self {
        Self::of(Project::new(config))
    }

    fn of(project: Project) -> Self {
        Self { host: project.serve(&[]).0, client: Client::local(&project), project }
    }

    #[track_caller]
    fn send(&self, session: &str, topic: &str, body: &Value) -> Ran {
        self.project.run(&["send", session, "--topic", topic, "--data", &body.to_string()])
    }

    /// With an attachment of the bytes 0 to 4.
    #[track_caller]
    fn send_file(&self, session: &str, topic: &str, body: &Value) -> Value {
        self.project.write("file.png", [0, 1, 2, 3, 4]);
        let args = ["send", session, "--topic", topic, "--data", &body.to_string(), "--attach", "file.png"];
        self.project.run(&args).reply()
    }

    #[track_caller]
    fn reply(&self, session: &str, topic: &str, body: &Value) -> Value {
        self.send(session, topic, body).reply()
    }

    /// The reason of the `abort` or `fault` that a message on this topic ends in, in a session of that name.
    #[track_caller]
    fn reason(&self, ending: &str, topic: &str, body: &Value) -> String {
        let reason = self.send(topic, topic, body).exits(1).line()["reason"].take();
        let run = self.client.records(topic, "run").pop().unwrap();
        assert_eq!(run["outcome"], json!({ ending: reason }));
        reason.as_str().unwrap().to_owned()
    }

    #[track_caller]
    fn fault(&self, topic: &str, body: &Value) -> String {
        self.reason("fault", topic, body)
    }

    /// What each of the session's runs replied, if it did nothing else.
    fn replies(&self, session: &str) -> Vec<Value> {
        let runs = self.project.records(session, "run");
        runs.iter().filter_map(|run| run["outcome"]["done"][0].get("reply").cloned()).collect()
    }
}

/// Has what a careless SDK would lose.
fn awkward() -> Value {
    json!({ "z": [u64::MAX, i64::MIN, 0.1, null], TEXT: "\"\\\n\u{0}\u{2028}},:", "a": { "n": false } })
}

/// What the programs capture in the continuation `Resume`.
fn captured() -> Value {
    json!({ "note": TEXT, "count": u64::MAX })
}

/// The attachment of `send_file`.
fn file() -> Value {
    let digest = "08bb5e5d6eaac1049ede0893d30ed022b1a4d9b5b48db414871f51c9cb35283d";
    json!({ "media_type": "image/png", "digest": digest })
}

/// What a program asks for on the topic `effects`, given `awkward` and `file`.
fn every_effect() -> Value {
    let body = awkward();
    let model = json!({
        "system": "s", "tools": [{ "name": "t", "description": "d", "parameters": {} }],
        "cells": [{ "user": { "text": TEXT } }], "model": "m", "options": { "o": 1 }, "allow": [],
        "output_schema": { "type": "null" },
    });
    let http =
        json!({ "method": "PUT", "url": "http://flatrun.invalid/", "headers": { "a": "b" }, "body": [1] });
    let work = json!([
        { "executor": "echo", "input": body, "timeout_ms": (1_u64 << 53) + 1, "retries": 2 },
        { "executor": "timer", "input": { "at": 5 } },
        { "executor": "inbox", "input": { "topic": "never" } },
        { "executor": "session", "input": { "body": 1, "topic": "t" } },
        { "executor": "session", "input": { "body": 2, "program": { "source": "export {};", "allow": ["http"] } } },
        { "executor": "ask", "input": { "question": "Why?", "schema": true } },
        { "executor": "shell", "input": { "command": "true", "cwd": "sub" } },
        { "executor": "http", "input": http },
        { "executor": "model", "input": model },
    ]);
    let calls = json!([{ "id": "c1", "name": "look", "arguments": body }]);
    let after = json!({ "label": "Bare", "captured": null });
    json!([
        { "kv-set": { "key": TEXT, "value": body } },
        { "kv-delete": "gone" },
        { "post": { "session": "other", "topic": "echo", "body": body } },
        { "emit": { "name": "ping", "payload": body } },
        { "append": { "user": { "text": TEXT, "attachments": [file()] } } },
        { "append": { "assistant": { "text": "calling", "calls": calls, "opaque": { "signed": true } } } },
        { "append": { "tool-result": { "call_id": "c1", "content": { "text": TEXT }, "failed": true } } },
        { "append": { "notice": TEXT } },
        { "need-context": { "keep_turns": 2, "focus": TEXT } },
        { "spawn": { "work": work, "join": "each", "after": after, "limit": 2, "background": true } },
        { "cancel": "Bare" },
        { "reply": body },
    ])
}
