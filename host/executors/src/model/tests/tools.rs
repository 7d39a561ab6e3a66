//! A tool that a server would refuse is repaired, or left out and named.

use super::*;
use crate::model::prompt::plain_name;
use crate::model::tools::fit;

fn openai() -> ModelConfig {
    model_at(config::Provider::Responses, None)
}

fn tool(name: &str, schema: impl ToString) -> ToolSpec {
    let parameters = serde_json::from_str(&schema.to_string()).unwrap();
    ToolSpec { name: name.to_owned(), description: "Does it.".to_owned(), parameters }
}

fn fitted(config: &ModelConfig, tools: impl IntoIterator<Item = ToolSpec>) -> ModelContext {
    let mut context = ModelContext { tools: tools.into_iter().collect(), ..ModelContext::default() };
    fit(&mut context, config);
    context
}

#[track_caller]
fn repaired(config: &ModelConfig, schema: &Value) -> Value {
    let context = fitted(config, [tool("t", schema)]);
    assert!(context.notices.is_empty() && context.instructions.is_empty(), "{schema}: {:?}", context.notices);
    context.tools[0].parameters.read().unwrap()
}

fn with_property(schema: &Value) -> Value {
    json!({"type": "object", "properties": {"a": schema}})
}

fn also(keywords: Value) -> String {
    format!("It must also match this schema: {keywords}")
}

fn names(context: &ModelContext) -> Vec<&str> {
    context.tools.iter().map(|tool| tool.name.as_str()).collect()
}

