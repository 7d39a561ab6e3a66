//! Several agents in one mapper, which hand over and delegate to each other.

use super::*;

const SHOP: &str = "
    [[mapper]]
    name = 'agent'
    component = 'builtin:agent'
    topics = ['chat']
    allow = ['model', 'shell', 'ask', 'session']
    [mapper.settings]
    system = 'Triage.'
    tools = ['ask']
    [mapper.settings.agents.billing]
    description = 'Refunds and invoices.'
    system = 'Bill.'
    model = 'careful'
    tools = ['sh*', 'http']
    workspace = false
    [shell]
    approval = 'allow'
";

fn shop(provider: &Provider, format: &str) -> Project {
    let (format, api) = if format == "responses" { ("openai", "api = 'responses'\n") } else { (format, "") };
    let server = format!("provider = '{format}'\n{api}base_url = '{}'", provider.base_url());
    Project::new(&format!(
        "{SHOP}[model]\nname = 'mock'\n{server}\n[models.careful]\nname = 'big'\n{server}\n"
    ))
}

fn hand_over(to: &str) -> Answer {
    Answer::default().and_reasoning("Not for me.").and_call("hand_over", json!({ "agent": to }))
}

/// Hands over on a message such as `> billing`, and otherwise answers with its system prompt.
fn obedient(request: &Request) -> Answer {
    match request.last().text.strip_prefix("> ") {
        Some(name) => hand_over(name),
        None => Answer::text(&request.system),
    }
}

fn tools(request: &Request) -> Vec<&str> {
    let mut names: Vec<_> = request.tools.iter().map(String::as_str).collect();
    names.sort_unstable();
    names
}

#[test]
fn a_hand_over_changes_prompt_model_and_tools_and_outlasts_the_host() {
    for format in FORMATS {
        let provider = Provider::start(obedient);
        let project = shop(&provider, format);
        // Each `send` is a host of its own.
        let replies = ["> billing", "More.", "> main", "More."].map(|text| say(&project, text));
        assert_eq!(replies, ["Bill.", "Bill.", "Triage.", "Triage."]);

        let requests = provider.requests();
        let (main, billing) = (&requests[0], &requests[1]);
        assert_eq!([&main.model, &billing.model], ["mock", "big"]);
        assert_eq!(tools(main), ["ask", "compact", "delegate", "hand_over", "recall"]);
        // The mapper's `allow` lacks `http`.
        assert_eq!(tools(billing), ["compact", "hand_over", "recall", "shell", "shell_jobs"]);
        assert_says(&main.raw, &["billing: Refunds and invoices."]);
        assert_eq!(billing.messages[0].text, "> billing");
        assert!(requests[2].extends(billing), "{format}: {requests:#?}");
        assert!(provider.complaints().is_empty(), "{:?}", provider.complaints());
    }
}

#[test]
fn an_agent_with_shell_has_its_jobs_and_only_that_agent_is_told_of_the_folder() {
    let provider = Provider::start(obedient);
    let project = shop(&provider, "openai");
    project.reconfigure("['sh*', 'http']\n    workspace = false", "['shell']");
    project.write("AGENTS.md", "Refund in euros.");
    assert_says(&say(&project, "> billing"), &["Bill.", "Refund in euros."]);
    assert!(tools(&provider.last_request()).contains(&"shell_jobs"));
    assert_eq!(provider.requests()[0].system, "Triage.");
}

#[test]
fn a_tool_of_another_agent_is_not_run_even_beside_the_hand_over() {
    let provider = Provider::start(|request| match request.number {
        0 => hand_over("nobody")
            .and_call("hand_over", json!({ "agent": "billing" }))
            .and_call("hand_over", json!({ "agent": "billing" }))
            .and_call("shell", shell("touch by-main"))
            .and_call("session", json!({ "body": { "delegated_task": "Go.", "agent": "billing" } })),
        1 => Answer::call("shell", shell("touch by-billing")).and_call("ask", json!({ "question": "Sure?" })),
        _ => Answer::text("Done."),
    });
    let project = shop(&provider, "openai");
    assert_eq!(say(&project, "Go."), "Done.");
    assert!(project.path("by-billing").exists() && !project.path("by-main").exists());
    let requests = provider.requests();
    let [unknown, made, second, command, child] = results(&requests[1])[..] else { panic!("{requests:#?}") };
    assert_says(&unknown, &["only to `billing`"]);
    assert_says(&made, &["now the agent `billing`"]);
    assert!([second, command, child].iter().all(|result| result.contains("not run")), "{requests:#?}");
}

