//! `options` under the Responses format.

use super::*;

#[tokio::test]
async fn options_that_were_written_for_chat_are_translated() {
    let format = json!({"name": "reply", "schema": {"type": "object"}, "strict": false});
    let options = json!({
        "reasoning_effort": "low",
        "reasoning": {"summary": "detailed"},
        "verbosity": "high",
        "response_format": {"type": "json_schema", "json_schema": format},
        "max_completion_tokens": 500,
        "tool_choice": {"type": "function", "function": {"name": "read"}},
        "stream_options": {"include_usage": true},
    });
    let body = Work::with_options(options).request(Format::Responses).await.body;
    let format =
        json!({"type": "json_schema", "name": "reply", "schema": {"type": "object"}, "strict": false});
    assert_eq!(body["reasoning"], json!({"effort": "low", "summary": "detailed"}));
    assert_eq!(body["text"], json!({"format": format, "verbosity": "high"}));
    assert_eq!(body["tool_choice"], json!({"type": "function", "name": "read"}));
    assert_eq!(body["max_output_tokens"], 500);
    for name in
        ["reasoning_effort", "verbosity", "response_format", "max_completion_tokens", "stream_options"]
    {
        assert!(body.get(name).is_none(), "{name}");
    }

    let allowed = json!({"mode": "auto", "tools": [{"type": "function", "function": {"name": "read"}}]});
    let options = json!({"tool_choice": {"type": "allowed_tools", "allowed_tools": allowed}});
    assert_eq!(
        Work::with_options(options).request(Format::Responses).await.body["tool_choice"],
        json!({"type": "allowed_tools", "mode": "auto", "tools": [{"type": "function", "name": "read"}]})
    );
}

#[tokio::test]
async fn the_limit_is_the_option_s_or_else_the_config_s_and_never_too_low() {
    let provider = always(Answer::text("Fine."));
    let models = models(ModelConfig { max_tokens: Some(99), ..config(Format::Responses, &provider) });
    for (options, limit) in [
        (json!({}), json!(99)),
        (json!({"max_tokens": 5}), json!(16)),
        (json!({"max_tokens": null, "max_output_tokens": 200}), json!(200)),
        (json!({"max_output_tokens": null}), json!(null)),
    ] {
        ok(Work::with_options(options).on(&models).await);
        assert_eq!(provider.requests().pop().unwrap().body["max_output_tokens"], limit);
    }
}

#[tokio::test]
async fn options_cannot_replace_the_input_or_add_state() {
    let provider = always(Answer::text("Fine."));
    let models = named("one", &provider);
    for (name, value) in [
        ("input", json!("Other")),
        ("instructions", json!("Other")),
        ("store", json!(true)),
        ("background", json!(true)),
        ("previous_response_id", json!("resp_1")),
        ("conversation", json!("conv_1")),
    ] {
        let attempt = Work::with_options(json!({name: value})).on(&models).await;
        assert_failed(attempt, "invalid-input", &format!("cannot set `{name}`"));
    }
    assert_eq!((provider.count(), provider.refusals().len()), (0, 0));

    ok(Work::with_options(json!({"store": null, "input": null})).on(&models).await);
    let request = provider.requests().remove(0);
    assert_eq!((&request.body["store"], request.text().as_str()), (&json!(false), "Hello"));
}
