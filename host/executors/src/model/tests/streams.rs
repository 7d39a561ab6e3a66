//! Text, usage and finish reasons, from streams that are sound and streams that are not.

use std::time::Duration;

use super::*;

fn usage(input: u64, output: u64, cached: u64) -> Value {
    json!({"input_tokens": input, "output_tokens": output, "cached_tokens": cached, "cache_write_tokens": 0})
}

#[tokio::test]
async fn text_is_shown_as_it_comes_and_reasoning_is_not() {
    for format in FORMATS {
        let answer = Answer::default().and_thinking("Hmm", "sig").and_text("Hel").and_text("lo ✓");
        let work = Work::hello();
        let seal = ok(work.given(format, answer.usage(120, 7, 100)).await);
        assert_eq!(*work.shown.lock(), ["Hel", "lo ✓"]);
        assert_eq!(json!([seal["text"], seal["finish"], seal["calls"]]), json!(["Hello ✓", "stop", []]));
        assert_eq!(seal["usage"], usage(120, 7, 100));
    }
}

#[tokio::test]
async fn usage_is_estimated_when_the_server_gives_none() {
    let work = Work { tools: vec![], input: json!({"system": "12345678"}), ..Work::new([user("1234")]) };
    for format in FORMATS {
        for answer in [Answer::text("123456789").no_usage(), Answer::text("123456789").usage(0, 0, 0)] {
            let seal = ok(work.given(format, answer).await);
            assert_eq!(seal["usage"], usage(7, 3, 0));
        }
    }
}

#[tokio::test]
async fn finish_reasons_have_one_name_in_both_formats() {
    for (openai, anthropic, name) in [
        ("length", "max_tokens", "length"),
        ("content_filter", "refusal", "refusal"),
        ("novel", "novel", "novel"),
    ] {
        for (format, event) in [Format::OpenAi, Format::Anthropic].into_iter().zip([
            json!({"choices": [{"finish_reason": openai}]}),
            json!({"type": "message_delta", "delta": {"stop_reason": anthropic}}),
        ]) {
            assert_eq!(ok(given(format, events([event]).unfinished()).await)["finish"], name);
        }
    }
    let seal = ok(given(Format::OpenAi, deltas([json!({"refusal": "No."})])).await);
    assert_eq!([&seal["text"], &seal["refusal"], &seal["finish"]], ["", "No.", "refusal"]);
}

#[tokio::test]
async fn a_stream_with_no_finish_reason_is_never_a_success() {
    let started = || Answer::text("So far").and_call("read", "{}");
    let cases = [
        (Answer::raw(""), "no finish reason"),
        (started().unfinished(), "no finish reason"),
        (started().and_raw("data: [DONE]\n\n").unfinished(), "no finish reason"),
        (started().and_raw("data: {\"type\":\"message_stop\"}\n\n").unfinished(), "no finish reason"),
        (started().and_raw("data: {\"choi").unfinished(), "broken event"),
        (started().and_raw("data: {\"lost\n\n"), "broken event"),
        (started().hang_up(), "connection"),
    ];
    for format in FORMATS {
        for (answer, words) in cases.clone() {
            assert_transient(given(format, answer).await, words);
        }
    }
}

#[tokio::test]
async fn a_silent_stream_is_given_up() {
    for format in FORMATS {
        let provider = Provider::start(|_| Answer::text("So far").hold());
        let mut models = models(config(format, &provider));
        models.remote.silence = Duration::from_millis(50);
        assert_transient(Work::hello().on(&models).await, "silent");
    }
}

