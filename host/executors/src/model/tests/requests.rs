//! What is sent: any transcript makes a request that a strict server takes, with a stable prefix.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;

fn attachments(list: &[(&str, &str)]) -> Value {
    list.iter().map(|(media_type, digest)| json!({"media_type": media_type, "digest": digest})).collect()
}

/// A user's message, a card, a notice or a whole round, often of a kind that servers refuse as it is.
fn random_cells(rng: &mut fastrand::Rng) -> Vec<Value> {
    let text = rng.choice(["", " \n", "Plain", "\"é\" ]}"]).unwrap();
    let files = attachments(&[("image/png", "png"), ("application/pdf", "pdf")][..rng.usize(..3)]);
    let content = json!({"text": text, "attachments": files});
    match rng.u8(..6) {
        0 => vec![json!({"user": content})],
        1 => vec![json!({"card": text})],
        2 => vec![json!({"notice": "For people"})],
        3 => vec![said(text)],
        _ => {
            let ids = &["functions.read:0", "call_1", ""][..rng.usize(1..4)];
            let mut round = vec![called(ids)];
            round[0]["assistant"]["calls"][0]["arguments"] = rng.choice([json!({"a": 1}), json!(7)]).unwrap();
            let results =
                ids.iter().rev().map(|id| json!({"call_id": id, "content": content, "failed": rng.bool()}));
            round.extend(results.map(|result| json!({"tool-result": result})));
            round
        }
    }
}

#[tokio::test]
async fn any_transcript_is_accepted_and_appending_changes_no_earlier_byte() {
    for (format, seed) in FORMATS.into_iter().flat_map(|format| (0..12).map(move |seed| (format, seed))) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let provider = Provider::builder().own_fields(&["top_p"]).start(|_| Answer::text("Fine."));
        let models = models(config(format, &provider));
        let mut work =
            Work { input: json!({"system": "Be brief.", "options": {"top_p": 1}}), ..Work::new([]) };
        if seed % 3 == 0 {
            work.tools.clear();
        }
        for _ in 0..10 {
            work.cells.extend((0..rng.u8(..4)).flat_map(|_| random_cells(&mut rng)).collect::<Vec<_>>());
            ok(work.on(&models).await);
            work.cells.push(said("Fine."));
        }
        for pair in provider.requests().windows(2) {
            assert!(pair[1].extends(&pair[0]), "seed {seed}:\n{}\n{}", pair[0].raw, pair[1].raw);
            assert!(!pair[1].raw.contains("For people"));
        }
    }
}

#[tokio::test]
async fn a_second_message_with_no_answer_between_keeps_the_prefix() {
    for format in FORMATS {
        let first = Work::new([json!({"card": "Earlier"}), user("One")]).request(format).await;
        let second =
            Work::new([json!({"card": "Earlier"}), user("One"), said(""), user("Two")]).request(format).await;
        assert!(second.extends(&first));
        let [only] = &second.messages[..] else { panic!("{}", second.raw) };
        assert!(only.text.contains("Earlier") && only.text.ends_with("\n\nOne\n\nTwo"), "{}", only.text);
    }
}

#[tokio::test]
async fn images_are_sent_and_other_attachments_are_named() {
    let files = [("image/png", "one"), ("application/pdf", "abc"), ("image/png", "gone")];
    let shot =
        json!({"text": "", "attachments": attachments(&[("image/png", "two"), ("text/plain", "whole")])});
    let mut work = Work::new([
        json!({"user": {"text": "See", "attachments": attachments(&files)}}),
        called(&["a", "b"]),
        json!({"tool-result": {"call_id": "a", "content": shot}}),
        result("b", "done"),
    ]);
    work.blobs = BTreeMap::from([("abc".into(), b"%PDF-1.7".into()), ("whole".into(), b"All of it".into())]);
    for format in FORMATS {
        let request = work.request(format).await;
        let images: Vec<_> = request.messages.iter().flat_map(|message| message.images.clone()).collect();
        let url = |digest| format!("data:image/png;base64,{}", BASE64_STANDARD.encode(png_of(digest)));
        assert_eq!(images, ["one", "two"].map(url));
        let lines: Vec<_> = request.messages[0].text.lines().collect();
        assert_eq!((lines.len(), lines[2]), (3, "[attachment: application/pdf, digest abc]"));
        assert!(!request.raw.contains("whole"));
    }
}

#[tokio::test]
async fn calls_go_as_text_when_no_tools_are_offered() {
    let cells = [user("Go"), called(&["a"]), result("a", "42")];
    let work = Work { tools: vec![], input: json!({"options": {"tool_choice": "auto"}}), ..Work::new(cells) };
    for format in FORMATS {
        let request = work.request(format).await;
        assert_eq!(request.text(), "Go\n[call a: read {}]\n[result of call a]\n42");
        assert_eq!(request.last().role, Role::User);
    }
}

#[tokio::test]
async fn options_go_over_the_config_and_null_removes_a_field() {
    for format in FORMATS {
        let provider =
            Provider::builder().own_fields(&["temperature", "top_k"]).start(|_| Answer::text("Fine."));
        let options = json!({"temperature": 1, "top_k": 5, "seed": 3}).into();
        let models = models(ModelConfig { options, max_tokens: Some(99), ..config(format, &provider) });
        let options = json!({"temperature": 0, "seed": null, "stream_options": null, "cache_control": null});
        ok(Work::with(json!({"system": "Hi", "options": options})).on(&models).await);
        let Request { body, raw, system, max_tokens, .. } = provider.requests().remove(0);
        assert_eq!(json!([body["temperature"], body["top_k"], max_tokens]), json!([0, 5, 99]));
        assert!(["seed", "stream_options", "cache_control"].iter().all(|name| !raw.contains(name)), "{raw}");
        assert_eq!(system, "Hi");
    }
}

#[tokio::test]
async fn anthropic_is_asked_to_cache_the_transcript_and_the_system_prompt() {
    let work = Work::with(json!({"system": "Be brief."}));
    let body = work.request(Format::Anthropic).await.body;
    let marks = [&body["cache_control"], &body["system"][0]["cache_control"]];
    assert_eq!(marks, [&json!({"type": "ephemeral"}); 2]);
    assert!(!Work { own_cells: true, ..work }.request(Format::Anthropic).await.raw.contains("cache_control"));
}

#[tokio::test]
async fn bad_input_is_refused_before_any_request() {
    let provider = always(Answer::text("Fine."));
    let models = models(config(Format::OpenAi, &provider));
    let mut cases = vec![
        (json!({"sytem": "x"}), "unknown field `sytem`"),
        (json!({"system": 1}), "expected a string"),
        (json!({"model": "other"}), "no model \"other\""),
        (json!({"options": [1]}), "must be an object"),
        (json!([]), "must be an object"),
    ];
    cases.extend(
        ["messages", "tools", "model", "stream"].map(|name| (json!({"options": {name: null}}), name)),
    );
    for (input, words) in cases {
        assert_failed(Work::with(input).on(&models).await, "invalid-input", words);
    }
    let none = Models::new(BTreeMap::new(), Secrets::default());
    assert_failed(Work::hello().on(&none).await, "invalid-input", "add a [model] table");
    assert_eq!((provider.count(), provider.refusals().len()), (0, 0));
}
