//! Folds, forks and changes of prompt, tools or model in mid-session.

use super::*;

/// Reasons before each answer. It runs a message that starts with `$`, and asks about one with `?`.
fn thinker(request: &Request) -> Answer {
    let thought = Answer::default().and_reasoning(&format!("thought {}", request.number));
    let last = request.last();
    match last.text.split_once(' ').filter(|_| last.role == Role::User) {
        _ if is_summary(request) => Answer::text("A summary."),
        Some(("$", command)) => thought.and_call("shell", shell(command)),
        Some(("?", question)) => thought.and_call("ask", json!({ "question": question })),
        _ => thought.and_text("Fine."),
    }
}

/// A window that no test here fills.
fn roomy(provider: &Provider, format: &str, more: &str) -> String {
    config(provider, format, more).replace(&format!("= {WINDOW}"), "= 100000")
}

fn thoughts(request: &Request) -> Vec<&str> {
    let texts = request.messages.iter().flat_map(|message| &message.reasoning);
    texts.map(String::as_str).filter(|text| text.starts_with("thought")).collect()
}

/// Takes a turn with one call, and gives its two requests. No request so far may have been refused.
#[track_caller]
fn turn(project: &Project, provider: &Provider) -> [Request; 2] {
    assert_eq!(say(project, "$ echo hello"), "Fine.");
    assert!(provider.complaints().is_empty(), "{:?}", provider.complaints());
    let [first, second] = provider.requests().last_chunk().unwrap().clone();
    assert!(second.extends(&first), "{}\n{}", first.raw, second.raw);
    assert!(!second.headers.contains_key("anthropic-beta"));
    [first, second]
}

#[test]
fn a_fold_or_a_new_prompt_or_tool_list_costs_only_the_thinking_that_is_bound_to_it() {
    for format in FORMATS {
        let provider = Provider::start(thinker);
        let first = roomy(&provider, format, SUMMARIZE);
        let (project, _host) = Project::new(&first).served();
        project.send_lines("s", format!("\"{}\"\n", "word ".repeat(80)).repeat(5)).exits(0);
        let [_, before] = turn(&project, &provider);
        let [same, _] = turn(&project, &provider);
        assert!(same.extends(&before));
        assert_eq!(same.raw.matches("signed.").count(), if format == "openai" { 0 } else { 7 });

        let reworded = first.replace(SYSTEM, "You are still under test.");
        let fewer_tools = reworded.replace("'http', ", "");
        for changed in [None, Some(reworded), Some(fewer_tools)] {
            match changed {
                Some(config) => project.configure(&config),
                None => drop(project.run(&["compact", "s"]).exits(0)),
            }
            let [first, second] = turn(&project, &provider);
            if format == "anthropic" {
                assert!(thoughts(&first).is_empty(), "{}", first.raw);
                assert_eq!(thoughts(&second), [format!("thought {}", first.number)]);
            }
        }
    }
}

#[test]
fn a_fork_keeps_the_reasoning_and_the_cache_of_its_parent() {
    for format in FORMATS {
        let provider = Provider::start(thinker);
        let project = Project::new(&roomy(&provider, format, ""));
        let [_, shared] = turn(&project, &provider);
        turn(&project, &provider);
        project.run(&["fork", "s", "f", "--turn", "1"]).exits(0);
        assert_eq!(project.run(&["send", "f", "Another way."]).reply(), "Fine.");
        let forked = provider.last_request();
        assert!(forked.extends(&shared) && provider.complaints().is_empty(), "{}", forked.raw);
        assert_eq!(forked.messages.iter().filter(|message| !message.reasoning.is_empty()).count(), 2);
    }
}

