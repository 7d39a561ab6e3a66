//! What only Anthropic's format has.

use super::*;

async fn body(name: &str, work: &Work) -> Value {
    let provider = always(Answer::text("Fine."));
    let name = Some(name.to_owned());
    ok(work.on(&models(ModelConfig { name, ..config(Format::Anthropic, &provider) })).await);
    provider.requests().remove(0).body
}

fn start(index: u64, block: Value) -> Value {
    json!({"type": "content_block_start", "index": index, "content_block": block})
}

#[tokio::test]
async fn the_text_of_thinking_is_asked_for_only_where_the_model_thinks_anyway() {
    let shown = json!({"type": "adaptive", "display": "summarized"});
    for name in ["claude-opus-5", "claude-sonnet-5-6", "anthropic/claude-fable-5.2", "claude-haiku-6-0"] {
        assert_eq!(body(name, &Work::hello()).await["thinking"], shown, "{name}");
    }
    for name in ["claude-opus-4-8", "claude-haiku-4-5-20251001", "claude-3-7-sonnet", "glm-5", "test-model"] {
        assert_eq!(body(name, &Work::hello()).await.get("thinking"), None, "{name}");
    }
    let adaptive = Work::with_options(json!({"thinking": {"type": "adaptive"}}));
    assert_eq!(body("claude-opus-4-8", &adaptive).await["thinking"], shown);
    assert_eq!(body("glm-5", &adaptive).await["thinking"], json!({"type": "adaptive"}));
    for chosen in
        [json!({"type": "adaptive", "display": "omitted"}), json!({"type": "disabled"}), json!(null)]
    {
        let work = Work::with_options(json!({"thinking": chosen}));
        assert_eq!(body("claude-opus-5", &work).await["thinking"], chosen);
    }
}

#[tokio::test]
async fn an_answer_is_the_same_streamed_or_whole_and_its_thinking_is_shown_apart() {
    let answer = Answer::default().and_reasoning("Hmm.").and_text("Looking.");
    let answer = answer.and_call_with_id("a", "read", r#"{"n":1}"#).usage(120, 7, 100).cache_write(15);
    let mut seals = Vec::new();
    for answer in [answer.clone(), answer.whole()] {
        let mut work = Work::hello();
        let seal = ok(work.given(Format::Anthropic, answer).await);
        assert_eq!([work.thought.lock().concat(), work.shown.lock().concat()], ["Hmm.", "Looking."]);
        work.append(&seal);
        assert_eq!(work.request(Format::Anthropic).await.messages[1].reasoning, ["Hmm."]);
        seals.push([&seal["text"], &seal["calls"], &seal["finish"], &seal["usage"]].map(Value::clone));
    }
    assert_eq!(seals[0], seals[1]);
    assert_eq!(seals[0][1], json!([{"id": "a", "name": "read", "arguments": {"n": 1}}]));
}

#[tokio::test]
async fn each_stop_reason_has_its_finish() {
    for (reason, finish) in [
        ("end_turn", "stop"),
        ("stop_sequence", "stop"),
        ("max_tokens", "length"),
        ("server_timeout", "length"),
        ("pause_turn", "pause_turn"),
        ("schema_enforcement_failed", "schema_enforcement_failed"),
    ] {
        let seal = ok(given(Format::Anthropic, Answer::text("Well").finish(reason)).await);
        assert_eq!([&seal["text"], &seal["finish"]], ["Well", finish]);
    }
}

#[tokio::test]
async fn a_refusal_gives_its_explanation_or_else_its_category() {
    for (details, said) in [
        (json!({"type": "refusal", "category": "cyber", "explanation": "Not that."}), json!("Not that.")),
        (json!({"type": "refusal", "category": "bio", "explanation": null}), json!("The category is bio.")),
        (json!(null), json!(null)),
    ] {
        let end =
            json!({"type": "message_delta", "delta": {"stop_reason": "refusal", "stop_details": details}});
        let seal = ok(given(Format::Anthropic, events([end]).unfinished()).await);
        assert_eq!([&seal["finish"], &seal["refusal"]], [&json!("refusal"), &said]);
    }
}

#[tokio::test]
async fn blocks_of_other_kinds_are_no_calls_and_no_text() {
    let input = json!({"type": "input_json_delta", "partial_json": r#"{"query":"x"}"#});
    let answer = events([
        start(7, json!({"type": "server_tool_use", "id": "srvtoolu_1", "name": "read", "input": {}})),
        json!({"type": "content_block_delta", "index": 7, "delta": input}),
        start(8, json!({"type": "novel", "text": "Not for people."})),
    ]);
    let seal = ok(given(Format::Anthropic, answer.and_text("Found.")).await);
    assert_eq!([&seal["text"], &seal["calls"]], [&json!("Found."), &json!([])]);
}

#[tokio::test]
async fn the_calls_of_a_model_that_the_server_fell_back_from_are_dropped() {
    let answer = events([
        start(6, json!({"type": "text", "text": "First "})),
        start(7, json!({"type": "tool_use", "id": "refused", "name": "write", "input": {}})),
        start(8, json!({"type": "fallback", "from": {"model": "a"}, "to": {"model": "b"}})),
    ]);
    let answer = answer.and_text("this.").and_call_with_id("kept", "read", "{}");
    let seal = ok(given(Format::Anthropic, answer).await);
    assert_eq!(seal["text"], "First this.");
    assert_eq!(seal["calls"], json!([{"id": "kept", "name": "read", "arguments": {}}]));
}

#[tokio::test]
async fn with_no_system_prompt_the_last_tool_has_the_second_cache_mark() {
    let marks = |body: Value| [0, 1].map(|at| body["tools"][at].get("cache_control").is_some());
    assert_eq!(marks(body("test-model", &Work::hello()).await), [false, true]);
    let with_system = Work::with(json!({"system": "Be brief."}));
    assert_eq!(marks(body("test-model", &with_system).await), [false, false]);
}

#[tokio::test]
async fn the_default_limit_leaves_room_for_an_answer_after_the_thinking_budget() {
    assert_eq!(body("test-model", &Work::hello()).await["max_tokens"], 25_000);
    let budgeted = Work::with_options(json!({"thinking": {"type": "enabled", "budget_tokens": 30_000}}));
    assert_eq!(body("test-model", &budgeted).await["max_tokens"], 55_000);

    for (most, thinking) in
        [(16_000, json!({"type": "enabled", "budget_tokens": 6875})), (2000, json!({"type": "disabled"}))]
    {
        let provider = Provider::builder().max_output(most).start(|_| Answer::text("Fine."));
        ok(budgeted.on(&models(config(Format::Anthropic, &provider))).await);
        assert_eq!(provider.requests().pop().unwrap().body["thinking"], thinking);
    }
}
