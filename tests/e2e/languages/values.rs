//! No value is lost in silence on its way into JSON, on the programs in `tests/conformance/values`.

use super::*;

fn served(language: &str, more: &str) -> Served {
    let program = source("tests/conformance/values", language);
    let project = Project::new(&format!("[[mapper]]\nname = 'p'\ncomponent = '{program}'\n{more}"));
    let answer = json!({ "text": "Fine.", "usage": { "input_tokens": 1_000_000, "output_tokens": 0 } });
    project.write("script.jsonl", answer.to_string());
    Served::of(project)
}

fn everything() -> Value {
    json!({
        "aware": "2027-03-01T09:30:00.000001+05:30", "naive": "2027-03-01T09:30:00", "day": "2027-03-01",
        "clock": "23:59:01", "spans": ["P1DT2H3M4.5S", "-PT0.000001S", "PT0S", "PT10S"],
        "id": "12345678-1234-5678-1234-567812345678", "price": "19.90", "share": "2/3", "data": "AP8=",
        "path": "a/b.txt", "address": "192.0.2.1", "point": [1, "2027-03-02"], "access": 3, "queue": [2, 1],
        "counts": { "red": 2 }, "by_day": { "2027-03-03": 0.5 }, "by_number": { "1.5": true }, "visits": 4,
    })
}

fn everything_with(key: &str, value: Value) -> Value {
    let mut all = everything();
    all[key] = value;
    all
}

#[test]
fn python_values_make_a_round_trip_through_a_message_kv_and_a_step() {
    let served = served("python", "");
    let later = json!(["2027-03-02T11:33:04.500001+05:30", "59.70", 2, "date"]);
    let back = json!({ "same": true, "value": everything_with("visits", json!(5)), "later": later });
    assert_eq!(served.reply("s", "round", &everything()), back);
    assert_eq!(served.reply("s", "round", &everything_with("price", json!(0.1)))["later"][1], "0.3");

    for (key, value, wanted) in [
        ("aware", json!("2027-03-01"), "an ISO 8601 date and time at `aware`"),
        ("aware", json!("2027-03-01T00:00:00Z[No/Where]"), "an ISO 8601 date and time at `aware`"),
        ("spans", json!(["P1M"]), "an ISO 8601 duration such as \"P1DT12H\" at `spans[0]`"),
        ("price", json!("NaN"), "a decimal number at `price`"),
        ("price", json!("-Infinity"), "a decimal number at `price`"),
        ("by_number", json!({ "NaN": true }), "a number at `by_number`"),
        ("price", json!("much"), "a decimal number at `price`"),
        ("price", json!(0.123_456_789_012_345_6), "a string for a decimal number of over 15 digits"),
        ("data", json!("not base64"), "bytes in base64 at `data`"),
        (
            "by_number",
            json!({ "1": true, "1.0": false }),
            "keys that differ once they are read at `by_number`",
        ),
    ] {
        assert_says(&served.fault("round", &everything_with(key, value)), &[wanted]);
    }
}

#[test]
fn python_keeps_the_zone_of_a_time_that_it_stores() {
    let served = served("python", "");
    // The clocks go forward in the night between.
    let days = json!(["2027-03-27T12:00:00+01:00", "2027-03-28T12:00:00+02:00"]);
    assert_eq!(served.reply("s", "zone", &json!("2027-03-27T11:00:00Z")), json!([days, days]));
    assert_eq!(served.project.records("s", "kv-set")[0]["value"], "2027-03-27T12:00:00+01:00[Europe/Berlin]");
    // They go back, and this is the second time that it is half past two.
    assert_eq!(served.reply("s", "zone", &json!("2027-10-31T01:30:00Z"))[0][0], "2027-10-31T02:30:00+01:00");
}

#[test]
fn python_names_the_path_of_what_it_cannot_write() {
    let served = served("python", "");
    for (what, words) in [
        ("nan", "cannot write nan at `outer[1]`"),
        ("decimal", "the Decimal at `outer[1]`: Infinity is not a finite number"),
        ("complex", "the complex at `outer[1]`"),
        ("collision", "the key 1 at `outer[1]`"),
        ("mixed", "the key 1 at `outer[1]`"),
        ("none", "the key None at `outer[1]`"),
        ("tuple", "the key (1, 2) at `outer[1]`"),
        ("function", "the function at `outer[1]`"),
        ("generator", "the generator at `outer[1]`"),
        ("clock", "the time at `outer[1]`"),
    ] {
        assert_says(&served.fault("lose", &json!(what)), &[words, "main.py:"]);
    }
}

