//! Responses streams, from OpenAI and from the servers that imitate it loosely.

use super::*;

fn event(name: &str, mut fields: Value) -> Value {
    fields["type"] = format!("response.{name}").into();
    fields
}

fn message(id: &str, text: &str) -> Value {
    json!({"type": "message", "id": id, "role": "assistant", "content": [{"type": "output_text", "text": text}]})
}

fn call(id: &str, arguments: &str) -> Value {
    json!({"type": "function_call", "call_id": id, "name": "read", "arguments": arguments})
}

#[tokio::test]
async fn an_answer_is_the_same_whichever_of_its_three_forms_the_server_leaves_out() {
    let whole = [message("m", "Hello"), call("a", r#"{"a":1}"#), call("b", r#"{"b":2}"#)];
    let empty = [message("m", ""), call("a", ""), call("b", "")];
    let deltas = [
        (0, "output_text.delta", "Hel"),
        (1, "function_call_arguments.delta", "{\"a\""),
        (2, "function_call_arguments.delta", "{\"b\""),
        (0, "output_text.delta", "lo"),
        (1, "function_call_arguments.delta", ":1}"),
        (2, "function_call_arguments.delta", ":2}"),
    ];
    // llama.cpp gives no indexes, and Copilot's ids change from one event to the next.
    let places: [fn(usize) -> Value; 2] = [
        |at| json!({"item_id": (["m", "a", "b"][at])}),
        |at| json!({"output_index": at, "item_id": "other"}),
    ];
    for (forms, place) in (1..8).flat_map(|forms| places.map(|place| (forms, place))) {
        let at = |name: &str, index: usize, field: &str, value: Value| {
            let mut event = event(name, place(index));
            event[field] = value;
            event
        };
        let mut stream = Vec::new();
        if forms & 1 != 0 {
            stream.extend((0..3).map(|index| at("output_item.added", index, "item", empty[index].clone())));
            stream.extend(deltas.map(|(index, name, text)| at(name, index, "delta", text.into())));
        }
        if forms & 2 != 0 {
            stream.extend(
                [0, 1, 2, 2].map(|index| at("output_item.done", index, "item", whole[index].clone())),
            );
        }
        let output = if forms & 4 != 0 { &whole[..] } else { &[] };
        stream.push(event("completed", json!({"response": {"output": output}})));

        let work = Work::hello();
        let seal = ok(work.given(Format::Responses, events(stream.clone()).unfinished()).await);
        let calls = json!([
            {"id": "a", "name": "read", "arguments": {"a": 1}},
            {"id": "b", "name": "read", "arguments": {"b": 2}},
        ]);
        assert_eq!((&seal["text"], &seal["calls"]), (&json!("Hello"), &calls), "{}", json!(stream));
        assert_eq!(work.shown.lock().concat(), "Hello");
    }
}

#[tokio::test]
async fn reasoning_is_shown_once_and_kept_only_if_it_can_go_back() {
    let summary =
        |part, text| event("reasoning_summary_text.delta", json!({"summary_index": part, "delta": text}));
    let parts = |kind, texts: &[&str]| {
        texts.iter().map(|text| json!({"type": kind, "text": text})).collect::<Value>()
    };
    let only_an_id =
        json!({"type": "reasoning", "id": "rs_1", "summary": parts("summary_text", &["One", "Two"])});
    let readable = json!({"type": "reasoning", "id": "rs_2", "content": parts("reasoning_text", &["Three"])});
    let stream = [
        summary(0, "On"),
        summary(0, "e"),
        summary(1, "Two"),
        event("output_item.done", json!({"item": only_an_id})),
        event(
            "done",
            json!({"response": {"status": "completed", "output": [only_an_id, readable, message("m", "Hi")]}}),
        ),
    ];
    let work = Work::hello();
    let seal = ok(work.given(Format::Responses, events(stream).unfinished()).await);
    assert_eq!([work.thought.lock().concat(), work.shown.lock().concat()], ["One\n\nTwo\n\nThree", "Hi"]);
    let opaque = seal["opaque"].to_string();
    assert!(!opaque.contains("rs_1"), "{opaque}");
    assert!(opaque.contains("Three") && opaque.contains("\"summary\":[]"), "{opaque}");
}

#[tokio::test]
async fn each_ending_has_its_finish_reason() {
    let provider = Provider::start(|request| match request.text().as_str() {
        "limit" => Answer::text("So f").usage(9, 40, 0),
        reason => Answer::text("So f").finish(reason),
    });
    let models = models(ModelConfig { max_tokens: Some(40), ..config(Format::Responses, &provider) });
    for (reason, finish) in [
        ("max_output_tokens", "length"),
        ("limit", "length"),
        ("content_filter", "refusal"),
        ("max_messages", "max_messages"),
    ] {
        assert_eq!(ok(Work::new([user(reason)]).on(&models).await)["finish"], finish, "{reason}");
    }
}

#[tokio::test]
async fn an_answer_that_failed_is_never_a_success() {
    let started = || Answer::text("So far").and_call("read", "{}");
    let bare = started().and_raw(format!("data: {}\n\n", event("failed", json!({"response": {}}))));
    for (answer, words) in [
        (started().failed("server_error", "It broke"), "It broke"),
        (started().failed("server_error", "It broke").whole(), "It broke"),
        (started().and_error("rate_limit_exceeded", "Slow down"), "Slow down"),
        (bare.unfinished(), "failed"),
    ] {
        assert_transient(given(Format::Responses, answer).await, words);
    }
    let too_long = Answer::default().failed("context_length_exceeded", "Your input is large");
    assert_failed(given(Format::Responses, too_long).await, "context-overflow", "large");
}
