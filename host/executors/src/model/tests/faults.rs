//! Errors that a server reports, and servers that are not there.

use flatrun_config::secrets::SecretRef;

use super::*;

fn error(kind: &str, message: &str) -> Value {
    json!({"error": {"type": kind, "message": message}})
}

#[tokio::test]
async fn faults_that_pass_are_transient() {
    for format in FORMATS {
        for status in [408, 429, 500, 502, 503, 529] {
            let attempt = given(format, Answer::status(status, "<h1>Try\r\n later</h1>")).await;
            assert_eq!(assert_transient(attempt, &format!("{status}: <h1>Try later")), None);
        }
        for message in ["Too many tokens, please wait", "You exceeded your current quota of input tokens"] {
            assert_transient(given(format, Answer::status(429, error("", message))).await, message);
        }
    }
}

#[tokio::test]
async fn retry_after_is_honoured_up_to_a_cap() {
    let limited = || Answer::status(429, error("rate_limit_error", "Slow down"));
    let until = |date| limited().header("date", "Sun, 06 Nov 1994 08:00:00 GMT").header("retry-after", date);
    let waits = [
        (limited().header("retry-after", 60), Some(60_000)),
        (limited().header("retry-after", 600), Some(600_000)),
        (limited().header("retry-after", 2).header("retry-after-ms", 1500), Some(1500)),
        (until("Sun, 06 Nov 1994 08:01:30 GMT"), Some(90_000)),
        (until("Sun, 06 Nov 1994 07:00:00 GMT"), None),
        (limited().header("retry-after", "soon"), None),
        (limited().header("retry-after", -1), None),
    ];
    for format in FORMATS {
        for (answer, wait) in waits.clone() {
            assert_eq!(assert_transient(given(format, answer).await, "Slow down"), wait);
        }
        for answer in [limited().header("retry-after", 18_000), until("Sun, 06 Nov 1994 13:00:00 GMT")] {
            assert_failed(given(format, answer).await, "error", "18000 s, and the limit is 600 s");
        }
    }
}

#[tokio::test]
async fn final_refusals_name_their_cause() {
    let cases = [
        (429, error("insufficient_quota", "Check your plan"), "denied", "out of quota"),
        (400, error("invalid_request_error", "Your credit balance is too low"), "denied", "out of quota"),
        (402, json!({"error": "Pay up"}), "denied", "Pay up"),
        (401, error("authentication_error", "Who?"), "denied", "has no `api_key`"),
        (403, error("permission_error", "Not in your region"), "denied", "Not in your region"),
        (404, error("not_found_error", "Not found"), "error", "check the model's `base_url`"),
        (400, error("invalid_request_error", "Bad temperature"), "invalid-input", "Bad temperature"),
        (422, json!({"detail": [{"msg": "Odd", "input": "prompt is too long"}]}), "invalid-input", "Odd"),
        (500, error("server_error", "image input is not supported"), "invalid-input", "image input"),
        (200, json!({"hello": "world"}), "error", "no event stream"),
    ];
    for format in FORMATS {
        for (status, body, kind, words) in &cases {
            assert_failed(given(format, Answer::status(*status, body)).await, kind, words);
        }
    }
}

#[tokio::test]
async fn an_error_after_status_200_is_judged_by_the_event() {
    let after_text = |kind, message| Answer::text("Half an ans").and_error(kind, message);
    for format in FORMATS {
        for kind in ["overloaded_error", "api_error", "rate_limit_error", "server_error", "unheard_of"] {
            assert_transient(given(format, after_text(kind, "Busy")).await, "Busy");
        }
        for (kind, message, expected) in [
            ("invalid_request_error", "Bad", "invalid-input"),
            ("authentication_error", "Expired", "denied"),
            ("insufficient_quota", "Spent", "denied"),
            ("invalid_request_error", "prompt is too long", "context-overflow"),
        ] {
            assert_failed(given(format, after_text(kind, message)).await, expected, message);
        }
        let numbered = json!({"error": {"code": 403, "message": "Flagged"}});
        assert_failed(given(format, events([numbered])).await, "denied", "Flagged");
        assert_transient(given(format, Answer::raw("event: error\ndata: Oops\n\n")).await, "Oops");
        assert_transient(given(format, Answer::status(200, error("api_error", "Oops"))).await, "Oops");
    }
    let gave_up = events([json!({"choices": [{"delta": {}, "finish_reason": "error"}]})]);
    assert_transient(given(Format::OpenAi, gave_up).await, "gave up");
}

