//! Half of a surrogate pair becomes U+FFFD wherever it comes from, and NUL is kept.

use std::io::Write;

use super::*;
use crate::history::tamper;

/// As JSON spells it.
const BROKEN: &str = r#""a\ud83d \ude00\ud83d\ude00\u0000z""#;
const MENDED: &str = "a\u{fffd} \u{fffd}😀\0z";

fn echo() -> Provider {
    model(|request| Answer::text(&request.last().text))
}

#[test]
fn in_a_message_from_the_command_line() {
    let provider = echo();
    let project = agent(&provider, "anthropic", "");
    project.write("broken.jsonl", BROKEN);
    for source in [["--data", BROKEN], ["--file", "broken.jsonl"]] {
        assert_eq!(project.run(&[&["send", "s"], &source[..]].concat()).reply(), MENDED);
    }
    project.write("latin-1.jsonl", b"\"caf\xe9\"");
    assert_says(&project.run(&["send", "s", "--file", "latin-1.jsonl"]).exits(2).stdout, &["not UTF-8"]);

    project.start_with_input(&["--json", "chat", "s"], b"caf\xe9\0\n").wait().exits(0).lines();
    assert_eq!(provider.last_request().last().text, "caf\u{fffd}\0");
    assert_sound(&provider);
}

#[test]
fn in_a_request_to_the_api() {
    let provider = echo();
    let project = agent(&provider, "openai", "");
    let (_host, client) = (project.serve(&[]), Client::local(&project));
    let path = "/v1/sessions/s/messages";
    let (status, answer) =
        client.post(path, &format!(r#"{{"wait": true, "id": "one\ud83d", "body": {BROKEN}}}"#));
    assert_eq!((status, &answer["reply"]), (200, &json!(MENDED)), "{answer}");
    assert_eq!(client.records("s", "message-admitted")[0]["id"], "one\u{fffd}");

    let (status, answer) = client.try_post(path, b"{\"body\": \"caf\xe9\"}", PATIENCE).unwrap();
    assert!(status == 400 && answer.to_string().contains("UTF-8"), "{answer}");
}

#[test]
fn in_a_prompt_from_an_editor() {
    let provider = echo();
    let project = agent(&provider, "responses", "");
    say(&project, "Hi.");
    let (input, mut editor) = std::io::pipe().unwrap();
    let acp = Running::start(project.command(&["acp"]), input);
    let mut call = |id: u8, method: &str, params: Value| {
        let frame = json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params });
        writeln!(editor, "{}", frame.to_string().replace("\"$BROKEN\"", BROKEN)).unwrap();
        let is_answer = |line: &str| serde_json::from_str::<Value>(line).is_ok_and(|it| it["id"] == id);
        wait_until(method, || acp.stdout().lines().any(is_answer));
    };
    call(1, "initialize", json!({ "protocolVersion": 1 }));
    call(2, "session/load", json!({ "sessionId": "s", "cwd": project.path(""), "mcpServers": [] }));
    call(3, "session/prompt", json!({ "sessionId": "s", "prompt": [{ "type": "text", "text": "$BROKEN" }] }));
    assert_eq!(provider.last_request().last().text, MENDED);
}

