//! The stream for end users.

use super::*;

/// A host, a client with its own token, and Ada, who is an end user.
fn served(project: &Project) -> (Running, Client, Client) {
    let (host, ready) = project.serve(&["--listen", "127.0.0.1:0"]);
    let api = Client::authorized(&ready);
    let (ada, _) = api.scoped("ada", &["s"], &["send", "read", "answer"]);
    (host, api, ada)
}

fn resumed(client: &Client, page: &Page) -> impl Iterator<Item = Event> + use<> {
    client.follow(&format!("/v1/sessions/s/stream?after={}", page.last_id))
}

#[test]
fn it_holds_the_conversation_and_nothing_of_the_journal() {
    let provider = model(|request| match results(request).len() {
        0 => Answer::text("Looking.").and_reasoning("private").and_call("shell", shell("echo private")),
        1 => Answer::call("ask", json!({ "question": "Sure?" })),
        _ => Answer::chunks(["All ", "done."]),
    });
    let project = agent(&provider, "anthropic", "");
    let (_host, api, ada) = served(&project);
    let mut live = ada.follow("/v1/sessions/s/stream");
    assert_eq!(live.next().unwrap().data, json!({ "questions": [], "awaits_operator": false }));
    ada.send("s", &json!({ "body": "hi", "id": "m" }));
    let mut page = Page::default();
    let asked = page.read(&mut live, |_, event| event.name == "questions").data;
    assert_eq!(asked["questions"][0]["meta"]["question"], "Sure?");
    api.send("s", &json!({ "body": "private", "id": "theirs" }));
    api.post("/v1/sessions/s/withdraw", r#"{"id": "theirs"}"#);
    ada.post("/v1/sessions/s/settle", r#"{"restart": "confirm"}"#);
    let answer = page.read(&mut live, |_, event| event.data["status"] == "done").data;
    assert_eq!(
        (&answer["reply"], &page.texts),
        (&json!("All done."), &vec!["Looking.".to_owned(), "All done.".to_owned()])
    );

    let past =
        Vec::from_iter(ada.follow("/v1/sessions/s/stream").take_while(|event| event.name != "questions"));
    assert_eq!(
        Vec::from_iter(past.iter().map(|it| &*it.name)),
        ["message", "text", "text-end", "text", "text-end", "answer"]
    );
    assert_eq!(past[0].data, json!({ "id": "m", "sender": "ada", "topic": "chat", "body": "hi" }));
    assert!(!format!("{past:?}").contains("private") && !format!("{past:?}").contains("theirs"));
}

#[test]
fn a_reconnect_at_any_point_loses_and_repeats_no_word() {
    let provider = model(|_| {
        Answer::text("Één ").hold().and_text("two ").hold().and_text("three ").hold().and_text("four.")
    });
    let project = agent(&provider, "openai", "");
    let (_host, api, ada) = served(&project);
    ada.send("s", &json!({ "body": "hi" }));
    let mut page = Page::default();
    page.read(&mut ada.follow("/v1/sessions/s/stream"), |page, _| page.draft == "Één ");
    let early = Page { draft: page.draft.clone(), last_id: page.last_id.clone(), ..Page::default() };
    provider.wait_for_holds(1);
    for (holds, so_far) in [(2, "Één two "), (3, "Één two three ")] {
        provider.release();
        provider.wait_for_holds(holds);
        page.read(&mut resumed(&ada, &page), |page, _| page.draft == so_far);
    }
    Page::default()
        .read(&mut ada.follow("/v1/sessions/s/stream"), |newcomer, _| newcomer.draft == page.draft);
    provider.release();
    api.await_record("s", "turn-ended", 1);
    for mut page in [page, early] {
        page.read_to_answer(&mut resumed(&ada, &page));
        assert_eq!((page.texts, page.discarded), (vec!["Één two three four.".to_owned()], vec![]));
    }
}

#[test]
fn a_draft_that_dies_with_its_host_is_taken_back_and_a_deleted_session_does_not_resume() {
    let provider = model(|_| Answer::text("First try").hold());
    let project = agent(&provider, "openai", "");
    let (host, _, ada) = served(&project);
    ada.send("s", &json!({ "body": "hi" }));
    let mut page = Page::default();
    page.read(&mut ada.follow("/v1/sessions/s/stream"), |page, _| page.draft == "First try");
    drop(host);
    let next = model(|_| Answer::text("Second."));
    project.configure(&config(&next, "openai", ""));
    let (_host, api, ada) = served(&project);
    page.read_to_answer(&mut resumed(&ada, &page));
    assert_eq!(
        (&page.texts[..], &page.discarded[..]),
        (&["Second.".to_owned()][..], &["First try".to_owned()][..])
    );

    api.call("DELETE /v1/sessions/s", &[], "");
    for _ in 0..3 {
        ada.send("s", &json!({ "body": "anew", "wait": true }));
    }
    assert_refused(ada.get(&format!("/v1/sessions/s/stream?after={}", page.last_id)), 404, "unknown-session");
    assert_refused(ada.get("/v1/sessions/s/stream?after=7"), 400, "invalid");
}

#[test]
fn the_stream_of_one_message_has_its_own_turn_and_then_ends() {
    let provider = model(|request| Answer::text(format!("To {}", request.last().text)).hold());
    let project = agent(&provider, "openai", "");
    let (_host, _, ada) = served(&project);
    for id in ["a", "b", "c"] {
        ada.send("s", &json!({ "body": id, "id": id }));
    }
    let of = |id| ada.follow(&format!("/v1/sessions/s/stream?message={id}"));
    let early = of("b");
    for holds in 1..=3 {
        provider.wait_for_holds(holds);
        provider.release();
    }
    for mut events in [early, of("b")] {
        let mut page = Page::default();
        assert_eq!(
            (page.read_to_answer(&mut events)["turn"].clone(), &page.texts[..]),
            (json!(2), &["To b".to_owned()][..])
        );
        assert!(events.next().is_none());
        assert_eq!(of("b").last().unwrap().id, page.last_id);
        assert_eq!(ada.follow(&format!("/v1/sessions/s/stream?message=b&after={}", page.last_id)).count(), 1);
    }
    assert_refused(ada.get("/v1/sessions/s/stream?message=d"), 404, "not-found");
}

#[test]
fn a_workers_task_is_a_tool_even_while_it_is_away() {
    let provider = model(|request| match results(request)[..] {
        [] => Answer::call("w_pay", json!({ "cents": 5 })),
        [result, ..] => Answer::text(result),
    });
    let project = agent(&provider, "openai", "[worker.w]");
    project.reconfigure("'shell'", "'w_*'");
    let (host, api, _) = served(&project);
    api.declare(json!([{ "name": "pay", "description": "Pays.", "parameters": { "type": "object" } }, { "name": "hidden" }]));
    drop(host);
    let (_host, api, ada) = served(&project);
    ada.send("s", &json!({ "body": "hi" }));
    let task = api.take("1");
    assert_eq!((&task["input"], &task["sender"]), (&json!({ "cents": 5 }), &json!("ada")));
    api.finish(&task, json!("paid"));
    assert_eq!(api.await_record("s", "turn-ended", 1)["reply"], "paid");
    assert!(
        provider.last_request().raw.contains("Pays.") && !provider.last_request().raw.contains("w_hidden")
    );
}
