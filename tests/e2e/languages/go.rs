//! What only Go can get wrong, on the programs in `tests/conformance/go`.

use super::*;

fn served() -> Served {
    Served::new(&mapper("go-runtime", ""))
}

#[test]
fn the_hosts_answers_survive_the_collector_and_other_goroutines() {
    let served = served();
    served.reply("s", "fill", &json!(200));
    let read = served.reply("s", "collect", &json!(null));
    assert_eq!(read["right"], json!([200, 200, 200]));
    assert!(read["collections"].as_u64().unwrap() > 10, "{read}");
    assert_eq!(served.project.run(&["replay", "s"]).exits(0).line()["changed"], 0);

    // That takes two reads.
    let bytes = noise(1, (4 << 20) + 5);
    served.project.write("large.bin", &bytes);
    let sent = served.project.run(&["send", "t", "hi", "--topic", "digest", "--attach", "large.bin"]);
    assert_eq!(sent.reply(), sha256(&bytes));
}

#[test]
fn goroutines_run_and_one_that_is_left_is_dropped() {
    assert_eq!(served().reply("s", "goroutines", &json!(null)), 4950);
}

#[test]
fn garbage_is_collected_though_the_clock_stands_still() {
    assert_eq!(served().reply("s", "garbage", &json!(null)), 64 << 10);
}

#[test]
fn a_race_passes_over_failures_until_none_is_left() {
    let served = served();
    let winner = json!({ "Value": 7, "Index": 1, "Remaining": 0 });
    assert_eq!(served.reply("s", "race", &json!(["unknown", "echo"])), winner);
    assert_says(&served.reason("abort", "race", &json!(["unknown", "other"])), &["the work failed"]);
}

#[test]
fn a_reducer_keeps_proposals_in_a_step_of_its_own() {
    let path = component("go-runtime");
    let digest = sha256(std::fs::read(&path).unwrap());
    let served = Served::new(&mapper("go", &format!("[reducer]\ncomponent = '{path}'\nsha256 = '{digest}'")));
    served.send("s", "next", &json!({ "n": 1 })).exits(3);
    assert_eq!(served.project.run(&["settle", "s", "confirm"]).reply(), 2);
}

#[test]
fn time_zones_are_built_in() {
    // The clocks go forward in the night between.
    let days = json!(["2027-03-27T12:00:00+01:00", "2027-03-28T12:00:00+02:00", "2027-03-27T11:00:00Z"]);
    assert_eq!(served().reply("s", "zone", &json!("2027-03-27T11:00:00Z")), days);
}

#[test]
fn a_mistake_faults_with_its_line() {
    let served = served();
    for (misuse, words) in [
        ("nil", "nil pointer dereference"),
        ("goroutine", "panic: in a goroutine"),
        ("blocked", "deadlock"),
        ("timer", "a run never waits"),
        ("unexported", "the field hidden of main.private would be lost in JSON"),
        ("error", "of errors.errorString would be lost in JSON"),
        ("channel", "unsupported type: chan int"),
        ("key", "is not UTF-8"),
        ("limit", "`limit` must be an integer from 0 to 2**32 - 1, not -1"),
        ("cell", "exactly one field of a flatrun.Cell"),
        ("unlisted", "list flatrun.OnStep[Unlisted]() in main"),
        ("results", "one piece of work cannot be a flatrun.Results"),
        ("misspelt", "the method Failed of main.Misspelt must be"),
        ("twice", "the same label, `Unlisted`"),
    ] {
        assert_says(&served.fault("misuse", &json!(misuse)), &[words, "main.misuse", "src/main.go:"]);
    }
    assert_eq!(served.fault("misuse", &json!("returned")), "a plain error");
    assert_eq!(served.reason("abort", "misuse", &json!("wrapped")), "step two: gave up");
    for body in [json!(7), json!(null)] {
        assert_says(&served.fault("misuse", &body), &["the message on topic `misuse`", "of type string"]);
    }
}

#[test]
fn values_keep_their_digits_and_text_is_mended() {
    let kept = json!([awkward(), { "Shown": 1 }, "<&>", "a\u{fffd}b"]);
    assert_eq!(served().reply("s", "kept", &awkward()), kept);
}

