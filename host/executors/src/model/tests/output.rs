//! Replies that must fit a schema.

use super::*;

fn asking_for(schema: Value) -> Work {
    Work::with(json!({"system": "Be brief.", "output_schema": schema}))
}

fn city() -> Value {
    json!({
        "type": "object", "required": ["name"], "additionalProperties": false,
        "properties": {"name": {"$ref": "#/$defs/name"}, "size": {"type": "integer"}, "founded": {"format": "date"}},
        "$defs": {"name": {"type": "string", "maxLength": 20}},
    })
}

async fn seal_of(schema: Value, answer: Answer) -> Value {
    ok(asking_for(schema).given(Format::OpenAi, answer).await)
}

#[tokio::test]
async fn the_model_is_told_the_schema_and_keeps_its_tools() {
    for format in FORMATS {
        let request = asking_for(city()).request(format).await;
        assert!(request.system.starts_with("Be brief.\n\n"), "{}", request.system);
        assert!(request.system.ends_with(&city().to_string()), "{}", request.system);
        assert_eq!(request.tools, ["read", "write"]);
    }
    let seal = seal_of(city(), Answer::text("Looking.").and_call("read", "{}")).await;
    assert_eq!((seal.get("output"), seal.get("invalid_output")), (None, None));
    let seal = ok(given(Format::OpenAi, Answer::text("{}")).await);
    assert_eq!((seal.get("output"), seal.get("invalid_output")), (None, None));
}

#[tokio::test]
async fn a_reply_that_fits_is_sealed_as_a_value_with_or_without_a_fence() {
    let value = r#"{"name": "a:\"```"}"#;
    for form in [
        "@",
        " \n@\n",
        "```json\n@\n```",
        "```\r\n@\r\n```\n",
        "````JSON\n@\n````",
        "~~~\n@\n~~~",
        "```json @```",
    ] {
        let text = form.replace('@', value);
        let seal = seal_of(city(), Answer::text(&text)).await;
        assert_eq!((&seal["output"], &seal["text"]), (&json!({"name": "a:\"```"}), &json!(text)), "{seal}");
        assert_eq!(seal.get("invalid_output"), None);
    }
    for (text, value) in [("null", json!(null)), ("```12\n```", json!(12)), ("```\ntrue\n```", json!(true))] {
        assert_eq!(seal_of(json!(true), Answer::text(text)).await.get("output"), Some(&value));
    }
    let exact = r#"{"z":1.50,"a":18446744073709551616}"#;
    let attempt = asking_for(json!({})).given(Format::OpenAi, Answer::text(exact)).await;
    assert!(matches!(&attempt, Attempt::Ok(seal) if seal.as_str().contains(exact)), "{attempt:?}");
}

#[tokio::test]
async fn a_reply_that_does_not_fit_says_why() {
    let long = json!({"name": "x".repeat(100_000)}).to_string();
    let cases = [
        (Answer::text(r#"{"size": "big"}"#), r#"at /size: "big" is not of type "integer""#),
        (Answer::text(r#"{"size": "big"}"#), r#""name" is a required property"#),
        (Answer::text(r#"{"name": "Ur", "founded": "long ago"}"#), "at /founded"),
        (Answer::text(long), "at /name: the value is longer than 20 characters"),
        (Answer::text(r#"{"name": 1, "name": "Ur"}"#), "same key twice"),
        (Answer::text(r#"I do not know. It might be {"name": "Ur"}"#), "not valid JSON"),
        (Answer::text(r#"{"name": "Ur"} {"name": "Kish"}"#), "not valid JSON"),
        (Answer::text("[".repeat(5000) + &"]".repeat(5000)), "nested deeper"),
        (Answer::text("```"), "not valid JSON"),
        (Answer::default(), "not valid JSON"),
        (Answer::text(r#"{"name": "Ur"}"#).cut_off(), "cut off"),
        (deltas([json!({"refusal": r#"{"name": "Ur"}"#})]), "refused"),
    ];
    for (answer, why) in cases {
        let seal = seal_of(city(), answer).await;
        assert!(seal.get("output").is_none(), "{seal}");
        assert!(seal["invalid_output"].as_str().unwrap().contains(why), "{why}: {}", seal["invalid_output"]);
    }
}

#[tokio::test]
async fn a_bad_schema_fails_before_any_request_and_nothing_is_fetched() {
    let provider = always(Answer::text("1"));
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("schema.json");
    std::fs::write(&file, "{}").unwrap();
    let cases = [
        (json!({"type": "text"}), "at /type"),
        (json!({"pattern": "("}), "regex"),
        (json!("object"), "not a usable JSON Schema"),
        (json!({"$ref": "#/$defs/gone"}), "gone"),
        (json!({"$ref": format!("{}/models", provider.base_url())}), "/models"),
        (json!({"$ref": format!("file://{}", file.display())}), "schema.json"),
        (json!({"description": "x".repeat(300_000)}), "256 KiB"),
    ];
    for (schema, why) in cases {
        let attempt = asking_for(schema).on(&models(config(Format::OpenAi, &provider))).await;
        assert_failed(attempt, "invalid-input", why);
    }
    assert_eq!(provider.count(), 0);
}

#[tokio::test]
async fn a_schema_that_refers_to_itself_or_far_down_a_chain_is_checked() {
    let tree = json!({"type": "array", "items": {"$ref": "#"}});
    let deep = "[".repeat(100) + &"]".repeat(100);
    assert!(seal_of(tree.clone(), Answer::text(deep)).await.get("output").is_some());
    assert!(seal_of(tree, Answer::text("[[1]]")).await.get("invalid_output").is_some());
    assert_eq!(seal_of(json!({"allOf": [{"$ref": "#"}]}), Answer::text("1")).await["output"], 1);

    let link = |n: usize| (n.to_string(), json!({"$ref": format!("#/$defs/{}", n + 1)}));
    let mut chain: serde_json::Map<_, _> = (0..5000).map(link).collect();
    chain.insert("5000".to_owned(), json!({"type": "string"}));
    let seal = seal_of(json!({"$ref": "#/$defs/0", "$defs": chain}), Answer::text("1")).await;
    assert!(seal["invalid_output"].as_str().unwrap().contains("string"), "{seal}");
}

#[tokio::test]
async fn no_schema_takes_the_hosts_stack_or_makes_errors_without_end() {
    let chain = |length: usize, link: fn(Value) -> Value, last: Value| {
        let link = |n: usize| (n.to_string(), link(json!({"$ref": format!("#/$defs/{}", n + 1)})));
        let links: serde_json::Map<_, _> =
            (0..length).map(link).chain([(length.to_string(), last)]).collect();
        json!({"$ref": "#/$defs/0", "$defs": links})
    };
    let list = json!({"type": "array", "items": {"$ref": "#"}});
    let deep = "[".repeat(120) + "1" + &"]".repeat(120);
    let cases = [
        (chain(100, |next| json!({"allOf": [next]}), list.clone()), "is not of type"),
        (chain(500, |next| json!({"allOf": [next]}), list.clone()), "breaks a rule"),
        (chain(2000, |next| json!({"allOf": [next]}), list.clone()), "nested too deep"),
        (chain(40, |next| json!({"allOf": [next, next]}), json!({"type": "null"})), "breaks a rule"),
        (json!({"anyOf": [list, list]}), "breaks a rule"),
    ];
    for (schema, why) in cases {
        let seal = seal_of(schema, Answer::text(&deep)).await;
        assert!(seal["invalid_output"].as_str().unwrap().contains(why), "{why}: {}", seal["invalid_output"]);
    }
}
