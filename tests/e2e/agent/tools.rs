//! The loop, and the tools that it offers.

use super::*;

#[test]
fn w1_a_rounds_tools_run_at_once_and_each_request_extends_the_last() {
    // Neither ends until the other has begun.
    let meet = |own, other| {
        shell(&format!(
            "touch {own}; while [ -e flatrun.toml ] && [ ! -e {other} ]; do sleep 0.02; done; echo {own}"
        ))
    };
    for format in FORMATS {
        let provider = model(move |request| match request.number {
            0 => Answer::text("Both.")
                .and_call("shell", meet("left", "right"))
                .and_call("shell", meet("right", "left")),
            1 => Answer::call("shell", r#"{"command": "touch cut"#).and_call("nonesuch", "{}"),
            _ => Answer::chunks(["All ", "done."]),
        });
        let project = agent(&provider, format, "");
        assert_eq!(say(&project, "Go."), "All done.");
        say(&project, "Again.");

        let requests = provider.requests();
        assert_eq!((requests.len(), requests[0].system.as_str()), (4, SYSTEM));
        assert!(requests.windows(2).all(|pair| pair[1].extends(&pair[0])), "{format}: {requests:#?}");
        let results = results(&requests[2]);
        assert!(["left", "right"].iter().all(|side| results[..2].concat().contains(side)), "{results:?}");
        assert!(results[2].contains("not run") && results[3].contains("not run"), "{results:?}");
        assert_eq!(
            project.records("s", "work-minted").iter().filter(|it| it["executor"] == "shell").count(),
            2
        );
    }
}

#[test]
fn w2_a_huge_result_is_capped_and_recall_reads_the_middle() {
    let provider = model(|request| match request.number {
        0 => Answer::default().and_call_with_id("big", "shell", shell("seq 10000 20000")),
        1 => Answer::call("recall", json!({ "call_id": "big", "offset": 34_900 })),
        _ => Answer::text("Read."),
    });
    say(&agent(&provider, "openai", ""), "Count.");
    let last = provider.last_request();
    let [capped, page] = results(&last)[..] else { panic!("{last:#?}") };
    assert!(capped.contains("10000") && capped.contains("20000") && !capped.contains("15000"), "{capped}");
    assert!(page.contains("15000"), "{page}");
    assert!(provider.refusals().is_empty());
}

#[test]
fn w4_a_delegate_asks_the_person_at_the_root_and_spends_the_parents_tokens() {
    let provider = model(|request| {
        let answer = match (request.messages[0].text.as_str(), request.last().role) {
            ("Paint it.", Role::User) => Answer::call("delegate", json!({ "task": "Pick a colour." })),
            (_, Role::User) => Answer::call("ask", json!({ "question": "Which colour?" })),
            (task, _) => Answer::text(format!("{task} <{}>", request.last().text)),
        };
        answer.usage(100, 10, 0)
    });
    let project = agent(&provider, "anthropic", "");
    let reason = project.run(&["send", "s", "Paint it."]).exits(3).line()["reason"].take();
    assert_says(&reason, &["the child `s~", "asks: Which colour?"]);
    let answer = project.run(&["settle", "s", "answer", "--payload", "\"teal\""]).exits(0).line();
    let reply = answer["reply"].as_str().unwrap();
    assert!(reply.starts_with("Paint it. <Pick a colour. <") && reply.contains("teal"), "{reply}");
    assert_eq!(project.status("s")["usage"], json!({ "input_tokens": 400, "output_tokens": 40 }));
}

#[test]
fn f1_the_model_asks_for_a_fold_and_can_still_search_what_was_folded() {
    let provider = model(|request| match request.last().text.as_str() {
        _ if is_summary(request) => Answer::text("A summary."),
        "Tidy up." => Answer::call("compact", json!({ "focus": "the plan" })),
        text if text.starts_with("Asked for a fold") => Answer::call("recall", json!({ "query": "turn 1 " })),
        _ => Answer::text("Fine."),
    });
    let project = agent(&provider, "openai", SUMMARIZE);
    project.send_six_turns();
    say(&project, "Tidy up.");
    assert_eq!(project.records("s", "compaction-committed")[0]["trigger"], "need");
    let [.., summary, folded, searched] = &provider.requests()[..] else { unreachable!() };
    assert!(summary.system.contains("the plan"), "{summary:#?}");
    assert!(
        folded.messages[0].text.contains("A summary.") && !folded.text().contains("turn 1 "),
        "{folded:#?}"
    );
    assert!(searched.last().text.contains("cell 0: "), "{searched:#?}");
}

#[test]
fn v5_a_spent_budget_aborts_the_turn_before_the_next_call() {
    let provider = model(|_| Answer::call("shell", shell("true")).usage(300, 100, 0));
    let project =
        Project::new(&config(&provider, "openai", "").replace("system =", "budget_tokens = 1000, system ="));
    let answer = project.run(&["send", "s", "Never stop."]).exits(1).line();
    assert_eq!(answer["status"], "aborted");
    assert!(answer["reason"].as_str().unwrap().contains("1200 of 1000"), "{answer}");
    assert_eq!(provider.count(), 3);
}

#[test]
fn f13_the_largest_message_and_reply_are_taken_read_and_searched_within_the_default_fuel() {
    // Escapes cost the most to read, and text that nearly matches everywhere costs the most to search.
    let large = |filler: &str, word: &str| {
        format!("{0}{word}{0}", filler.repeat((4 << 20) / (json!(filler).to_string().len() - 2) - 1000))
    };
    let reply = large(" \n", "haystack");
    let provider = model(move |request| match request.number {
        0 => Answer::chunks(reply.as_bytes().chunks(1 << 20).map(|chunk| str::from_utf8(chunk).unwrap())),
        1 => Answer::call("recall", json!({ "query": "aaneedle", "offset": 1 })),
        // Cell 1 is the notice that the message was cut.
        2 => Answer::call("recall", json!({ "cell": 2, "offset": reply.len() / 2 - 10 })),
        3 => (0..40).fold(Answer::default(), |round, _| {
            round.and_call("recall", json!({ "query": "aaab", "offset": 1 }))
        }),
        _ => Answer::text("Read."),
    });
    let project = Project::new(&config(&provider, "openai", ""));
    let answer = project.send_lines("s", json!(large("AA", "needle")).to_string()).exits(0).line();
    assert!(answer["reply"] == large(" \n", "haystack"));
    assert_eq!(say(&project, "Look."), "Read.");

    let requests = provider.requests();
    assert!(requests[2].last().text.contains("cell 0, offset 419"), "{}", requests[2].last().text);
    assert!(requests[3].last().text.contains("haystack"), "{}", requests[3].last().text);
    let fuel = project.records("s", "run").iter().map(|run| run["fuel"].as_u64().unwrap()).max();
    assert!(fuel < Some(1_800_000_000), "{fuel:?}");
}
