//! Answers that are no stream, or hold broken text, and requests that are only tried.

use super::*;
use crate::model::call::{Call, Input};
use crate::model::responses::Responses;

#[tokio::test]
async fn a_whole_answer_is_read_in_every_format() {
    for format in FORMATS {
        let work = Work::hello();
        let seal = ok(work.given(format, Answer::text("Whole").and_call("read", "{}").whole()).await);
        assert_eq!([&seal["text"], &seal["calls"][0]["name"]], ["Whole", "read"]);
        assert_eq!(work.shown.lock().concat(), "Whole");
    }
}

#[tokio::test]
async fn the_content_type_does_not_count() {
    let whole =
        json!({"choices": [{"message": {"role": "assistant", "content": "Hi"}, "finish_reason": "stop"}]});
    let event = json!({"choices": [{"delta": {"content": "Hi"}, "finish_reason": "stop"}]});
    let as_stream = Answer::raw("\u{feff}\n \n").and_raw(format!("{whole:#}"));
    for answer in [as_stream, Answer::status(200, format!("data: {event}\n\n"))] {
        assert_eq!(ok(given(Format::OpenAi, answer).await)["text"], "Hi");
    }
    let page = Answer::raw("<!doctype html><title>Sign in</title>");
    assert_failed(given(Format::OpenAi, page).await, "error", "Sign in");
    assert_transient(given(Format::OpenAi, Answer::raw(r#"{"choices": [{"#)).await, "only part");
}

#[tokio::test]
async fn broken_text_is_replaced_and_a_split_pair_is_joined() {
    let cases: [(&[&[u8]], &str); 7] = [
        (&[br"a\ud83d", br"\ude00b"], "a😀b"),
        (&[br"\uD83D", br"\uDE00\ud83d", br"\ude01"], "😀😁"),
        (&[br"a\ud83d", b"b"], "a\u{fffd}b"),
        (&[b"a", br"\ude00", br"\ud83d"], "a\u{fffd}\u{fffd}"),
        (&[br"\\ud83d", br"\ude00"], "\\ud83d\u{fffd}"),
        (&[b"a\xffb", b"\xe2\x9c"], "a\u{fffd}b\u{fffd}"),
        (&[br"\ud83d\ude00"], "😀"),
    ];
    for (pieces, text) in cases {
        let event =
            |piece: &&[u8]| [br#"data: {"choices":[{"delta":{"content":""#, *piece, b"\"}}]}\n\n"].concat();
        let answer = pieces.iter().map(event).fold(Answer::default(), Answer::and_raw);
        assert_eq!(ok(given(Format::OpenAi, answer).await)["text"], text);
    }
    let whole = br#"{"choices":[{"message":{"content":"\ud83d"},"finish_reason":"stop"}]}"#;
    assert_eq!(ok(given(Format::OpenAi, Answer::raw(whole)).await)["text"], "\u{fffd}");
    let error = Answer::status(400, r#"{"error":{"message":"Odd \ud83d"}}"#);
    assert_failed(given(Format::OpenAi, error).await, "invalid-input", "400: Odd \u{fffd}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_request_is_taken_once_the_server_starts_to_answer_it() {
    let accepts = async |provider: &Provider| {
        let config = config(Format::Responses, provider);
        let (mut cx, context) = (model_cx(json!({}), hello_context()), hello_context());
        cx.progress = Arc::new(|text| panic!("{text} was shown"));
        let input = Input::read(&cx.input).unwrap();
        let call = Call::new(&cx, &input, &context, None, &config).unwrap();
        models(config.clone()).remote.accepts::<Responses>(&call).await
    };
    let provider = Provider::start(|_| Answer::text("So far").hold());
    accepts(&provider).await.unwrap();
    provider.wait_for_hang_ups(1);
    // This error follows `response.created`.
    let provider = Provider::start(|_| Answer::default().failed("invalid_image", "Odd"));
    assert_failed(accepts(&provider).await.unwrap_err(), "invalid-input", "Odd");
}
