//! Which failures lead to the next model, and how the work ends when none answers.

use std::net::TcpStream;

use super::*;

const QUOTA: &str = r#"{"error": {"code": "insufficient_quota", "message": "Spent"}}"#;

/// The default model, which falls back on `b` and then on `c`.
fn chain(first: ModelConfig, others: impl IntoIterator<Item = ModelConfig>) -> Models {
    let mut configs: BTreeMap<_, _> = ["b", "c"].map(str::to_owned).into_iter().zip(others).collect();
    configs.insert(String::new(), ModelConfig { fallback: configs.keys().cloned().collect(), ..first });
    Models::new(configs, Secrets::default())
}

fn chat(provider: &Provider) -> ModelConfig {
    config(Format::OpenAi, provider)
}

#[tokio::test]
async fn the_next_model_answers_when_the_first_is_unavailable() {
    let second = always(Answer::text("Second."));
    let assert_falls_back = async |first: ModelConfig, reason: &str| {
        let seal = ok(Work::hello().on(&chain(first, [config(Format::Anthropic, &second)])).await);
        let notice = seal["notices"][0].as_str().unwrap();
        assert_eq!(seal["text"], "Second.");
        assert!(notice.starts_with("The fallback `b` answered") && notice.contains(reason), "{notice}");
    };
    for (answer, reason) in [
        (Answer::status(529, "Overloaded"), "answered 529)"),
        (Answer::status(429, "Slow down").header("retry-after", 18_000), "answered 429)"),
        (Answer::status(429, QUOTA), "out of quota"),
        (Answer::status(404, "No such model"), "shut down"),
        (Answer::default().hang_up(), "connection"),
    ] {
        assert_falls_back(chat(&always(answer)), reason).await;
    }
    // The client's end of a connection holds a port that does not listen.
    let unlistened = TcpStream::connect(("127.0.0.1", second.port())).unwrap();
    let base_url = Some(format!("http://{}", unlistened.local_addr().unwrap()));
    assert_falls_back(ModelConfig { base_url, ..chat(&second) }, "nothing is listening").await;
}

#[tokio::test]
async fn a_fault_of_the_request_or_the_key_goes_to_no_other_model() {
    let second = always(Answer::text("Second."));
    for (answer, kind) in [
        (Answer::status(400, "Odd"), "invalid-input"),
        (Answer::status(400, "prompt is too long"), "context-overflow"),
        (Answer::status(401, "Who?"), "denied"),
    ] {
        let first = always(answer);
        assert_failed(Work::hello().on(&chain(chat(&first), [chat(&second)])).await, kind, "answered");
    }
    let first = always(Answer::default().refusal(Some("No.")));
    let seal = ok(Work::hello().on(&chain(chat(&first), [chat(&second)])).await);
    assert_eq!((&seal["finish"], &seal["notices"]), (&json!("refusal"), &Value::Null));
    let keyless = ModelConfig { api_key: Some("model".to_owned()), ..chat(&first) };
    let attempt = Work::hello().on(&chain(keyless, [chat(&second)])).await;
    assert_eq!(attempt, Attempt::NeedCredential { secret: "model".to_owned() });
    assert_eq!(second.count(), 0);
}

#[tokio::test]
async fn a_fallback_that_cannot_help_is_passed_over() {
    let (first, unasked) = (always(Answer::status(500, "Down")), always(Answer::text("No.")));
    let third = always(Answer::text("Third."));
    let keyless = ModelConfig { api_key: Some("models.b".to_owned()), ..chat(&unasked) };
    for (second, reason) in [
        (ModelConfig { context_window: 2, ..chat(&unasked) }, "window of 2 tokens is too small"),
        (keyless, "lacks the secret `models.b`"),
        // Its own list, which leads back, is not followed.
        (ModelConfig { fallback: vec![String::new()], ..chat(&first) }, "`b` failed"),
    ] {
        let seal = ok(Work::hello().on(&chain(chat(&first), [second, chat(&third)])).await);
        assert!(seal["text"] == "Third." && seal["notices"][0].as_str().unwrap().contains(reason), "{seal}");
    }
    assert_eq!((first.count(), unasked.count()), (4, 0));
}

#[tokio::test]
async fn when_all_fail_the_work_ends_in_the_way_that_may_still_bring_an_answer() {
    let run = async |first, second| {
        let (first, second) = (always(first), always(second));
        Work::hello().on(&chain(chat(&first), [chat(&second)])).await
    };
    let limited = |seconds| Answer::status(429, "Slow down").header("retry-after", seconds);
    let (spent, too_long) = (|| Answer::status(429, QUOTA), || Answer::status(400, "prompt is too long"));
    assert_eq!(assert_transient(run(limited(7), limited(9)).await, "Slow down); `b` failed"), Some(7000));
    assert_eq!(assert_transient(run(spent(), limited(9)).await, "out of quota"), Some(9000));
    assert_transient(run(limited(7), too_long()).await, "too long");
    assert_failed(run(spent(), too_long()).await, "denied", "out of quota");
    assert_failed(run(spent(), Answer::status(400, "Odd")).await, "denied", "Odd");
}

#[tokio::test]
async fn the_system_prompt_counts_against_a_fallbacks_window() {
    let (first, second) = (always(Answer::status(429, QUOTA)), always(Answer::text("Second.")));
    let models = chain(chat(&first), [ModelConfig { context_window: 500, ..chat(&second) }]);
    let work = Work::with(json!({"system": "word ".repeat(500)}));
    assert_failed(work.on(&models).await, "denied", "window of 500 tokens is too small");
    assert_eq!(ok(Work::hello().on(&models).await)["text"], "Second.");
}

#[tokio::test]
async fn work_that_waits_is_woken_only_by_a_model_that_was_down() {
    let [first, second] = [(); 2].map(|()| always(Answer::text("Up.")));
    let third = always(Answer::status(401, "Who?"));
    let models = chain(chat(&first), [chat(&second), chat(&third)]);
    first.set_loading(true);
    second.set_loading(true);
    let attempt = Work::hello().on(&models).await;
    assert!(matches!(attempt, Attempt::NeedAttach { model: None, .. }), "{attempt:?}");
    assert!(!models.is_ready(None).await);
    second.set_loading(false);
    assert!(models.is_ready(None).await);
    assert_eq!(ok(Work::hello().on(&models).await)["text"], "Up.");
}

#[tokio::test]
async fn one_attempt_never_shows_the_text_of_two_models() {
    let broken = always(Answer::text("Half an ans").and_error("insufficient_quota", "Spent"));
    let sound = always(Answer::chunks(["Whole ", "answer."]));
    let shown_in = async |attempt, first: &Provider| {
        let mut cx = AttemptContext { attempt, ..model_cx(json!({}), hello_context()) };
        let shown = record(&mut cx);
        let ending = chain(chat(first), [chat(&sound)]).run(cx).await;
        (matches!(ending, Attempt::Transient { .. }), shown.lock().clone())
    };
    assert_eq!(shown_in(1, &broken).await, (true, "Half an ans".to_owned()));
    assert_eq!(shown_in(2, &broken).await, (false, "Whole answer.".to_owned()));
    assert_eq!(shown_in(2, &sound).await, (false, "Whole answer.".to_owned()));
}