#[test]
fn python_captures_only_what_comes_back_as_it_was() {
    let served = served("python", "");
    assert_says(&served.fault("capture", &json!(7)), &["`next_day`", "at `local`, found 7", "main.py:"]);
    for (what, words) in [
        ("date", "the date at `anything[0]` would come back as str"),
        ("key", "the key 1 at `anything` would not come back"),
        ("subclass", "the Square at `shape` would come back as Shape"),
        ("tuple", "the tuple at `anything` would come back as list"),
        ("defaultdict", "the defaultdict at `anything.inner` would come back as dict"),
        ("enum", "the Size at `anything[0]` would come back as str"),
        ("maxlen", "the deque at `anything`: its `maxlen` would not come back"),
    ] {
        assert_says(&served.fault("change", &json!(what)), &[words, "main.py:"]);
    }
    assert_eq!(served.reply("s", "change", &json!("same")), json!([1, 2]));
}

#[test]
fn python_converts_a_body_once_and_a_captured_value_never() {
    let served = served("python", "");
    let prices = [(300, 600), (-5, 200)]
        .map(|(cents, doubled)| json!({ "cents": cents, "notes": ["converted"], "doubled": doubled }));
    assert_eq!(
        served.reply("s", "convert", &json!({ "cents": 3, "doubled": 1 })),
        json!([prices, "a", { "text": "ann" }, { "text": "bob" }])
    );
    assert_says(&served.fault("convert", &json!({ "cents": -1 })), &["never negative"]);
}

#[test]
fn python_converts_a_subclass_of_a_number_a_string_or_a_named_tuple_once() {
    assert_eq!(
        served("python", "").reply("s", "subclasses", &json!(3)),
        json!([
            ["Cents", 300],
            ["Tag", "#a"],
            ["Shifted", [2, "0001-01-01"]],
            ["Lower", "ann"],
            ["Cents", 200]
        ])
    );
}

#[test]
fn python_refuses_to_store_what_would_come_back_changed() {
    let served = served("python", "");
    for (what, words) in [
        ("kv", "the Price at `inner[0]`: it is built again when it is read"),
        ("then", "`cents` would go from 100 to 10000"),
        ("echo", "`cents` would go from 100 to 10000"),
        ("maxlen", "its `maxlen` would not come back"),
        ("field", "nothing in JSON tells `Charge` from `Refund` at `entries[0]`"),
        ("int", "the Cents: it is built again when it is read, and would go from 100 to 10000"),
        ("str", "the Tag at `tags[0]`: it is built again when it is read, and would go from '#a' to '##a'"),
        ("key", "the Tag at `#a`: it is built again"),
        ("tuple", "the Shifted at `[0]`: it is built again"),
        ("inner", "the Cents at `side`: it is built again"),
        ("text", "the str at `codes[0]` would come back as Decimal"),
        ("member", "the Refund at `entry` would come back as Charge"),
        ("attribute", "`nickname` is not a field of the Name at `name`"),
    ] {
        assert_says(&served.fault("store", &json!(what)), &[words, "main.py:"]);
    }
}

#[test]
fn python_reads_a_stored_union_as_the_member_that_was_stored() {
    let served = served("python", "");
    let transfer = json!({ "amount": "5", "to": "ann" });
    assert_eq!(
        served.reply("s", "choose", &json!(null)),
        json!([["str", "007"], ["Decimal", "7"], ["Colour", "red"], ["Transfer", transfer]])
    );
    for (what, class) in [("wider", "Transfer"), ("fallback", "Charge"), ("padded", "str")] {
        assert_eq!(served.reply("s", "read", &json!(what)), class);
    }
    for (what, words) in [("records", "`Charge` from `Refund`"), ("strings", "`Decimal` from `str`")] {
        assert_says(&served.fault("read", &json!(what)), &["the key `k`", words]);
    }
}

#[test]
fn python_work_has_its_input_as_it_was_when_the_work_was_made() {
    let results = json!([{ "pages": [1], "edited": 1 }, { "side": 1 }, { "pages": [2] }, { "side": 2 }]);
    let requests = json!([[{ "pages": [1] }, { "page": "1" }], [{ "pages": [2] }, { "page": "2" }]]);
    assert_eq!(served("python", "").reply("s", "pages", &json!(null)), json!([results, requests]));
}

