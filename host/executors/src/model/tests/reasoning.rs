//! Opaque data goes back exactly, and only to where it came from.

mod dialects;

use super::*;

/// The work that follows `answer`. It holds only JSON, as the store does across a restart.
async fn after(format: Format, answer: Answer) -> Work {
    let mut work = Work::hello();
    work.append(&ok(work.given(format, answer).await));
    work
}

async fn sent_back(format: Format, work: &Work) -> Value {
    work.request(format).await.body["messages"][1].take()
}

#[tokio::test]
async fn thinking_blocks_go_back_in_their_places() {
    let redacted = json!({"type": "redacted_thinking", "data": "c2VjcmV0"});
    let answer = events([json!({"type": "content_block_start", "index": 9, "content_block": redacted})])
        .and_thinking("First \"é\"\n", "sig-1")
        .and_text("Looking.")
        .and_call_with_id("a", "read", "{}")
        .and_thinking("", "sig-2")
        .and_text("And more.")
        .and_call_with_id("b", "write", r#"{"n":1}"#);
    let mut work = after(Format::Anthropic, answer).await;
    let expected = json!([
        redacted,
        {"type": "thinking", "thinking": "First \"é\"\n", "signature": "sig-1"},
        {"type": "text", "text": "Looking."},
        {"type": "tool_use", "id": "a", "name": "read", "input": {}},
        {"type": "thinking", "thinking": "", "signature": "sig-2"},
        {"type": "text", "text": "And more."},
        {"type": "tool_use", "id": "b", "name": "write", "input": {"n": 1}},
    ]);
    assert_eq!(sent_back(Format::Anthropic, &work).await["content"], expected);

    work.cells[1]["assistant"]["text"] = json!("Edited ✓✓ by the program, and longer.");
    let text = work.request(Format::Anthropic).await.messages[1].text.clone();
    assert_eq!(text, "Edited ✓✓ by the program, and longer.");
}

#[tokio::test]
async fn thinking_that_was_cut_off_is_not_sent_back() {
    let work = after(Format::Anthropic, Answer::text("Well.").and_thinking("And th", "").cut_off()).await;
    let sent = sent_back(Format::Anthropic, &work).await;
    assert_eq!(sent["content"], json!([{"type": "text", "text": "Well."}]));
}

#[tokio::test]
async fn reasoning_fields_go_back_whole() {
    let detail = |fields: Value| json!({"reasoning": "a repeat", "reasoning_details": [fields]});
    let encrypted = json!({"type": "reasoning.encrypted", "data": "AAAA", "index": 0});
    let extra = json!({"google": {"thought_signature": "c2ln"}});
    let call =
        |index, id| json!({"index": index, "id": id, "function": {"name": "read", "arguments": {"n": 1}}});
    let answer = deltas([
        json!({"reasoning_content": "Let me "}),
        json!({"reasoning_content": "see."}),
        detail(json!({"type": "reasoning.text", "text": "Let ", "signature": null, "index": 0})),
        detail(json!({"type": "reasoning.text", "text": "me", "index": 0})),
        detail(json!({"type": "reasoning.text", "signature": "sig", "index": 0})),
        detail(json!({"type": "reasoning.text", "text": "Next", "index": 0})),
        detail(encrypted.clone()),
        json!({"tool_calls": [call(0, "a"), call(1, "b"), {"index": 1, "extra_content": extra}]}),
    ]);
    let function = json!({"name": "read", "arguments": "{\"n\":1}"});
    let expected = json!({
        "role": "assistant",
        "content": null,
        "reasoning_content": "Let me see.",
        "reasoning_details": [
            {"type": "reasoning.text", "text": "Let me", "signature": "sig", "index": 0},
            {"type": "reasoning.text", "text": "Next", "index": 0},
            encrypted,
        ],
        "tool_calls": [
            {"type": "function", "id": "a", "function": function},
            {"type": "function", "id": "b", "function": function, "extra_content": extra},
        ],
    });
    assert_eq!(sent_back(Format::OpenAi, &after(Format::OpenAi, answer).await).await, expected);
}

#[tokio::test]
async fn another_provider_or_host_is_sent_none_of_it() {
    for [from, to] in [[Format::OpenAi, Format::Anthropic], [Format::Anthropic, Format::OpenAi]] {
        let mut work = after(from, Answer::default().and_thinking("private", "sig").and_text("Hi.")).await;
        assert!(work.request(from).await.raw.contains("private"));
        assert!(!work.request(to).await.raw.contains("private"));

        let moved = work.cells[1].to_string().replace("127.0.0.1", "example.test");
        work.cells[1] = serde_json::from_str(&moved).unwrap();
        assert!(!work.request(from).await.raw.contains("private"));

        work.cells[1]["assistant"]["opaque"] = json!(["private"]);
        assert!(!work.request(from).await.raw.contains("private"));
    }
}
