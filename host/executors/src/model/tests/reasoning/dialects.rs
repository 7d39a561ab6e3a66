//! What the servers that imitate chat completions insist on.

use super::*;

fn named(name: &str, provider: &Provider) -> Models {
    models(ModelConfig { name: Some(name.to_owned()), ..config(Format::OpenAi, provider) })
}

/// Another model's round, and then the user again.
fn begun_elsewhere() -> Work {
    let calls = called(&["toolu_a", "toolu_b"]);
    Work::new([user("Go"), calls, result("toolu_a", "1"), result("toolu_b", "2"), user("On")])
}

async fn messages(work: &Work, name: &str, provider: &Provider) -> Value {
    ok(work.on(&named(name, provider)).await);
    provider.requests().pop().unwrap().body["messages"].take()
}

#[tokio::test]
async fn empty_reasoning_goes_back_and_none_is_made_up_where_a_server_insists() {
    let provider = Provider::start(|_| Answer::default().and_reasoning("").and_call("read", "{}"));
    let mut work = begun_elsewhere();
    work.round(&named("local", &provider)).await;
    work.cells.extend([called(&["later"]), result("later", "3")]);
    for (name, expected) in [
        ("local", json!([null, "", " "])),
        ("deepseek-v4-pro", json!([" ", " ", " "])),
        ("other", json!([null, null, null])),
    ] {
        let messages = messages(&work, name, &provider).await;
        assert_eq!(json!([1, 5, 7].map(|at| &messages[at]["reasoning_content"])), expected, "{name}");
    }
}

#[tokio::test]
async fn mistral_gets_its_thinking_its_ids_and_its_order_of_roles() {
    let answer = Answer::default().and_reasoning("Let me see.").and_text("Looking.").and_call("read", "{}");
    for answer in [answer.clone(), answer.whole()] {
        let provider = Provider::builder().mistral().start(move |_| answer.clone());
        let mut work = begun_elsewhere();
        work.round(&named("magistral-medium-latest", &provider)).await;
        assert_eq!([work.thought.lock().concat(), work.shown.lock().concat()], ["Let me see.", "Looking."]);
        let shot = json!([{"media_type": "image/png", "digest": "shot"}]);
        work.cells.last_mut().unwrap()["tool-result"]["content"]["attachments"] = shot;

        let content = json!([
            {"type": "thinking", "thinking": [{"type": "text", "text": "Let me see."}]},
            {"type": "text", "text": "Looking."},
        ]);
        assert_eq!(messages(&work, "magistral-medium-latest", &provider).await[6]["content"], content);
        let requests = provider.requests();
        assert!(requests[1].extends(&requests[0]) && requests[1].last().images.len() == 1);
        assert_eq!(messages(&work, "mistral-large-latest", &provider).await[6]["content"], "Looking.");
    }
}

#[tokio::test]
async fn a_signature_ends_a_thinking_part() {
    let part = |text: &str, signature: Option<&str>| json!({"type": "thinking", "thinking": [{"type": "text", "text": text}], "signature": signature});
    let parts = [part("On", None), part("e", None), part("", Some("s1")), part("Two", Some("s2"))];
    let seal = ok(given(Format::OpenAi, deltas(parts.map(|part| json!({"content": [part]})))).await);
    assert_eq!(seal["opaque"]["data"]["thinking"], json!([part("One", Some("s1")), part("Two", Some("s2"))]));
}

#[tokio::test]
async fn gemini_gets_its_own_signatures_and_a_stand_in_for_other_calls() {
    let signed = |signature| json!({"google": {"thought_signature": signature}});
    let call =
        json!({"id": "c", "function": {"name": "read", "arguments": "{}"}, "extra_content": signed("c2ln")});
    let provider = Provider::start(move |_| deltas([json!({"tool_calls": [call]})]));
    let mut work = begun_elsewhere();
    work.round(&named("gemini-3-pro", &provider)).await;
    let stand_in = signed("skip_thought_signature_validator");
    for (name, expected) in [
        ("gemini-3-pro", json!([stand_in, null, signed("c2ln")])),
        ("gemini-3-flash", json!([stand_in, null, stand_in])),
        ("other", json!([null, null, null])),
    ] {
        let messages = messages(&work, name, &provider).await;
        let extras =
            [(1, 0), (1, 1), (5, 0)].map(|(at, call)| &messages[at]["tool_calls"][call]["extra_content"]);
        assert_eq!(json!(extras), expected, "{name}");
    }
}

#[tokio::test]
async fn reasoning_that_was_stored_with_no_model_goes_back() {
    let opaque = json!({"source": "openai 127.0.0.1", "data": {"message": {"reasoning_content": "Hmm"}}});
    let work = Work::new([user("Go"), json!({"assistant": {"text": "Hi.", "opaque": opaque}}), user("On")]);
    assert_eq!(sent_back(Format::OpenAi, &work).await["reasoning_content"], "Hmm");
}

#[tokio::test]
async fn reasoning_is_shown_once_whatever_its_fields() {
    let details = |kind: &str, field: &str, text: &str| json!([{"type": kind, field: text}]);
    let answer = deltas([
        json!({"reasoning_content": "a", "reasoning": "a"}),
        json!({"reasoning": "b", "reasoning_details": details("reasoning.text", "text", "b")}),
        json!({"reasoning_details": details("reasoning.summary", "summary", "c")}),
        json!({"reasoning_details": details("reasoning.encrypted", "data", "AAAA")}),
    ]);
    let work = Work::hello();
    ok(work.given(Format::OpenAi, answer).await);
    assert_eq!(*work.thought.lock(), ["a", "b", "c"]);
}

#[tokio::test]
async fn a_rule_that_a_refusal_states_is_met_for_the_rest_of_the_session() {
    fn lacks(body: &Value, path: &str) -> bool {
        body["messages"][1].pointer(path).is_none()
    }
    type Breaks = fn(&Value) -> bool;
    let rules: [(&str, Breaks); 7] = [
        ("The `reasoning_content` in the thinking mode must be passed back", |body| {
            lacks(body, "/reasoning_content")
        }),
        ("thinking is enabled but reasoning_content is missing", |body| {
            body.to_string().contains(r#""reasoning_content":"""#)
        }),
        ("property 'reasoning_content' is unsupported", |body| {
            body.to_string().contains("reasoning_content")
        }),
        ("Function call is missing a thought_signature", |body| lacks(body, "/tool_calls/0/extra_content")),
        ("Tool call id was toolu_a but must be a-z, A-Z, 0-9, with a length of 9.", |body| {
            body.to_string().contains("toolu_a")
        }),
        ("Unexpected role 'user' after role 'tool'", |body| body["messages"][4]["role"] == "user"),
        ("Unrecognized request argument supplied: stream_options", |body| {
            body.get("stream_options").is_some()
        }),
    ];
    for (words, breaks) in rules {
        let provider = Provider::start(move |request| match breaks(&request.body) {
            true => Answer::status(400, json!({"error": {"message": words}})),
            false => Answer::default().and_reasoning("").and_text("Fine."),
        });
        let mut work = begun_elsewhere();
        for _ in 0..4 {
            work.round(&named("alias", &provider)).await;
        }
        assert_eq!(provider.count(), 5, "{words}");
    }

    let provider =
        Provider::start(|_| Answer::status(400, json!({"error": {"message": "bad stream_options"}})));
    assert_failed(Work::hello().on(&named("alias", &provider)).await, "invalid-input", "stream_options");
    assert_eq!(provider.count(), 2);
}