#[test]
fn a_sound_schema_keeps_every_byte_and_a_mended_one_keeps_its_order() {
    let sound = r##"{"$schema":"http://json-schema.org/draft-07/schema#","properties":{"z":{"pattern":"^[a-z]+\\.txt$","type":"string"},"pattern":{"maximum":18446744073709551616,"default":{"type":7,"$ref":"x"}},"\u0061":{"anyOf":[{"$ref":"#/$defs/n"},{"$ref":"#"}]}},"x-own":1.10,"required":[],"type":"object","$defs":{"n":{"type":"null"}},"additionalProperties":false}"##;
    for config in [openai(), anthropic()] {
        assert_eq!(fitted(&config, [tool("t", sound)]).tools[0].parameters.as_str(), sound);
    }
    let odd = tool("t", r#"{"properties":{"z":{"type":"array","minItems":1},"a":{"minimum":1.10}}}"#);
    assert_eq!(
        fitted(&openai(), [odd]).tools[0].parameters.as_str(),
        r#"{"properties":{"z":{"type":"array","minItems":1,"items":{}},"a":{"minimum":1.10}},"type":"object"}"#
    );
}

#[test]
fn the_top_becomes_one_object_with_its_properties() {
    for schema in [
        json!(null),
        json!(true),
        json!({}),
        json!({"type": "object"}),
        json!({"type": ["object", "null"], "properties": [], "required": null}),
        json!({"type": "OBJECT", "properties": null, "$schema": "http://json-schema.org/draft-04/schema#"}),
    ] {
        assert_eq!(repaired(&openai(), &schema), json!({"type": "object", "properties": {}}), "{schema}");
    }
    let (text, number) = (json!({"type": "string"}), json!({"type": "number"}));
    let mistyped = json!({"type": "string", "properties": {"a": text}});
    assert_eq!(repaired(&openai(), &mistyped), with_property(&text));

    let by_id = json!({"properties": {"by": {"const": "id"}, "id": number}, "required": ["by", "id"]});
    let by_url = json!({"properties": {"by": {"const": "url"}, "url": text}, "required": ["url", "by"]});
    for keyword in ["oneOf", "anyOf"] {
        let branches = json!({keyword: [{"$ref": "#/$defs/id"}, by_url, {"type": "null"}]});
        let mut schema = branches.clone();
        schema["$defs"] = json!({"id": by_id});
        let by = json!({"anyOf": [{"const": "id"}, {"const": "url"}]});
        let expected = json!({
            "type": "object", "properties": {"by": by, "id": number, "url": text}, "required": ["by"],
            "$defs": {"id": by_id}, "description": also(branches),
        });
        assert_eq!(repaired(&anthropic(), &schema), expected);
    }
    let both =
        repaired(&openai(), &json!({"allOf": [by_id, {"properties": {"a": text}, "required": ["a"]}]}));
    assert_eq!((&both["required"], &both["properties"]["a"]), (&json!(["by", "id", "a"]), &text));

    let mut expected = by_id.clone();
    (expected["type"], expected["definitions"]) = (json!("object"), json!({"id": by_id}));
    let referring = json!({"$ref": "#/definitions/id", "definitions": {"id": by_id}});
    assert_eq!(repaired(&openai(), &referring), expected);

    for rest in
        [json!({"enum": [{}]}), json!({"not": {"required": ["a"]}}), json!({"allOf": [{"$ref": "#"}]})]
    {
        let expected = json!({"type": "object", "properties": {}, "description": also(rest.clone())});
        assert_eq!(repaired(&openai(), &rest), expected);
    }
}

#[test]
fn old_and_wrong_forms_are_rewritten_or_put_into_words() {
    let described = |schema: Value| (schema.clone(), json!({"description": also(schema)}));
    let text = json!({"type": "string"});
    for (given, expected) in [
        (json!(true), json!({})),
        (json!("str"), text.clone()),
        (json!({"type": ["int", "integer", null]}), json!({"type": ["integer", "null"]})),
        (json!({"type": ["array", "null"]}), json!({"type": ["array", "null"], "items": {}})),
        (json!({"minimum": 0, "exclusiveMinimum": true}), json!({"exclusiveMinimum": 0})),
        (json!({"maximum": 9, "exclusiveMaximum": false}), json!({"maximum": 9})),
        (
            json!({"items": [text], "additionalItems": false}),
            json!({"prefixItems": [text], "maxItems": 1, "items": {}}),
        ),
        (
            json!({"properties": {"b": {"required": true}}}),
            json!({"properties": {"b": {}}, "required": ["b"]}),
        ),
        (json!({"required": ["b", "b", 1], "description": null}), json!({"required": ["b"]})),
        (json!({"$id": "#/properties/a", "anyOf": [], "enum": []}), json!({})),
        described(json!({"type": "any"})),
        described(json!({"examples": "one", "maxLength": "10", "minItems": -1})),
        described(json!({"$ref": "#/$defs/gone"})),
        described(json!({"$ref": "#/properties/a"})),
        described(json!({"$ref": "https://schemas.example/a.json"})),
        described(json!({"pattern": "^(?!\\.)[a-z.]+$"})),
        described(json!({"pattern": "^\\p{L}+$"})),
        described(json!({"pattern": "^[\\w-.]+$"})),
        described(json!({"pattern": "^[a-z+$"})),
        described(json!({"patternProperties": {"(?<=a)": {}}})),
    ] {
        assert_eq!(repaired(&openai(), &with_property(&given)), with_property(&expected), "{given}");
    }
}

#[test]
fn a_reference_still_names_its_schema_after_that_has_moved() {
    let schema = json!({"oneOf": [
        {"properties": {"a": {"enum": [1, 2]}}},
        {"properties": {"b": {"$ref": "#/oneOf/0/properties/a"}}},
    ]});
    let validator = jsonschema::validator_for(&repaired(&openai(), &schema)).unwrap();
    assert!(validator.is_valid(&json!({"b": 2})) && !validator.is_valid(&json!({"b": 3})));

    let tree = repaired(&llama(), &with_property(&json!({"$ref": "#"})));
    let validator = jsonschema::validator_for(&tree).unwrap();
    assert!(!tree.to_string().contains(r##""#""##), "{tree}");
    assert!(validator.is_valid(&json!({"a": {"a": {}}})) && !validator.is_valid(&json!({"a": {"a": 1}})));
}

#[test]
fn what_only_some_servers_refuse_is_mended_only_for_them() {
    for keywords in [
        json!({"pattern": "\\S"}),
        json!({"pattern": "^[\\w-]+$"}),
        json!({"maxLength": 65536}),
        json!({"maximum": i64::MAX, "minimum": 1_u64 << 53}),
    ] {
        let schema = with_property(&keywords);
        assert_eq!(repaired(&openai(), &schema), schema);
        assert_eq!(repaired(&llama(), &schema), with_property(&json!({"description": also(keywords)})));
    }

    let schema = json!({
        "type": "object", "properties": {"a": {}, "ids[]": {}}, "required": ["ids[]", "a"], "additionalProperties": false,
    });
    let expected = json!({
        "type": "object", "properties": {"a": {}}, "required": ["a"], "additionalProperties": true,
        "description": also(json!({"properties": {"ids[]": {}}, "required": ["ids[]"]})),
    });
    let gateway = ModelConfig { name: Some("anthropic/claude".to_owned()), ..llama() };
    assert_eq!(
        [anthropic(), gateway, openai()].map(|it| repaired(&it, &schema)),
        [&expected, &expected, &schema].map(Value::clone)
    );

    let wordy = |bytes: usize| [ToolSpec { description: "é".repeat(bytes / 2), ..tool("t", "{}") }];
    let azure = model_at(config::Provider::OpenAi, Some("https://shop.openai.azure.com/openai/v1"));
    let ToolSpec { description, parameters, .. } = fitted(&azure, wordy(3000)).tools.remove(0);
    assert!(description.len() <= 1024 && parameters.as_str().contains(&"é".repeat(1500)));
    assert_eq!(fitted(&openai(), wordy(3000)).tools[0].description.len(), 3000);
    let description = fitted(&openai(), wordy(1 << 20)).tools.remove(0).description;
    assert!(description.len() == 16 << 10 && description.ends_with("é [cut]"));
}

#[test]
fn a_tool_that_cannot_be_mended_is_left_out_and_named() {
    let deep = format!("{}{{}}{}", r#"{"items":"#.repeat(5000), "}".repeat(5000));
    let twin = plain_name("a.b").into_owned();
    for (odd, why) in [
        (tool("odd", json!({"type": "string"})), "not an object"),
        (tool("odd", "false"), "not an object"),
        (tool("odd", "[]"), "not an object"),
        (tool("odd", r#"{"default": 1e999}"#), "not valid"),
        (tool("odd", with_property(&json!({"enum": Vec::from_iter(0..30_000)}))), "too large"),
        (tool("odd", deep), "too large"),
        (tool(&twin, "{}"), "same name"),
    ] {
        let name = format!("{:?}", odd.name);
        let context = fitted(&openai(), [tool("a.b", "{}"), odd, tool("last", "{}")]);
        assert_eq!(names(&context), ["a.b", "last"]);
        let ([notice], [line]) = (&context.notices[..], &context.instructions[..]) else { panic!("{why}") };
        assert!(notice.contains(why) && notice.contains(&name) && line.contains(&name), "{notice} {line}");
    }
}

#[test]
fn the_earlier_tools_stay_when_there_are_too_many_or_they_fill_the_window() {
    let tools = || {
        (0..300)
            .map(|number| tool(&format!("t{number:03}"), with_property(&json!({"title": "x".repeat(135)}))))
    };
    assert_eq!(fitted(&anthropic(), tools()).tools.len(), 300);
    for (config, kept, why) in [
        (openai(), 128, "at most 128"),
        (ModelConfig { context_window: 20_000, ..anthropic() }, 204, "half of its window"),
    ] {
        let context = fitted(&config, tools());
        assert_eq!(names(&context), Vec::from_iter(tools().take(kept).map(|tool| tool.name)));
        let notice = &context.notices[0];
        assert!(notice.contains(why) && notice.contains("\"t299\""), "{notice}");
        assert!(context.instructions[0].ends_with(&format!("and {} more.", 300 - kept - 32)));
    }
}

fn random_schema(rng: &mut fastrand::Rng, depth: u8) -> Value {
    const KEYWORDS: &str = "type properties required items prefixItems additionalItems additionalProperties oneOf anyOf \
        allOf not enum const $ref $defs $id $schema pattern patternProperties minimum exclusiveMinimum maxLength \
        dependencies dependentRequired if description examples a b[]";
    let leaves = json!([
        null,
        true,
        false,
        0,
        -1.5,
        "object",
        "array",
        "int",
        "a",
        "(?=",
        "#",
        "#/$defs/a",
        "#/properties/a",
        "#/oneOf/0",
        ["a", "a"],
        []
    ]);
    match rng.u8(..6) {
        _ if depth == 0 => rng.choice(leaves.as_array().unwrap()).unwrap().clone(),
        0 | 1 if depth < 4 => random_schema(rng, 0),
        2 if depth < 4 => (0..rng.u8(1..3)).map(|_| random_schema(rng, depth - 1)).collect(),
        3 if depth < 4 => json!({"a": random_schema(rng, depth - 1), "b[]": random_schema(rng, 0)}),
        _ => {
            let keywords = Vec::from_iter(KEYWORDS.split_whitespace());
            (0..rng.u8(1..6))
                .map(|_| (*rng.choice(&keywords).unwrap(), random_schema(rng, depth - 1)))
                .collect()
        }
    }
}

#[tokio::test]
async fn any_schema_of_an_object_is_mended_and_taken() {
    for (format, seed) in FORMATS.into_iter().flat_map(|format| (0..4).map(move |seed| (format, seed))) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let tools =
            Vec::from_iter((0..100).map(|number| tool(&format!("t{number}"), random_schema(&mut rng, 4))));
        let context = fitted(&anthropic(), tools.clone());
        context.notices.iter().for_each(|notice| assert!(notice.contains("not an object"), "{notice}"));
        for tool in &context.tools {
            // This also follows each reference, and compiles each pattern.
            let compiled = jsonschema::draft202012::new(&tool.parameters.read().unwrap());
            assert!(compiled.is_ok(), "seed {seed}: {}: {:?}", tool.parameters, compiled.err());
        }
        let request = accepted(format, model_cx(json!({}), ModelContext { tools, ..hello_context() })).await;
        assert!(request.tools.len() > 90 && request.tools.len() == context.tools.len(), "seed {seed}");
    }
}