#[test]
fn a_delegate_runs_as_its_agent_on_the_mappers_topic_and_no_message_can_choose_one() {
    let provider = Provider::start(|request| match (request.system.as_str(), request.last().text.as_str()) {
        (_, "Refund me.") => Answer::call("delegate", json!({ "agent": "billing", "task": "Refund." })),
        (_, "Refund.") => Answer::call("shell", shell("echo refunded")),
        (system, last) => Answer::text(format!("{system} <{last}>")),
    });
    let project = shop(&provider, "anthropic");
    project.reconfigure("['chat']", "['support']");
    let send =
        |session: &str, body: &str| project.run(&["send", session, body, "--topic", "support"]).reply();
    assert_says_in_order(send("s", "Refund me.").as_str().unwrap(), &["Triage. <", "Bill. <", "refunded"]);
    let first = &provider.requests()[1];
    assert_eq!((first.messages.len(), first.model.as_str()), (1, "big"));
    assert_eq!(tools(first), ["compact", "recall", "shell", "shell_jobs"]);

    let body = |agent: &str| json!({ "delegated_task": "Go.", "agent": agent }).to_string();
    let work = project.records("s", "work-minted").into_iter().find(|it| it["executor"] == "session");
    let child = format!("s~{}", work.unwrap()["work"]);
    for (session, agent, stays) in [("new", "billing", "Triage."), (&child, "main", "Bill.")] {
        assert_says(&send(session, &body(agent)), &[stays, "delegated_task"]);
    }
}

#[test]
fn a_fork_keeps_the_agent_and_main_takes_over_from_one_that_is_dropped() {
    let provider = Provider::start(obedient);
    let project = shop(&provider, "openai");
    say(&project, "> billing");
    project.run(&["fork", "s", "f"]).exits(0);
    assert_eq!(project.run(&["send", "f", "More."]).reply(), "Bill.");
    assert_eq!(project.run(&["kv", "f", "agent"]).exits(0).line()["value"], "billing");
    project.reconfigure("agents.billing", "agents.accounts");
    assert_eq!(say(&project, "More."), "Triage.");
    let cells = json!(transcript(&project, &["--full"]));
    assert_says(&cells, &["`main` handed over to `billing`", "`billing` is no longer in the settings"]);
}

#[test]
fn agents_that_only_hand_over_abort_the_turn() {
    let provider =
        Provider::start(|request| hand_over(if request.system == "Bill." { "main" } else { "billing" }));
    let answer = shop(&provider, "openai").run(&["send", "s", "Go."]).exits(1).line();
    assert_says(&answer["reason"], &["5 times", "max_hand_overs"]);
    assert_eq!(provider.count(), 8);
}

#[test]
fn a_steer_during_a_hand_over_reaches_the_next_agent_in_one_call() {
    let provider = Provider::start(|request| match request.number {
        0 => hand_over("billing").hold(),
        _ => Answer::text(format!("{} <{}>", request.system, request.last().text)),
    });
    let (project, _host) = shop(&provider, "openai").served();
    let first = project.start(&["send", "s", "Refund me."]);
    provider.wait_for_holds(1);
    project.run(&["send", "s", "In euros.", "--delivery", "steer", "--no-wait"]).exits(0);
    provider.release();
    assert_eq!(first.wait().reply(), "Bill. <In euros.>");
    assert_eq!(provider.count(), 2);
}

#[test]
fn another_mapper_hears_of_a_hand_over() {
    let provider = Provider::start(|request| match request.number {
        0 => Answer::call("hand_over", json!({ "agent": "billing", "reason": "A refund." })),
        _ => Answer::text("Done."),
    });
    let project = shop(&provider, "openai");
    let listener = "[[mapper]]\nname = 'log'\ncomponent = 'log.js'\ntopics = []\nsignals = ['handed-over']";
    project.reconfigure("[shell]", &format!("{listener}\n[shell]"));
    project.write("log.js", "export function mapper(cx, event) { cx.set('heard', event.payload); }");
    say(&project, "Refund me.");
    let heard = project.run(&["kv", "s", "heard"]).exits(0).line()["value"].take();
    assert_eq!(heard, json!({ "from": "main", "to": "billing", "reason": "A refund." }));
}

#[test]
fn a_wrong_setting_is_named_before_any_call() {
    let provider = Provider::start(obedient);
    let project = shop(&provider, "openai");
    project.reconfigure("['sh*', 'http']", "'shell'");
    let answer = project.run(&["send", "s", "Go."]).exits(1).line();
    assert_says(&answer["reason"], &["`agents.billing.tools` must be a list"]);
    assert_eq!(provider.count(), 0);
}
