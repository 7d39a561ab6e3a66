//! Models that stand in for another, and the headers and keys that each is sent.

use super::*;

#[test]
fn a_fallback_takes_over_in_mid_session_and_people_are_told() {
    let first = Provider::builder().key("first-key").start(|request| match request.last().text.as_str() {
        "two" => Answer::text("Half an ans").and_error("overloaded_error", "Busy"),
        _ => Answer::default().and_reasoning("Hmm").and_text("First."),
    });
    let second = Provider::builder().key("second-key").start(|_| Answer::text("Second."));
    let more = format!(
        "api_key = {{ file = 'first' }}\nheaders = {{ x-title = 'shop' }}\nfallback = ['spare']\n\
         [models.spare]\nprovider = 'openai'\nname = 'spare'\nbase_url = '{}'\napi_key = {{ file = 'second' }}",
        second.base_url()
    );
    let project = agent(&first, "anthropic", &more);
    project.write("first", "first-key");
    project.write("second", "second-key");
    assert_eq!(["one", "two", "three"].map(|text| say(&project, text)), ["First.", "Second.", "First."]);

    let cells = json!(transcript(&project, &["--full"])).to_string();
    assert_says(&cells, &["The fallback `spare` answered, since the default model failed"]);
    assert!(!cells.contains("Half an ans"), "{cells}");
    let [request] = &second.requests()[..] else { panic!("{} requests", second.count()) };
    let sent = format!("{:?} {}", request.headers, request.raw);
    assert!(!sent.contains("first-key") && !sent.contains("x-title"), "{sent}");
    assert_sound(&first);
    assert_sound(&second);
}

#[test]
fn a_header_may_carry_the_key_and_is_then_a_secret() {
    let provider = Provider::builder().key("gateway-key").start(|request| {
        let [key, team, title] = ["authorization", "x-team", "x-title"].map(|name| &request.headers[name]);
        Answer::text(format!("{key}, {team}, {title}"))
    });
    let more = "headers = { Authorization = 'Bearer {{secret:gate}}', x-team = { file = 'team' }, x-title = 'shop' }\n\
                [secrets]\ngate = { file = 'gate', hosts = ['127.0.0.1'] }";
    let project = agent(&provider, "openai", more);
    project.write("gate", "gateway-key\n");
    assert_says(&project.run(&["send", "waits", "hello"]).exits(3).stdout, &["need-credential"]);
    assert_says(&project.status("waits"), &["model.headers.x-team"]);
    project.write("team", "team-token");
    assert_eq!(say(&project, "hello"), "Bearer [redacted], [redacted], shop");
    assert_eq!(provider.requests()[0].headers["x-team"], "team-token");
}

#[test]
fn the_list_of_models_is_asked_for_with_the_headers() {
    let provider = Provider::builder().key("gateway-key").models(&["mock-2"]).start(|_| Answer::text("No."));
    let project = agent(&provider, "anthropic", "headers = { x-api-key = { file = 'key' } }");
    project.write("key", "gateway-key");
    assert_says(&project.run(&["send", "s", "hello"]).stdout, &["shut down", "the server offers mock-2"]);
}
