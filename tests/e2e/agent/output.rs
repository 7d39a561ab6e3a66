//! Replies that must fit a schema.

use super::*;

const SCHEMA: &str = "{ type = 'object', required = ['count'], properties.count.type = 'integer' }";

fn agent_with(schema: &str, provider: &Provider, format: &str) -> Project {
    Project::new(
        &config(provider, format, "").replace("system =", &format!("output_schema = {schema}, system =")),
    )
}

#[test]
fn tools_work_a_misfit_is_mended_and_the_reply_is_the_value() {
    for format in FORMATS {
        let provider = model(|request| match request.number {
            0 => Answer::call("shell", shell("echo 3")),
            1 => Answer::text(r#"{"count": "three"}"#),
            _ => Answer::text("```json\n{\"count\": 3}\n```"),
        });
        assert_eq!(say(&agent_with(SCHEMA, &provider, format), "Count."), json!({ "count": 3 }));
        let requests = provider.requests();
        assert_says(&requests[0].system, &[r#""required":["count"]"#]);
        assert_says(&requests[2].last().text, &["not from the person", "at /count", "integer"]);
        assert_sound(&provider);
    }
}

#[test]
fn a_model_that_never_fits_aborts_the_turn_and_the_next_turn_has_its_own_tries() {
    let provider =
        model(|request| Answer::text(if request.number < 6 { "Three." } else { r#"{"count": 3}"# }));
    let project = agent_with(SCHEMA, &provider, "openai");
    let answer = project.run(&["send", "s", "Count."]).exits(1).line();
    assert_says(&answer["reason"], &["output_schema", "4 tries", "not valid JSON"]);
    assert_eq!((answer.get("reply"), provider.count()), (None, 4));
    assert_eq!(say(&project, "Again."), json!({ "count": 3 }));
}

#[test]
fn a_delegate_is_not_held_to_the_schema() {
    let provider = model(|request| match (request.messages[0].text.as_str(), request.last().role) {
        ("Count.", Role::User) => Answer::call("delegate", json!({ "task": "Name them." })),
        ("Count.", _) => Answer::text(json!({ "count": request.last().text.split(',').count() }).to_string()),
        _ => Answer::text("Ann, Bo"),
    });
    assert_eq!(say(&agent_with(SCHEMA, &provider, "openai"), "Count."), json!({ "count": 2 }));
    let child = &provider.requests()[1];
    assert!(child.last().text == "Name them." && !child.system.contains("Schema"), "{child:#?}");
}

#[test]
fn a_bad_schema_is_named_before_any_call() {
    let provider = model(|_| Answer::text("1"));
    let answer =
        agent_with("{ type = 'text' }", &provider, "openai").run(&["send", "s", "Go."]).exits(1).line();
    assert_says(&answer["reason"], &["invalid-input", "output_schema", "/type"]);
    assert_eq!(provider.count(), 0);
}

#[test]
fn a_case_has_its_made_up_replies_checked() {
    let provider = model(|_| Answer::text("unused"));
    let project = agent_with(SCHEMA, &provider, "openai");
    let case = r#"
        [[step]]
        send = "Count."
        [[step]]
        seal = "model"
        ok.text = '{"count": "three"}'
        expect.work = ["model"]
        [[step]]
        seal = "model"
        ok.text = '{"count": 3}'
        expect.reply = { count = 3 }
        [[step]]
        send = "Again."
        [[step]]
        seal = "model"
        ok = { text = '{"count": 3}', finish = "refusal", refusal = "Unsafe." }
        expect.abort = "refused to answer: Unsafe."
    "#;
    project.write("case.toml", case);
    assert_eq!(project.run(&["test", "--case", "case.toml"]).exits(0).line()["ok"], true);
}
