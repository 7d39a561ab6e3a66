//! The `script` provider.

use tempfile::NamedTempFile;

use super::*;

fn script(contents: impl AsRef<[u8]>) -> (Models, NamedTempFile) {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, contents).unwrap();
    let config = ModelConfig {
        provider: config::Provider::Script,
        context_window: 1000,
        file: Some(file.path().to_owned()),
        ..ModelConfig::default()
    };
    (models(config), file)
}

const LINES: [&str; 4] = [
    r#"{"text": "First"}"#,
    r#"{"when": "echo", "text": "You said {{last}}", "delay_ms": 1}"#,
    r#"{"summary": true, "text": "In short"}"#,
    r#"{"text": "Second"}"#,
];

#[tokio::test]
async fn the_context_alone_picks_the_line_however_the_file_is_saved() {
    for contents in [LINES.join("\n"), format!("\u{feff}{}\r\n", LINES.join("\r\n \r\n"))] {
        let (models, _file) = script(contents);
        for (calls_before, text) in [(1, "Second"), (1, "Second"), (0, "First"), (4, "First")] {
            assert_eq!(ok(Work { calls_before, ..Work::hello() }.on(&models).await)["text"], text);
        }
        let work = Work::new([user("an echo"), json!({"notice": "Ignored"})]);
        assert_eq!(ok(work.on(&models).await)["text"], "You said an echo");
        assert_eq!(*work.shown.lock(), ["You ", "said ", "an ", "echo"]);
        assert_eq!(ok(Work { own_cells: true, ..work }.on(&models).await)["text"], "In short");
    }
}

#[tokio::test]
async fn calls_and_usage_are_sealed_as_a_real_model_s_are() {
    let calls = json!([{"name": "read", "arguments": {"a": 1}}, {"name": "write"}, {"name": "fly"}]);
    let (models, _file) = script(json!({"calls": calls, "usage": {"input_tokens": 9}}).to_string());
    let Value::Object(seal) = ok(Work::hello().on(&models).await) else { panic!("a seal is an object") };
    let calls = &seal["calls"];
    assert_eq!([&calls[0]["arguments"], &calls[1]["arguments"]], [&json!({"a": 1}), &json!({})]);
    assert_ne!(calls[0]["id"], calls[1]["id"]);
    assert!(calls[1].get("invalid").is_none() && calls[2]["invalid"].is_string());
    assert_eq!((&seal["finish"], &seal["usage"]["input_tokens"]), (&json!("tool-calls"), &json!(9)));
}

#[tokio::test]
async fn a_line_may_be_cut_off_or_refused() {
    for (line, finish, refusal) in [
        (json!({"text": "Half", "finish": "length"}), "length", Value::Null),
        (json!({"refusal": "Not that."}), "refusal", json!("Not that.")),
        (json!({"finish": "refusal"}), "refusal", Value::Null),
        (json!({"reasoning": "Hm.", "finish": "stop"}), "stop", Value::Null),
    ] {
        let (models, _file) = script(line.to_string());
        let seal = ok(Work::hello().on(&models).await);
        assert_eq!((&seal["finish"], &seal["refusal"]), (&json!(finish), &refusal));
        assert_eq!(seal["text"], line["text"].as_str().unwrap_or_default());
    }
}

#[tokio::test]
async fn with_no_summary_line_a_summary_is_the_start_of_the_text() {
    let (models, _file) = script(LINES[0]);
    let work = Work { own_cells: true, ..Work::new([user(&"é\n".repeat(1000))]) };
    assert_eq!(ok(work.on(&models).await)["text"], format!("Summary: {}…", "é ".repeat(100)));
}

#[tokio::test]
async fn the_window_is_enforced() {
    let (models, _file) = script(LINES[0]);
    let work = |bytes| Work { tools: vec![], ..Work::new([user(&"x".repeat(bytes))]) };
    assert_eq!(ok(work(3984).on(&models).await)["usage"]["input_tokens"], 1000);
    assert_failed(work(3985).on(&models).await, "context-overflow", "1001 tokens");
}

#[tokio::test]
async fn a_script_that_cannot_be_played_says_why() {
    let cases: [(&[u8], &str); 9] = [
        (br#"{"finish": "lenght"}"#, "unknown variant `lenght`"),
        (br#"{"finish": "length", "refusal": ""}"#, "another `finish`"),
        (b"{}\n\n{\"text\": \"open", "line 3: EOF while parsing a string at column 14"),
        (b"{\"txt\": \"\"}", "line 1: unknown field `txt`"),
        (b"{}\n[]", "line 2: each line must be one JSON object"),
        (b"\xff\xfe{\0}\0", "not UTF-8"),
        (b"", "no line without one"),
        (LINES[1].as_bytes(), "no `when` matches"),
        (&vec![b'\n'; 9 << 20], "8 MiB"),
    ];
    for (contents, why) in cases {
        let (models, _file) = script(contents);
        assert_failed(Work::hello().on(&models).await, "invalid-input", why);
    }
    let (models, file) = script("{}");
    assert!(models.is_ready(None).await);
    let path = file.path().display().to_string();
    drop(file);
    assert!(!models.is_ready(None).await);
    assert_failed(Work::hello().on(&models).await, "invalid-input", &path);
}
