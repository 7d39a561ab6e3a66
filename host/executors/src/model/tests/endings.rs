//! Answers that end badly, and the room that an answer has, in every format.

use super::*;

/// Why each call of the answer is not run, or `""`.
async fn invalid(format: Format, answer: Answer) -> Vec<String> {
    let seal = ok(given(format, answer).await);
    let calls = seal["calls"].as_array().unwrap();
    calls.iter().map(|call| call["invalid"].as_str().unwrap_or_default().to_owned()).collect()
}

fn limited(format: Format, provider: &Provider, max_tokens: u64) -> Models {
    models(ModelConfig { context_window: 8000, max_tokens: Some(max_tokens), ..config(format, provider) })
}

#[tokio::test]
async fn no_call_of_an_answer_that_ends_badly_is_run() {
    let calls = || Answer::call("write", r#"{"a":1}"#).and_call("read", r#"{"b":2}"#);
    for format in FORMATS {
        for (answer, why) in [
            (calls().refusal(None), "refusal"),
            (calls().refusal(Some("No.")), "refusal"),
            (calls().refusal(None).whole(), "refusal"),
            (calls().finish("schema_enforcement_failed"), "schema_enforcement_failed"),
            (calls().finish("novel"), "novel"),
        ] {
            let marks = invalid(format, answer).await;
            assert!(marks.len() == 2 && marks.iter().all(|mark| mark.contains(why)), "{format:?}: {marks:?}");
        }
        let marks = invalid(format, calls().cut_off()).await;
        assert!(marks[0].is_empty() && marks[1].contains("cut off"), "{format:?}: {marks:?}");
        assert_eq!(invalid(format, calls()).await, ["", ""]);
    }
}

#[tokio::test]
async fn an_answer_that_fills_the_window_is_an_overflow_unless_it_took_most_of_it() {
    let text = || Answer::text("It was a dark and");
    for format in FORMATS {
        for answer in [
            text().window_full().usage(99_000, 1000, 0),
            text().cut_off().usage(90_000, 9996, 80_000),
            Answer::default().window_full().usage(100_000, 0, 0),
        ] {
            assert_failed(given(format, answer).await, "context-overflow", "window was full");
        }
        for answer in [text().window_full().usage(500, 99_500, 0), text().cut_off().usage(70_000, 8000, 0)] {
            let seal = ok(given(format, answer).await);
            assert_eq!([&seal["text"], &seal["finish"]], ["It was a dark and", "length"]);
        }
        assert_eq!(ok(given(format, text().usage(99_000, 1000, 0)).await)["finish"], "stop");
    }
    // The server's word holds, whatever window the config gives.
    let smaller = text().window_full().usage(7000, 1000, 0);
    assert_failed(given(Format::Anthropic, smaller).await, "context-overflow", "7000 tokens");
}

#[tokio::test]
async fn a_prompt_that_fits_is_not_refused_for_the_limit_on_its_answer() {
    for format in [Format::OpenAi, Format::Anthropic] {
        // The server counts twice the tokens that the host expects.
        let server = || Provider::builder().window(8000).window_includes_output().bytes_per_token(2);
        let prompt = |tokens: usize| Work::new([user(&"ab".repeat(tokens))]);
        for (tokens, limit) in [(100, 6000), (3000, 3000), (6600, 750)] {
            let provider = server().start(|_| Answer::text("Fine."));
            ok(prompt(tokens).on(&limited(format, &provider, 6000)).await);
            assert_eq!(provider.requests().pop().unwrap().max_tokens, Some(limit), "{format:?}");
        }
        let provider = server().start(|_| Answer::text("It was a").cut_off().usage(6600, 750, 0));
        for (tokens, words) in [(7500, "400"), (6600, "window was full")] {
            let attempt = prompt(tokens).on(&limited(format, &provider, 6000)).await;
            assert_failed(attempt, "context-overflow", words);
        }
    }
}

#[tokio::test]
async fn a_limit_over_the_model_s_is_lowered_unless_the_options_set_it() {
    for format in FORMATS {
        let provider = Provider::builder().max_output(2000).start(|_| Answer::text("Fine."));
        let models = limited(format, &provider, 6000);
        ok(Work::hello().on(&models).await);
        assert_eq!(provider.requests().pop().unwrap().max_tokens, Some(1500));

        let exact = Work::with(json!({"options": {"max_tokens": 6000}}));
        assert_failed(exact.on(&models).await, "invalid-input", "6000");
        assert_eq!(provider.refusals(), BTreeMap::from([(Refusal::MaxTokens, 3)]));
    }
}
