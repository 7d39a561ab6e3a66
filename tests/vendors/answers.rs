//! Each vendor's own client reads the provider's answers to the same result as ours.

use std::path::Path;
use std::process::Command;

use super::*;

const APIS: [(&str, Format); 4] = [
    ("chat", Format::OpenAi),
    ("responses", Format::Responses),
    ("anthropic", Format::Anthropic),
    ("mistral", Format::OpenAi),
];

/// Each answer is given to the question that is its name.
fn answers(api: &str) -> BTreeMap<String, Answer> {
    let thought = || Answer::default().and_thinking("Let me \"see\" ✓", "c2ln+/==");
    let call =
        |answer: Answer| answer.and_call_with_id("call00001", "read", json!({"path": "é\n", "n": [1.5]}));
    let mut answers = vec![
        ("text", Answer::chunks(["Hel", "lo ✓\n"])),
        ("calls", call(thought().and_text("Looking.")).and_call_with_id("call00002", "write", "{}")),
        ("only a call", call(Answer::default())),
        ("cut off", thought().and_text("And th").cut_off()),
        ("window full", Answer::text("And th").window_full()),
    ];
    if api != "mistral" {
        answers.extend([
            ("refusal", Answer::default().refusal(Some("Not that."))),
            ("late refusal", call(Answer::text("First")).refusal(None)),
            ("failed", Answer::text("Hel").failed("server_error", "It broke.")),
            ("error", Answer::text("Hel").and_error("server_error", "It broke.").unfinished()),
        ]);
    }
    let mut named = BTreeMap::new();
    for (name, answer) in answers {
        // More output than input, or our client would ask for a fold when the window is full.
        let answer = answer.usage(100, 200, 30).cache_write(if api == "mistral" { 0 } else { 20 });
        if api != "mistral" && !["failed", "error"].contains(&name) {
            named.insert(format!("whole {name}"), answer.clone().whole());
        }
        named.insert(name.to_owned(), answer);
    }
    named
}

fn read_with_their_clients(cases: &[Value]) -> Vec<Value> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let output = Command::new(root.join(".toolchain/vendors/bin/python"))
        .arg("-B")
        .arg(root.join("tests/vendors/read_answers.py"))
        .arg(json!(cases).to_string())
        // No proxy, key or address of the user's may reach the clients.
        .env_clear()
        .output()
        .expect("`make vendor-sdks` installs the vendors' SDKs");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[track_caller]
fn assert_agrees(case: &Value, ours: Attempt, thought: &str, mut theirs: Value) {
    if theirs["error"] != "" {
        assert_eq!(theirs["error"], "It broke.", "{case}");
        assert_transient(ours, "It broke.");
        return;
    }
    let seal = ok(ours);
    let signatures = theirs["signatures"].take();
    for signature in signatures.as_array().unwrap() {
        assert!(seal["opaque"].to_string().contains(&signature.to_string()), "{case}: {signature} in {seal}");
    }
    let calls = seal["calls"].as_array().unwrap().iter();
    let calls =
        calls.map(|call| json!({"id": call["id"], "name": call["name"], "arguments": call["arguments"]}));
    let usage = ["input_tokens", "output_tokens", "cached_tokens", "cache_write_tokens"];
    let ours = json!({
        "text": seal["text"], "reasoning": thought, "signatures": null, "calls": calls.collect::<Vec<_>>(),
        "finish": seal["finish"], "refusal": seal["refusal"].as_str().unwrap_or_default(),
        "usage": usage.map(|name| seal["usage"][name].as_u64().unwrap_or(0)), "error": "",
    });
    assert_eq!(ours, theirs, "{case}");
}

#[tokio::test]
async fn the_vendors_clients_read_each_answer_as_ours_does() {
    let (mut providers, mut cases, mut ours) = (Vec::new(), Vec::new(), Vec::new());
    for (api, format) in APIS {
        let builder = if api == "mistral" { Provider::builder().mistral() } else { Provider::builder() };
        let provider = builder.start(move |request| answers(api)[&request.last().text].clone());
        let name = if api == "mistral" { "magistral-medium-latest" } else { "test-model" };
        let models = models(ModelConfig { name: Some(name.to_owned()), ..config(format, &provider) });
        let options =
            if format == Format::Responses { json!({"reasoning": {"summary": "auto"}}) } else { json!({}) };
        for question in answers(api).into_keys() {
            let work = Work { input: json!({"options": options}), ..Work::new([user(&question)]) };
            let attempt = work.on(&models).await;
            ours.push((attempt, work.thought.lock().concat()));
            let whole = question.starts_with("whole");
            cases.push(json!({"api": api, "url": provider.base_url(), "question": question, "whole": whole}));
        }
        providers.push(provider);
    }
    let theirs = read_with_their_clients(&cases);
    assert_eq!(theirs.len(), cases.len());
    for ((case, (attempt, thought)), theirs) in cases.iter().zip(ours).zip(theirs) {
        if case["question"] == "calls" {
            let read = [&theirs["text"], &theirs["reasoning"], &theirs["calls"][1]["name"]];
            assert_eq!(read, ["Looking.", "Let me \"see\" ✓", "write"], "{case}");
        }
        assert_agrees(case, attempt, &thought, theirs);
    }
}