#[test]
fn in_a_models_arguments_and_a_commands_output() {
    for format in FORMATS {
        let provider = model(|request| match request.number {
            0 => Answer::call("shell", r#"{"command": "echo 'a\ud83d'"}"#)
                .and_call("shell", shell(r"printf 'b\355\240\275\377\0c'")),
            _ => Answer::text("Fine."),
        });
        let project = agent(&provider, format, "");
        assert_eq!([say(&project, "Go."), say(&project, "Again.")], ["Fine."; 2]);
        let last = provider.last_request();
        let stdout = |result: &str| serde_json::from_str::<Value>(result).unwrap()["stdout"].take();
        let printed = Vec::from_iter(results(&last).into_iter().map(stdout));
        for text in ["a\u{fffd}\n", "b\u{fffd}\u{fffd}\u{fffd}\u{fffd}\0c"] {
            assert!(printed.contains(&json!(text)), "{printed:?}");
        }
        assert_sound(&provider);
    }
}

#[test]
fn in_a_models_stream() {
    let event = |text: &[u8]| [br#"data: {"choices": [{"delta": {"content": "#, text, b"}}]}\n\n"].concat();
    let provider =
        model(move |_| Answer::default().and_raw(event(BROKEN.as_bytes())).and_raw(event(b"\"\xff\"")));
    let project = agent(&provider, "openai", "");
    for _ in 0..2 {
        assert_eq!(say(&project, "Hi."), format!("{MENDED}\u{fffd}"));
    }
    assert_sound(&provider);
}

#[test]
fn in_a_programs_value() {
    let steps = json!([{ "reply-raw": format!("{{{BROKEN}: {BROKEN}}}") }]);
    assert_eq!(Project::puppet("").tell("s", steps).reply(), json!({ MENDED: MENDED }));
}

#[cfg(feature = "plugins")]
#[test]
fn in_a_plugins_output() {
    let project = Project::puppet("[plugin.print]\ncomponent = 'print.wasm'");
    let output = [b"[", BROKEN.as_bytes(), b", \"\xff\"]"].concat();
    let data = String::from_iter(output.iter().map(|byte| format!("\\{byte:02x}")));
    let module = format!(
        r#"(module
            (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
            (memory (export "memory") 1)
            (data (i32.const 0) "\10\00\00\00\{:02x}\00\00\00") (data (i32.const 16) "{data}")
            (func (export "_start") (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8)))))"#,
        output.len()
    );
    project.write("print.wasm", wat::parse_str(module).unwrap());
    let answer =
        project.tell("s", json!([spawn("print", json!({}), json!(["reply-event"]))])).exits(0).line();
    assert_eq!(seal(&answer)["ok"], json!([MENDED, "\u{fffd}"]));
}

/// 0.1 stored such text as it came, so this puts it back into the rows and into an export.
#[test]
fn in_what_the_first_version_stored_and_exported() {
    let provider = model(|request| match request.number {
        0 => Answer::call("shell", r#"{"command": "echo 'a\ud83d'"}"#),
        _ => Answer::text("Fine."),
    });
    let (stored, imported) = (agent(&provider, "openai", ""), agent(&provider, "openai", ""));
    stored.run(&["send", "s", "--data", BROKEN]).exits(0);
    let (cells, export) = (transcript(&stored, &[]), stored.run(&["export", "s"]).exits(0).stdout);
    let broken = |text: &str| text.replace(r"\ufffd", r"\ud83d");

    for keyspace in ["journal", "tables"] {
        let changed = tamper(&stored, keyspace, |rows| {
            let rows_now = Vec::from_iter(rows.iter().map(|row| row.into_inner().unwrap()));
            let texts = rows_now.iter().filter_map(|(key, value)| Some((key, str::from_utf8(value).ok()?)));
            let mended = texts.filter(|(_, text)| text.contains(r"\ufffd"));
            mended.map(|(key, text)| rows.insert(key.clone(), broken(text)).unwrap()).count()
        });
        assert_ne!(changed, 0, "{keyspace}");
    }
    let lines = broken(&export[..=export.trim_end().rfind('\n').unwrap()]);
    let end = json!({ "kind": "end", "sha256": sha256(&lines) });
    imported.import(format!("{lines}{end}\n")).exits(0);

    for project in [stored, imported] {
        assert_eq!(transcript(&project, &[]), cells);
        assert_eq!(project.records("s", "message-admitted")[0]["body"], MENDED);
        assert_eq!(project.run(&["replay"]).exits(0).line()["changed"], 0);
        assert_eq!(say(&project, "Again."), "Fine.");
        assert_eq!(project.run(&["verify"]).exits(0).line()["damage"], json!([]));
    }
    assert_sound(&provider);
}