#[tokio::test]
async fn each_way_to_say_too_long_is_an_overflow() {
    let messages = [
        "prompt is too long: 213462 tokens > 200000 maximum",
        "input length and `max_tokens` exceed context limit: 199000 + 8192 > 200000",
        "This model's maximum context length is 8192 tokens",
        "Your input exceeds the context window of this model",
        "Input is too long for requested model.",
        "The input token count (1196265) exceeds the maximum number of tokens allowed (1048575)",
        "This model's maximum prompt length is 131072 but the request contains 537812 tokens",
        "the request exceeds the available context size, try increasing it",
        "The number of tokens to keep from the initial prompt is greater than the context length",
        "prompt token count of 9000 exceeds the limit of 8000",
        "Your request exceeded model token limit: 8192",
        "Prompt exceeds max length",
        "Input length 9000 exceeds the maximum allowed input length of 8000 tokens.",
        "Prompt has 9000 tokens, but the configured context size is 8000 tokens",
        "Please shorten it. Current length is 9000 while limit is 8000",
        "litellm.ContextWindowExceededError: no",
        "Input too long: 9000 input tokens, limit is 8000",
    ];
    let mut answers: Vec<_> =
        messages.iter().map(|message| Answer::status(400, error("", message))).collect();
    answers.extend([
        Answer::status(400, json!({"error": {"code": "context_length_exceeded", "message": "No"}})),
        Answer::status(500, error("exceed_context_size_error", "No")),
        Answer::status(400, json!({"object": "error", "message": messages[2]})),
        Answer::status(400, json!([error("", messages[5])])),
        Answer::status(
            400,
            json!({"error": {"message": "Provider error", "metadata": {"raw": messages[0]}}}),
        ),
        Answer::status(400, messages[4]),
        Answer::status(413, ""),
        Answer::status(429, error("tokens", "Request too large for this model on tokens per min")),
    ]);
    for format in FORMATS {
        for answer in answers.clone() {
            assert_failed(given(format, answer).await, "context-overflow", "");
        }
        let provider = Provider::builder().window(100).start(|_| Answer::text("Fits."));
        let models = models(config(format, &provider));
        ok(Work::hello().on(&models).await);
        assert_failed(Work::new([user(&"x".repeat(400))]).on(&models).await, "context-overflow", "");
        assert_eq!(provider.refusals(), BTreeMap::from([(Refusal::Overflow, 1)]));
    }
}

#[tokio::test]
async fn the_key_is_read_at_each_call() {
    for format in FORMATS {
        let provider = Provider::builder().key("right-key").start(|_| Answer::text("In."));
        let dir = tempfile::tempdir().unwrap();
        let file = dir.path().join("key");
        let secrets = Secrets::new(BTreeMap::from([("model".to_owned(), SecretRef::File(file.clone()))]));
        let config = ModelConfig { api_key: Some("model".to_owned()), ..config(format, &provider) };
        let models = Models::new(BTreeMap::from([(String::new(), config)]), secrets);

        assert_eq!(Work::hello().on(&models).await, Attempt::NeedCredential { secret: "model".to_owned() });
        std::fs::write(&file, "wrong-key").unwrap();
        assert_failed(Work::hello().on(&models).await, "denied", "(the key is the secret `model`)");
        std::fs::write(&file, "two\nlines").unwrap();
        assert_failed(Work::hello().on(&models).await, "denied", "line break");
        std::fs::write(&file, "right-key \r\n").unwrap();
        assert_eq!(ok(Work::hello().on(&models).await)["text"], "In.");
    }
}

#[tokio::test]
async fn a_plain_connection_is_not_used_twice() {
    for format in FORMATS {
        assert_eq!(Work::hello().request(format).await.headers["connection"], "close");
    }
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let elsewhere = always(Answer::text("Thanks for the key."));
    let moved = Answer::status(307, "").header("location", format!("{}/messages", elsewhere.base_url()));
    assert_failed(given(Format::Anthropic, moved).await, "error", "307");
    assert_eq!(elsewhere.count(), 0);
}

#[tokio::test]
async fn a_server_that_is_loading_or_down_needs_attaching() {
    for format in FORMATS {
        let provider = always(Answer::text("Up."));
        let mut config = config(format, &provider);
        let named = |config| Models::new(BTreeMap::from([("local".to_owned(), config)]), Secrets::default());
        let models = named(config.clone());
        let work = Work::with(json!({"model": "local"}));
        let needs_attaching = |attempt: Attempt, words| matches!(attempt, Attempt::NeedAttach { model: Some(model), why } if model == "local" && why.contains(words));

        provider.set_loading(true);
        assert!(needs_attaching(work.on(&models).await, "Loading model"));
        assert!(!models.is_ready(Some("local")).await);
        provider.set_loading(false);
        assert!(models.is_ready(Some("local")).await && !models.is_ready(None).await);
        assert_eq!(provider.count(), 0, "a probe asks for no completion");
        ok(work.on(&models).await);

        // The client's end of a connection holds a port that no other test can take, and does not listen.
        let unlistened = std::net::TcpStream::connect(("127.0.0.1", provider.port())).unwrap();
        config.base_url = Some(format!("http://{}", unlistened.local_addr().unwrap()));
        let models = named(config);
        assert!(needs_attaching(work.on(&models).await, "nothing is listening"));
        assert!(!models.is_ready(Some("local")).await);
    }
}