#[test]
fn a_session_moves_between_any_two_providers_with_a_call_open() {
    // Each one's ids are refused by another: for their characters, their length or their form.
    let start = |id: fn(usize) -> String, mistral| {
        let builder = if mistral { Provider::builder().mistral() } else { Provider::builder() };
        builder.start(move |request| {
            let thought = Answer::default().and_reasoning(&format!("thought {}", request.number));
            thought.and_call_with_id(&id(request.number), "ask", json!({ "question": "Go on?" }))
        })
    };
    let providers = [
        ("anthropic", "claude-opus-5-5", start(|n| format!("toolu_{n:058}"), false)),
        ("responses", "gpt-5.5", start(|n| format!("call_{n:045}"), false)),
        ("openai", "mock", start(|n| format!("functions.ask:{n:060}"), false)),
        ("openai", "mistral-large-latest", start(|n| format!("{n:09}"), true)),
    ];
    let of = |at: usize| {
        let (format, name, provider) = &providers[at];
        roomy(provider, format, "").replace("name = 'mock'", &format!("name = '{name}'"))
    };
    let project = Project::new(&of(0));
    project.run(&["send", "s", "Begin."]).exits(3);
    // Every one follows every other once.
    for (before, at) in [1, 0, 2, 0, 3, 1, 2, 1, 3, 2, 3, 0].into_iter().enumerate() {
        project.configure(&of(at));
        project.run(&["settle", "s", "confirm"]).exits(3);
        let provider = &providers[at].2;
        assert!(provider.complaints().is_empty(), "{:?}", provider.complaints());
        let sent = provider.last_request();
        assert_eq!(sent.messages.iter().flat_map(|message| &message.calls).count(), before + 1);
    }
    let to_claude = providers[0].2.requests();
    assert!(to_claude.windows(2).all(|pair| pair[1].extends(&pair[0])));
    assert_eq!(thoughts(&to_claude[3]), ["thought 0", "thought 1", "thought 2"]);
}

#[test]
fn a_loop_with_a_thinking_budget_goes_on_after_its_prompt_changes() {
    let provider = Provider::start(thinker);
    let budget = "options = { thinking = { type = 'enabled', budget_tokens = 10000 } }";
    let project = Project::new(&roomy(&provider, "anthropic", budget));
    project.run(&["send", "s", "? Sure?"]).exits(3);
    project.configure(&roomy(&provider, "anthropic", budget).replace(SYSTEM, "Be kind."));
    assert_eq!(project.run(&["settle", "s", "confirm"]).reply(), "Fine.");
    turn(&project, &provider);
    let requests = provider.requests();
    let types: Vec<_> = requests.iter().map(|request| &request.body["thinking"]["type"]).collect();
    assert_eq!(types, ["enabled", "disabled", "enabled", "enabled"]);
}

#[test]
fn thinking_that_held_a_secret_is_not_sent_back() {
    let provider = Provider::builder().key("sk-very-secret").start(|request| match request.number {
        0 => Answer::default().and_reasoning("thought of sk-very-secret").and_text("Hm."),
        _ => thinker(request),
    });
    let project = Project::new(&roomy(&provider, "anthropic", "api_key = { file = 'key' }"));
    project.write("key", "sk-very-secret\n");
    assert_eq!(say(&project, "Hi."), "Hm.");
    assert_eq!(thoughts(&turn(&project, &provider)[1]), ["thought 1"]);
}

#[test]
fn an_answer_that_runs_into_the_end_of_the_window_is_asked_for_again_after_a_fold() {
    for format in FORMATS {
        let provider = model(|request| match request.number {
            _ if is_summary(request) => Answer::text("A summary."),
            6 => Answer::text("Half").and_call("shell", shell("touch ran")).window_full().usage(3900, 100, 0),
            _ => Answer::text("Fine."),
        });
        let project = Project::new(&config(&provider, format, SUMMARIZE));
        project.send_six_turns();
        assert!(project.records("s", "compaction-committed").is_empty());
        assert_eq!(say(&project, "And now?"), "Fine.");
        assert_eq!(project.records("s", "compaction-committed").len(), 1);
        assert!(!project.path("ran").exists() && !provider.last_request().raw.contains("Half"));
    }
}
