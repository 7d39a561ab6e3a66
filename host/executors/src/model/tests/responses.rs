//! The Responses format: what goes back to the server, and to which.

mod options;
mod streams;

use super::*;

fn named(name: &str, provider: &Provider) -> Models {
    models(ModelConfig { name: Some(name.to_owned()), ..config(Format::Responses, provider) })
}

/// A server that gives `first`, and then plain answers.
fn server(first: Answer) -> Provider {
    Provider::start(move |request| if request.number == 0 { first.clone() } else { Answer::text("Fine.") })
}

/// The work that follows the server's first answer.
async fn after(provider: &Provider) -> Work {
    let mut work = Work::hello();
    work.round(&named("one", provider)).await;
    work
}

async fn input(work: &Work, model: &str, provider: &Provider) -> Vec<Value> {
    ok(work.on(&named(model, provider)).await);
    provider.requests().pop().unwrap().body["input"].as_array().unwrap().clone()
}

fn each(input: &[Value], field: &str) -> Value {
    input.iter().map(|item| item[field].clone()).collect()
}

fn two_rounds_of_reasoning() -> Answer {
    let first = Answer::default().and_reasoning("One").phase("commentary").and_text("Looking.");
    let second = first.and_call_with_id("a", "read", "{}").and_reasoning("Two");
    second.and_call_with_id("b", "write", r#"{"n":1}"#)
}

#[tokio::test]
async fn a_request_is_stateless_and_its_tools_are_not_strict() {
    let work = Work::with(json!({"system": "Be brief."}));
    let body = work.request(Format::Responses).await.body;
    assert_eq!([&body["store"], &body["tools"][0]["strict"]], [false, false]);
    assert_eq!([&body["instructions"], &body["tools"][0]["name"]], ["Be brief.", "read"]);
    assert_eq!(body["include"], json!(["reasoning.encrypted_content"]));
    assert_eq!(body["input"], json!([{"type": "message", "role": "user", "content": "Hello"}]));
    assert_eq!(body["reasoning"], json!({"summary": "auto"}));

    let provider = server(Answer::text("Hi."));
    ok(work.on(&named("gpt-4.1", &provider)).await);
    let body = provider.requests().remove(0).body;
    assert!(body.get("include").is_none() && body.get("reasoning").is_none());
}

#[tokio::test]
async fn summaries_are_shown_and_what_a_server_refuses_is_asked_for_once_in_a_session() {
    let unverified = ("reasoning", "Your organization must be verified to generate reasoning summaries.");
    let plain = ("include", "Encrypted content is not supported with this model.");
    for (refused, thought) in [(vec![], "Hmm"), (vec![unverified], ""), (vec![plain, unverified], "")] {
        let refusals = refused.len();
        let provider = Provider::start(move |request| {
            match refused.iter().find(|(field, _)| request.body.get(field).is_some()) {
                Some((_, words)) => Answer::status(400, json!({"error": {"message": words}})),
                None if refusals == 2 => Answer::text("Hi."),
                None => Answer::default().and_reasoning("Hmm").and_text("Hi."),
            }
        });
        let mut work = after(&provider).await;
        assert_eq!(work.thought.lock().concat(), thought);
        for _ in 0..2 {
            work.round(&named("one", &provider)).await;
        }
        let requests = provider.requests();
        assert_eq!(requests.len(), 3 + refusals);
        assert!(requests[refusals + 2].extends(&requests[refusals]));
    }
}

#[tokio::test]
async fn reasoning_goes_back_in_its_place_with_ids_and_phases() {
    for answer in [two_rounds_of_reasoning(), two_rounds_of_reasoning().whole()] {
        let provider = server(answer);
        let input = input(&after(&provider).await, "one", &provider).await;
        let said = &input[1..6];
        let types = json!(["reasoning", "message", "function_call", "reasoning", "function_call"]);
        assert_eq!(each(said, "type"), types);
        assert!(said.iter().all(|item| item["id"].is_string()), "{said:?}");
        assert_eq!([&said[1]["phase"], &said[1]["content"][0]["text"]], ["commentary", "Looking."]);
        assert_eq!(each(&input[6..], "call_id"), json!(["a", "b"]));
        assert!(provider.requests()[1].extends(&provider.requests()[0]));
    }
}

#[tokio::test]
async fn another_model_or_server_gets_the_phases_but_no_reasoning_and_no_item_ids() {
    let (provider, other) = (server(two_rounds_of_reasoning()), server(Answer::text("Hi.")));
    let work = after(&provider).await;
    for input in [input(&work, "two", &provider).await, input(&work, "one", &other).await] {
        assert_eq!(each(&input[1..4], "type"), json!(["message", "function_call", "function_call"]));
        assert!(input.iter().all(|item| item.get("id").is_none()), "{input:?}");
        assert_eq!([&input[1]["phase"], &input[1]["content"]], ["commentary", "Looking."]);
    }
}

#[tokio::test]
async fn a_cell_that_the_program_changed_or_repeated_is_accepted() {
    let provider =
        server(Answer::default().and_reasoning("One").and_text("Well.").and_reasoning("Tw").cut_off());
    let mut work = after(&provider).await;
    work.cells.extend([user("Again"), work.cells[1].clone(), user("Go on")]);
    work.cells[1]["assistant"]["text"] = json!("Edited ✓✓ by the program.");
    let input = input(&work, "one", &provider).await;
    assert_eq!(each(&input, "role"), json!(["user", null, "assistant", "user", "assistant", "user"]));
    assert_eq!(input[2]["content"][0]["text"], "Edited ✓✓ by the program.");
    assert_eq!(input[4]["content"], "Well.");
}

#[tokio::test]
async fn remarks_are_a_paragraph_of_their_own_and_no_part_of_a_validated_reply() {
    let answer = Answer::text("Let me see.").phase("commentary").phase("final_answer").and_text("{\"n\":1}");
    let schema = json!({"output_schema": {"type": "object"}});
    for (given, text) in [(json!({}), "Let me see.\n\n{\"n\":1}"), (schema, "{\"n\":1}")] {
        let (provider, mut work) = (server(answer.clone()), Work::with(given));
        let seal = ok(work.on(&named("one", &provider)).await);
        assert_eq!(seal["text"], text);
        assert_eq!(work.shown.lock().concat(), "Let me see.\n\n{\"n\":1}");
        work.append(&seal);
        let input = input(&work, "one", &provider).await;
        assert_eq!(each(&input[1..3], "content"), json!(["Let me see.", "{\"n\":1}"]));
        assert_eq!(each(&input[1..3], "phase"), json!(["commentary", "final_answer"]));
    }
}

#[tokio::test]
async fn a_session_goes_on_in_any_other_format_whatever_its_ids() {
    let long = "functions.read:".repeat(5);
    for (from, to) in FORMATS.into_iter().flat_map(|from| FORMATS.map(|to| (from, to))) {
        let answer =
            Answer::default().and_reasoning("private").and_call_with_id(&format!("{long}0"), "read", "{}");
        let mut work = Work::hello();
        work.append(&ok(work.given(from, answer.and_call_with_id(&format!("{long}1"), "read", "{}")).await));
        if from != to {
            let request = work.request(to).await;
            assert_eq!(request.messages[1].calls.len(), 2);
            assert!(!request.raw.contains("private") && !request.raw.contains("signed."), "{}", request.raw);
        }
    }
}

#[tokio::test]
async fn a_result_holds_its_own_images() {
    let content = json!({"text": "", "attachments": [{"media_type": "image/png", "digest": "shot"}]});
    let shot = json!({"tool-result": {"call_id": "a", "content": content}});
    let failure = json!({"tool-result": {"call_id": "b", "content": {"text": "no"}, "failed": true}});
    let work = Work::new([json!({"user": content}), called(&["a", "b"]), shot, failure]);
    let request = work.request(Format::Responses).await;
    let images: Vec<_> =
        request.messages.iter().map(|message| (message.role, message.images.len())).collect();
    assert_eq!(images, [(Role::User, 1), (Role::Assistant, 0), (Role::Tool, 1), (Role::Tool, 0)]);
    assert_eq!(request.last().text, "Error: no");
}

#[tokio::test]
async fn the_cache_key_follows_how_the_conversation_starts() {
    let key = async |cells: &[Value]| {
        Work::new(cells).request(Format::Responses).await.body["prompt_cache_key"].take()
    };
    let first = key(&[user("One")]).await;
    assert_eq!(first.as_str().unwrap().len(), 32);
    assert_eq!(first, key(&[user("One"), user("More"), said("Yes."), user("Two")]).await);
    assert_ne!(first, key(&[user("Two")]).await);
}