#[test]
fn a_card_is_cut_between_characters() {
    let text = "🦀".repeat(50);
    let fitted = format!("{0}\n[…]\n{0}", "🦀".repeat(6));
    assert_eq!(served().reply("s", "fit", &json!(text)), json!([text, "🦀…", "…", fitted]));
}

#[test]
fn one_function_takes_the_events_that_no_handler_does() {
    let seals = json!([{ "index": 0, "seal": { "ok": null } }]);
    let joined = json!({ "after": { "raw": awkward() }, "seals": seals, "remaining": 0 });
    assert_eq!(served().reply("s", "other", &awkward()), json!({ "joined": joined }));
}

#[test]
fn a_plugin_checks_its_input_and_uses_its_grants() {
    let plugin = component("go-plugin");
    let table = format!("[plugin.g]\ncomponent = '{plugin}'\nwrite = {{ '/d' = 'data' }}");
    let project = Project::new(&mapper("go", &table));
    std::fs::create_dir(project.path("data")).unwrap();
    project.write("data/from", "12345");
    let case = r#"
        [[step]]
        call = "g_query"
        input = { page = 1, text = "t", data = "AP8=", parts = [{ IsFirst = true }] }
        expect.result = [
            { page = 1, text = "t", since = { "$json" = "null" }, data = "AP8=", parts = [{ IsFirst = true }] },
            "test",
            true,
        ]
        [[step]]
        call = "g_query"
        input = { page = 1, text = "t", parts = [{}] }
        expect = { failure = "invalid-input", reason = "missing field `parts.0.IsFirst`" }
        [[step]]
        call = "g_copy"
        input = { From = "/d/from", To = "/d/to" }
        expect.result = 5
        [[step]]
        call = "g_fail"
        input.How = "invalid"
        expect = { failure = "invalid-input", reason = "no such way" }
        [[step]]
        call = "g_fail"
        input.How = "panic"
        expect = { failure = "error", reason = "panic: a bug\n  at main.fail (src/main.go:" }
        [[step]]
        call = "g_fail"
        input.How = "else"
        expect = { failure = "error", reason = "it broke" }
    "#;
    project.write("case.toml", case);
    project.run(&["test", "--case", "case.toml"]).exits(0);
    assert_eq!(project.read("data/to"), "12345");
}

#[test]
fn a_model_is_shown_the_schema_of_a_tools_struct() {
    let site = Site::start(vec![response(400, "", b""); 4]);
    let project = Project::new(&format!(
        "[plugin.g]\ncomponent = '{}'\n\
         [[mapper]]\nname = 'agent'\ncomponent = 'builtin:agent'\nallow = ['model', 'g_query']\n\
         [model]\nprovider = 'openai'\nname = 'local'\nbase_url = 'http://{}/v1'",
        component("go-plugin"),
        site.host()
    ));
    project.run(&["send", "s", "hi"]).exits(1);
    // The host also asks the server about itself.
    let calls = site.requests().into_iter().filter(|it| it.head.starts_with("POST /v1/chat/completions"));
    let request: Value = serde_json::from_slice(&Vec::from_iter(calls)[0].body).unwrap();
    let mut tools = request["tools"]
        .as_array()
        .unwrap_or_else(|| panic!("{request}"))
        .iter()
        .map(|tool| &tool["function"]);
    let tool = tools.find(|tool| tool["name"] == "g_query").unwrap();
    let part = json!({
        "type": "object", "properties": { "IsFirst": { "type": "boolean" }, "next": {} },
        "required": ["IsFirst"],
    });
    let properties = json!({
        "page": { "type": "integer" },
        "text": { "type": "string", "description": "What to look for." },
        "since": { "type": "string", "format": "date-time" },
        "weights": { "type": "object", "additionalProperties": { "type": "number" } },
        "data": { "type": "string", "contentEncoding": "base64" },
        "parts": { "type": "array", "items": part },
    });
    assert_eq!(tool["description"], "Gives back its input.");
    let schema = json!({ "type": "object", "properties": properties, "required": ["text", "page"] });
    assert_eq!(tool["parameters"], schema);
}
