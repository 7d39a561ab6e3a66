//! Each agent's settings, and the tools that they leave it.

use flatrun_guest::Json;

use super::*;

#[test]
fn with_no_other_agents_a_call_has_the_input_that_it_always_had() {
    let delegate = concat!(
        r#"{"name":"delegate","description":"Hand a task to a new agent with your tools, and get its final "#,
        r#"answer.","parameters":{"properties":{"task":{"description":"The whole task: the agent sees "#,
        r#"nothing of this conversation.","type":"string"}},"required":["task"],"type":"object"},"#,
        r#""needs":"session"}],"workspace":""}"#,
    );
    for settings in [json!({"system": "s"}), json!({"system": "s", "agents": {}})] {
        let mut session = agent().with_settings(settings);
        let input = session.deliver(Message::new("support", "hi")).work()[0].input.to_string();
        assert!(input.ends_with(delegate) && !input.contains(r#""allow":["#), "{input}");
        let round = [hand_over("a", "x"), call("b", "delegate", json!({"task": "Count.", "agent": "x"}))];
        assert_eq!(executors(session.seal(0, calls(round))), ["hand_over", "session"]);
        assert_eq!(session.work()[1].input.as_str(), r#"{"body":"Count."}"#);
        assert!(session.keys().is_empty());
    }
}

#[test]
fn an_agent_takes_from_main_what_it_leaves_out_but_not_the_prompt() {
    let settings = json!({
        "system": "Triage.", "model": "small", "options": {"seed": 1}, "tools": ["faq"], "workspace": false,
        "output_schema": true,
        "agents": {
            "bare": {},
            "other_model": {"model": "big"},
            "full": {"options": {"seed": 2}, "tools": [], "workspace": true, "output_schema": "{}"},
        },
    });
    let [bare, other_model, full] =
        ["bare", "other_model", "full"].map(|name| request(&handed_to(name, settings.clone())));
    assert_eq!((bare.system, bare.model.as_deref(), bare.workspace), (None, Some("small"), None));
    assert_eq!(
        (bare.options, bare.allow.unwrap()),
        (Some(Json::new(json!({"seed": 1}))), vec!["faq".into()])
    );
    assert_eq!(bare.output_schema, Some(Json::new(true)));
    assert_eq!((other_model.model.as_deref(), other_model.options), (Some("big"), None));
    assert_eq!((full.options, full.allow), (Some(Json::new(json!({"seed": 2}))), Some(vec![])));
    assert_eq!((full.output_schema, full.workspace.is_some()), (Some(Json::new(json!({}))), true));
}

#[test]
fn a_call_outside_the_agents_tools_is_not_run() {
    let cases = [
        ("billing_*", vec!["billing_", "billing_refund"], vec!["billing", "x_billing_refund", "ask"]),
        ("*_read", vec!["files_read"], vec!["files_read_all"]),
        ("a*b*a", vec!["aba", "aXbYba"], vec!["ab", "aa", "a"]),
        ("ab*ba", vec!["abba"], vec!["aba"]),
        ("shell", vec!["shell", "shell_jobs"], vec!["shells", "session", "echo"]),
        ("*", vec!["ask", "http"], vec![]),
    ];
    for (pattern, run, refused) in cases {
        let round = run.iter().chain(&refused).map(|name| call(name, name, json!({"question": "Which?"})));
        let mut session = agent().with_settings(json!({"tools": [pattern]}));
        assert_eq!(request(session.send("hi")).allow, Some(vec![pattern.to_owned()]));
        assert_eq!(executors(session.seal(0, calls(round))), run);
        for name in refused {
            assert!(result(&session, name).unwrap_err().contains("not among the tools of the agent `main`"));
        }
    }
}

#[test]
fn tools_that_are_taken_away_during_a_model_call_are_not_run() {
    let mut session = agent();
    session.send("hi");
    let mut session = session.with_settings(json!({"tools": []}));
    let round = [
        call("a", "shell", json!({"command": "ls"})),
        call("b", "delegate", json!({"task": "Run ls."})),
        call("c", "recall", json!({"query": "hi"})),
    ];
    assert_eq!(executors(session.seal(0, calls(round))), ["model"]);
    assert_eq!(["a", "b", "c"].map(|id| result(&session, id).is_ok()), [false, false, true]);
}

#[test]
fn a_wrong_setting_is_named_at_the_first_message() {
    let of = |agent: Value| json!({"agents": {"billing": agent}});
    let cases = [
        (json!({"agents": ["billing"]}), "`agents` must be a table"),
        (json!({"agents": {"main": {}}}), "`agents.main` needs another name"),
        (json!({"agents": {"a b": {}}}), "`agents.a b` needs a name of"),
        (json!({"agents": {"": {}}}), "needs a name of"),
        (json!({"max_hand_overs": -1}), "`max_hand_overs` must be a whole number"),
        (json!({"delegate_to": ["biling"]}), "`delegate_to` names `biling`, but the agents are `main`"),
        (of(json!("Refunds.")), "`agents.billing` must be a table"),
        (
            of(json!({"prompt": ""})),
            "`agents.billing.prompt` is unknown: its table takes `description`, `sys",
        ),
        (of(json!({"max_rounds": 1})), "`agents.billing.max_rounds` is unknown"),
        (of(json!({"tools": "billing_*"})), "`agents.billing.tools` must be a list of patterns"),
        (of(json!({"output_schema": "{"})), "`agents.billing.output_schema` is a string, but not JSON"),
        (of(json!({"hand_over_to": ["x"]})), "hand_over_to` names `x`, but the agents are `main`, `billing`"),
        (of(json!({"hand_over_to": ["billing"]})), "cannot hand over to itself"),
    ];
    for (settings, words) in cases {
        let mut session = agent().with_settings(settings);
        let reason = session.send("hi").fault_reason();
        assert!(reason.contains(words), "{reason}");
    }
}
