//! Errors whose words say more than their status.

use super::*;

fn coded(code: &str, message: &str) -> Value {
    json!({"error": {"type": "invalid_request_error", "code": code, "message": message}})
}

fn worded(message: &str) -> Value {
    json!({"error": {"type": "server_error", "message": message}})
}

/// As Anthropic gives a code.
fn detailed(kind: &str, code: &str) -> Value {
    json!({"type": "error", "error": {"type": kind, "message": "No", "details": {"error_code": code}}})
}

#[tokio::test]
async fn a_spend_limit_is_denied_at_once_and_a_rate_limit_is_not() {
    let bodies = [
        detailed("rate_limit_error", "enforced_spend_limit_reached"),
        detailed("rate_limit_error", "contract_spend_limit_reached"),
        coded("project_spend_limit_exceeded", "No"),
        coded("organization_usage_limit_exceeded", "No"),
        coded("credit_balance_exhausted", "No"),
        coded("billing_not_active", "No"),
        coded("SPEND_LIMIT_EXCEEDED", "No"),
    ];
    for format in FORMATS {
        for body in &bodies {
            let answer = Answer::status(429, body).header("retry-after", 1);
            assert_failed(given(format, answer).await, "denied", "out of quota");
            assert_failed(given(format, events([body.clone()])).await, "denied", "out of quota");
        }
        let ramp = Answer::status(429, detailed("rate_limit_error", "ramp_limit_exceeded"));
        assert_transient(given(format, ramp).await, "429");
    }
}

#[tokio::test]
async fn refused_content_is_invalid_input_under_any_status() {
    let cases = [
        (500, worded("Failed to load image or audio file")),
        (500, worded("Failed to tokenize prompt")),
        (500, worded("Error: Jinja Exception: System message must be at the beginning.")),
        (500, worded("Failed to parse tool call arguments as JSON: [json.exception.parse_error.101]")),
        (500, worded("Multimodal data provided, but model does not support multimodal requests.")),
        (413, worded("image exceeds 5 MB maximum: 6000000 bytes > 5242880 bytes")),
        (400, detailed("invalid_request_error", "image_dimensions_too_large")),
        (400, worded("This image is too large: it exceeds the token limit for one image")),
        (404, worded("No endpoints found that support image input")),
        (404, worded("Item with id 'rs_1' not found.")),
        (415, worded("No")),
    ];
    for (status, body) in cases {
        assert_failed(given(Format::OpenAi, Answer::status(status, body)).await, "invalid-input", "answered");
    }
    let busy = Answer::status(503, worded("Failed to process the image: try again"));
    assert_transient(given(Format::OpenAi, busy).await, "503");
}

#[tokio::test]
async fn a_fault_of_the_account_is_not_blamed_on_the_content() {
    for (status, body) in [
        (400, detailed("invalid_request_error", "organization_on_hold")),
        (
            400,
            json!([{"error": {"code": 400, "message": "API key not valid. Please pass a valid API key."}}]),
        ),
        (403, worded("Country, region, or territory not supported")),
    ] {
        assert_failed(given(Format::OpenAi, Answer::status(status, body)).await, "denied", "answered");
    }
}

#[tokio::test]
async fn a_block_by_policy_is_a_refusal_with_its_explanation() {
    let explained = json!({"type": "response.failed", "response": {"error": {
        "code": "misalignment_policy_violation", "message": "Blocked", "misalignment": {"detailed_explanation": "Why"},
    }}});
    for (format, answer) in [
        (Format::OpenAi, Answer::status(400, coded("content_filter", "Why"))),
        (Format::Responses, Answer::status(400, coded("cyber_policy", "Why"))),
        (Format::Responses, Answer::default().failed("bio_policy", "Why")),
        (Format::Responses, events([explained])),
    ] {
        let seal = ok(given(format, answer).await);
        assert_eq!([&seal["finish"], &seal["refusal"]], ["refusal", "Why"]);
        assert_eq!([&seal["usage"]["input_tokens"], &seal["usage"]["output_tokens"]], [0, 0]);
    }
}