#[tokio::test]
async fn a_stream_may_be_framed_in_any_legal_way() {
    let stream = "\u{feff}: comment\r\n\r\nevent: ping\r\ndata: ping\r\n\r\n\
        data:{\"choices\":[{\"delta\":{\"content\":\"é✓\",\"tool_calls\":null}}],\"error\":null}\r\n\r\n\
        data: {\"choices\":\r\ndata: [{\"finish_reason\":\"stop\"}]}";
    let by_byte = stream.bytes().fold(Answer::raw(""), |answer, byte| answer.and_raw([byte]));
    for answer in [Answer::raw(stream), by_byte, Answer::raw(stream).and_raw("\n\n").hang_up()] {
        assert_eq!(ok(given(Format::OpenAi, answer).await)["text"], "é✓");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_held_stream_goes_on_when_released_and_closes_when_cancelled() {
    for format in FORMATS {
        let provider = Provider::start(|_| Answer::text("One, ").hold().and_text("two."));
        let start = || {
            let models = models(config(format, &provider));
            tokio::spawn(async move { Work::hello().on(&models).await })
        };
        let released = start();
        provider.wait_for_holds(1);
        provider.release();
        assert_eq!(ok(released.await.unwrap())["text"], "One, two.");

        let cancelled = start();
        provider.wait_for_holds(2);
        cancelled.abort();
        provider.wait_for_hang_ups(1);
    }
}

#[tokio::test]
async fn what_is_read_is_bounded() {
    let mib = "x".repeat(1 << 20);
    let cases = [
        (Answer::raw(format!("data: {}", mib.repeat(6))).hold(), "4 MiB in one event"),
        (Answer::chunks([mib.as_str(); 9]), "8 MiB"),
        ((0..1025).fold(Answer::default(), |answer, _| answer.and_call("read", "{}")), "1024 calls"),
    ];
    for format in FORMATS {
        for (answer, limit) in cases.clone() {
            // Responses repeats the whole text in one event.
            let limit = if format == Format::Responses && limit == "8 MiB" { cases[0].1 } else { limit };
            assert_failed(given(format, answer).await, "too-large", limit);
        }
        let Attempt::Failed(failure) = given(format, Answer::status(400, &mib)).await else {
            panic!("a 400 is final");
        };
        assert!(failure.message.len() < 1100);
    }
}

#[tokio::test]
async fn a_whole_answer_is_sealed_as_its_stream_would_be() {
    let said = || Answer::default().and_reasoning("Hmm").and_text("Hi.");
    let twice = said().and_call_with_id("a", "read", "{}").and_call_with_id("b", "read", "{}");
    for format in [Format::OpenAi, Format::Responses] {
        for answer in [twice.clone(), said().cut_off(), Answer::default().refusal(Some("No."))] {
            let answer = answer.usage(120, 7, 100).cache_write(15);
            let (streamed, whole) = (Work::hello(), Work::hello());
            let mut seals = [
                ok(streamed.given(format, answer.clone()).await),
                ok(whole.given(format, answer.whole()).await),
            ];
            // It names the server, and these are two.
            let opaque = seals.each_mut().map(|seal| seal["opaque"].take().is_null());
            assert_eq!((&seals[0], opaque[0]), (&seals[1], opaque[1]));
            let usage = &seals[1]["usage"];
            assert_eq!([&usage["cached_tokens"], &usage["cache_write_tokens"]], [100, 15]);
            assert_eq!(streamed.shown.lock().concat(), whole.shown.lock().concat());
        }
        let seal = ok(given(format, Answer::default().refusal(Some("No."))).await);
        assert_eq!([&seal["text"], &seal["refusal"], &seal["finish"]], ["", "No.", "refusal"]);
    }
}

#[tokio::test]
async fn a_whole_completion_may_come_as_one_event_and_its_calls_need_no_ids() {
    let call = json!({"function": {"name": "read", "arguments": ""}});
    let completion = json!({"choices": [{"message": {"content": "Hi.", "tool_calls": [call, call]}}]});
    for answer in [Answer::status(200, &completion), events([completion]).unfinished()] {
        let seal = ok(given(Format::OpenAi, answer).await);
        assert_eq!([&seal["text"], &seal["finish"]], ["Hi.", "tool-calls"]);
        assert_eq!(seal["calls"].as_array().unwrap().len(), 2);
    }
}

#[tokio::test]
async fn the_finish_reasons_of_other_chat_servers_are_understood() {
    let given = |answer| given(Format::OpenAi, answer);
    for (reason, finish) in
        [("STOP", "stop"), ("end_turn", "stop"), ("MAX_TOKENS", "length"), ("sensitive", "refusal")]
    {
        assert_eq!(ok(given(Answer::text("Hi").finish(reason)).await)["finish"], finish);
    }
    let seal = ok(given(Answer::default().finish("content_filter: RECITATION")).await);
    assert_eq!([&seal["finish"], &seal["refusal"]], ["refusal", "RECITATION"]);
    let attempt = given(Answer::default().finish("model_length").usage(900, 1, 0)).await;
    assert_failed(attempt, "context-overflow", "");
}