#[test]
fn javascript_names_the_path_of_what_it_cannot_write() {
    let served = served("js", "");
    for (what, words) in [
        ("nan", "NaN"),
        ("infinity", "-Infinity"),
        ("undefined", "undefined"),
        ("function", "a function"),
        ("symbol", "a symbol"),
        ("error", "RangeError"),
        ("regexp", "RegExp"),
        ("bytes", "Uint8Array"),
        ("buffer", "ArrayBuffer"),
        ("invalid-date", "an invalid Date"),
        ("object-key", "neither a string nor an integer"),
        ("collision", "two keys"),
        ("private", "Money"),
        ("weak", "WeakMap"),
        ("iterator", "Iterator"),
        ("promise", "Promise"),
    ] {
        assert_says(&served.fault("write", &json!(what)), &["cannot write `outer[1]`", words, "main.ts:"]);
    }
    assert_says(&served.fault("write", &json!("in-map")), &["`outer[1].inner[0]`"]);
}

#[test]
fn javascript_captures_only_what_comes_back_as_it_was() {
    let served = served("js", "");
    for (what, written) in [
        ("date", json!("1970-01-01T00:00:00.000Z")),
        ("map", json!({ "1": u64::MAX })),
        ("set", json!(["a", "b"])),
        ("instance", json!({ "x": 1 })),
        ("to-json", json!("EUR 0.05")),
        ("large", json!(1_152_921_504_606_847_000_u64)),
    ] {
        assert_eq!(served.reply("s", "write", &json!(what))["outer"][1], written);
        assert_says(
            &served.fault("capture", &json!(what)),
            &["`captured.value`", "would come back", "main.ts:"],
        );
    }
    assert_eq!(served.reply("s", "capture", &json!("absent")), json!({}));
}

#[test]
fn javascript_names_each_misspelt_option() {
    let served = served("js", "");
    let builders = ["echo", "timer", "inbox", "child", "program", "ask", "shell", "http", "model"];
    let others = ["spawn", "join", "Work", "retry", "needContext", "notice", "delete", "Control", "Tool"];
    for owner in builders.into_iter().chain(others) {
        let words = format!("`{owner}` has no `typo`: it takes ");
        assert_says(&served.fault("misspell", &json!(owner)), &[&words, "main.ts:"]);
    }
}

#[test]
fn a_program_reads_its_cost() {
    let model = "allow = ['model']\n[model]\nprovider = 'script'\nfile = 'script.jsonl'\n\
                 price = { input = 2.5, output = 1.0 }";
    for language in ["python", "js"] {
        assert_eq!(served(language, model).reply("s", "cost", &json!(null)), json!([true, [2.5, 0]]));
    }
}

#[cfg(feature = "plugins")]
#[test]
fn a_python_tool_describes_and_reads_those_types() {
    use crate::provider::{Answer, Provider};

    let booking = json!({
        "at": "2027-03-01T09:30:00Z", "length": "PT90M", "price": "1.50", "scan": "", "point": [1, "2027-03-02"],
        "id": "12345678-1234-5678-1234-567812345678",
    });
    let provider = Provider::start(move |request| match request.number {
        0 => Answer::call("x_end", booking.clone()),
        _ => Answer::text(&request.last().text),
    });
    let project = Project::new(&format!(
        "[[mapper]]\nname = 'agent'\ncomponent = 'builtin:agent'\nallow = ['model', 'x_*']\n\
         [plugin.x]\ncomponent = '{}'\n\
         [model]\nprovider = 'openai'\nname = 'mock'\ncontext_window = 100000\nbase_url = '{}'",
        source("tests/conformance/values", "python"),
        provider.base_url()
    ));
    assert_says(&project.run(&["send", "s", "When?"]).reply(), &["2027-03-01T11:00:00+00:00"]);

    let tools = provider.last_request().body["tools"].take();
    let tool = tools.as_array().unwrap().iter().find(|tool| tool["function"]["name"] == "x_end").unwrap();
    let properties = &tool["function"]["parameters"]["properties"];
    for (name, format) in [("at", "date-time"), ("length", "duration"), ("id", "uuid")] {
        assert_eq!(properties[name], json!({ "type": "string", "format": format }));
    }
    assert_eq!(properties["scan"], json!({ "type": "string", "contentEncoding": "base64" }));
    assert_eq!(properties["price"]["type"], "string");
    assert_eq!(properties["point"]["prefixItems"][1]["format"], "date");
}