#[tokio::test]
async fn the_errors_of_responses_are_judged_by_their_code() {
    let forms = |code| {
        let flat = json!({"type": "error", "code": code, "message": "Words", "sequence_number": 1});
        let whole =
            json!({"object": "response", "status": "failed", "error": {"code": code, "message": "Words"}});
        let half = || Answer::text("Half");
        [
            half().failed(code, "Words"),
            half().and_error(code, "Words"),
            events([flat]),
            Answer::status(200, whole),
        ]
    };
    for answer in ["server_error", "rate_limit_exceeded"].into_iter().flat_map(forms) {
        assert_transient(given(Format::Responses, answer).await, "Words");
    }
    for (code, kind) in [
        ("context_length_exceeded", "context-overflow"),
        ("insufficient_quota", "denied"),
        ("data_residency_mismatch", "denied"),
        ("invalid_prompt", "invalid-input"),
        ("invalid_image_format", "invalid-input"),
        ("image_too_large", "invalid-input"),
    ] {
        for answer in forms(code) {
            assert_failed(given(Format::Responses, answer).await, kind, "Words");
        }
    }
    let response = json!({"status": "failed", "error": null, "instructions": "prompt is too long"});
    let unexplained = events([json!({"type": "response.failed", "response": response})]);
    assert_transient(given(Format::Responses, unexplained).await, "error: failed");
}

#[tokio::test]
async fn a_model_that_is_gone_is_told_with_those_on_offer() {
    let others: Vec<_> = (0..20).map(|number| format!("other{number}")).collect();
    let names: Vec<_> = others.iter().map(String::as_str).chain(["test-model-2"]).collect();
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("key"), "right-key").unwrap();
    for format in FORMATS {
        let provider = Provider::builder().key("right-key").models(&names).start(|_| Answer::text("No."));
        let key = flatrun_config::secrets::SecretRef::File(dir.path().join("key"));
        let config = ModelConfig { api_key: Some("model".to_owned()), ..config(format, &provider) };
        let models =
            Models::new([(String::new(), config)].into(), Secrets::new([("model".to_owned(), key)].into()));
        let attempt = Work::hello().on(&models).await;
        assert_failed(attempt.clone(), "error", "(the server offers test-model-2, other");
        assert_failed(attempt, "error", " and 9 more)");
    }
    for (status, body) in [
        (400, coded("model_decommissioned", "The model `test-model` has been decommissioned")),
        (400, worded("test-model is not a valid model ID")),
        (400, worded("The provided model identifier is invalid.")),
        (410, worded("This model has reached its end of life")),
    ] {
        let provider =
            Provider::builder().models(&["test-model", "next"]).start(move |_| Answer::status(status, &body));
        let attempt = Work::hello().on(&models(config(Format::OpenAi, &provider))).await;
        assert_failed(attempt, "error", "offers next)");
    }
    let option = Answer::status(400, coded("", "`temperature` is deprecated for this model"));
    assert_failed(given(Format::Anthropic, option).await, "invalid-input", "temperature");
}

#[test]
fn models_that_have_ended_are_not_offered_and_those_that_are_ending_come_last() {
    let list = json!({"data": [
        {"id": "m-1a", "lifecycle": "retired"}, {"id": "m-1b", "shutdown_date": "2099-01-01"},
        {"id": "far\u{1b}away"}, {"id": "m-2", "shutdown_date": null}, {"id": 7},
    ]});
    let advice = crate::model::offered::advice;
    assert_eq!(advice(&list.to_string(), "m-1").unwrap(), "the server offers m-2, far away, m-1b");
    assert_eq!([advice("<html>", "m"), advice(r#"{"data": []}"#, "m")], [None, None]);
}

#[tokio::test]
async fn the_wrong_api_is_told_with_the_right_one() {
    let provider = always(Answer::text("No."));
    let current = ModelConfig { name: Some("gpt-6-sol".to_owned()), ..config(Format::OpenAi, &provider) };
    assert_failed(Work::hello().on(&models(current)).await, "error", r#"set `api = "responses"`"#);

    for answer in
        [Answer::status(404, "404 page not found"), Answer::status(405, ""), Answer::status(501, "")]
    {
        assert_failed(given(Format::Responses, answer).await, "error", r#"needs `api = "chat"`"#);
    }
    let chat_only =
        coded("model_not_found", "The requested model 'm' is not supported with the Responses API.");
    let attempt = given(Format::Responses, Answer::status(400, chat_only)).await;
    assert_failed(attempt, "error", r#"set `api = "chat"`"#);
}
