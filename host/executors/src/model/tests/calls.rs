//! Tool calls, however a server streams them.

use std::collections::HashSet;

use super::*;

fn fragment(index: Option<u64>, id: &str, name: &str, arguments: &str) -> Value {
    json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]})
}

/// The name and arguments of each call, once it is checked that all are valid and have their own id.
#[track_caller]
fn whole_calls(seal: &Value) -> Value {
    let calls = seal["calls"].as_array().unwrap();
    let ids: HashSet<_> = calls.iter().map(|call| call["id"].as_str().unwrap()).collect();
    assert!(ids.len() == calls.len() && !ids.contains(""), "{seal}");
    assert!(calls.iter().all(|call| call.get("invalid").is_none()), "{seal}");
    calls.iter().map(|call| json!([call["name"], call["arguments"]])).collect()
}

#[tokio::test]
async fn calls_are_whole_whatever_index_and_id_do() {
    // Each is given the number of the call, and of the fragment in it.
    let indexes: [fn(u64, u64) -> Option<u64>; 5] = [
        |call, _| Some(call),
        |_, _| Some(0),
        |_, _| None,
        |call, part| (part == 0).then_some(call),
        |call, part| Some(call * 3 + part),
    ];
    let ids: [fn(u64, u64) -> String; 5] = [
        |call, part| if part == 0 { format!("id{call}") } else { String::new() },
        |call, _| format!("id{call}"),
        |_, _| "same".to_owned(),
        |_, _| String::new(),
        |call, part| format!("id{call}-{part}"),
    ];
    for (index, id) in indexes.into_iter().flat_map(|index| ids.map(|id| (index, id))) {
        let fragments = (0..).zip(["read", "read", "write"]).flat_map(|(call, name)| {
            let parts =
                [(name, String::new()), ("", r#"{"n":{}"#.to_owned()), ("", format!(r#","m":{call}}}"#))];
            (0..)
                .zip(parts)
                .map(move |(part, (name, text))| fragment(index(call, part), &id(call, part), name, &text))
        });
        let fragments: Vec<_> = fragments.collect();
        let seal = ok(given(Format::OpenAi, deltas(fragments.clone())).await);
        let arguments = |call| json!({"n": {}, "m": call});
        let expected = json!([["read", arguments(0)], ["read", arguments(1)], ["write", arguments(2)]]);
        assert_eq!(whole_calls(&seal), expected, "{}", json!(fragments));
        assert_eq!(seal["finish"], "tool-calls", "though the server said stop");
    }
}

#[tokio::test]
async fn calls_are_whole_whatever_the_order_and_headers() {
    let (first, second) = (Some(0), Some(1));
    let (a, b) = (r#"{"a":1}"#, r#"{"b":2}"#);
    let streams: [&[_]; 7] = [
        &[
            (first, "x", "read", "{\"a\""),
            (second, "y", "read", "{\"b\""),
            (first, "", "", ":1}"),
            (second, "", "", ":2}"),
        ],
        &[
            (None, "x", "read", "{\"a\""),
            (None, "y", "read", "{\"b\""),
            (None, "x", "", ":1}"),
            (None, "y", "", ":2}"),
        ],
        &[
            (first, "x", "read", "{\"a\""),
            (first, "x", "read", ":1}"),
            (first, "x", "read", ""),
            (second, "y", "read", b),
        ],
        &[(first, "x", "read", "{\"a\""), (first, "y", "read", ":1}"), (second, "z", "read", b)],
        &[(first, "x", "", ""), (first, "", "read", a), (second, "y", "", ""), (second, "", "read", b)],
        &[(first, "x", "re", ""), (first, "", "ad", a), (second, "y", "read", b)],
        &[(None, "", "", ""), (None, "", "read", a), (None, "", "read", b)],
    ];
    for stream in streams {
        let answer = deltas(stream.iter().map(|&(index, id, name, text)| fragment(index, id, name, text)));
        let seal = ok(given(Format::OpenAi, answer).await);
        assert_eq!(whole_calls(&seal), json!([["read", {"a": 1}], ["read", {"b": 2}]]), "{stream:?}");
    }
}

#[tokio::test]
async fn blocks_are_whole_with_a_wrong_index_or_no_deltas() {
    let start = |input| {
        let block = json!({"type": "tool_use", "name": "read", "input": input});
        json!({"type": "content_block_start", "index": 0, "content_block": block})
    };
    let delta = |index: Option<u64>, text| json!({"type": "content_block_delta", "index": index, "delta": {"type": "input_json_delta", "partial_json": text}});
    let stream = [start(json!({"a": 1})), start(json!({})), delta(None, "{\"b\""), delta(Some(7), ":2}")];
    let seal = ok(given(Format::Anthropic, events(stream)).await);
    assert_eq!(whole_calls(&seal), json!([["read", {"a": 1}], ["read", {"b": 2}]]));
}

#[tokio::test]
async fn an_id_that_is_taken_is_replaced_the_same_way_on_each_attempt() {
    let ids = ["old", "squeezed", "new", "new", "", "a\nb"];
    let answer = ids.iter().fold(Answer::default(), |answer, id| answer.and_call_with_id(id, "read", "{}"));
    let work = Work::new([user("Go"), said("[read squeezed]"), called(&["old"]), result("old", "done")]);
    for format in FORMATS {
        let seal = ok(work.given(format, answer.clone()).await);
        assert_eq!(whole_calls(&seal).as_array().unwrap().len(), 6);
        let kept: Vec<_> = (0..6).filter(|&at| seal["calls"][at]["id"] == ids[at]).collect();
        assert_eq!(kept, [2]);
        assert_eq!(seal, ok(work.given(format, answer.clone()).await));
        let other = ok(Work { key: "1", ..work.clone() }.given(format, answer.clone()).await);
        assert_ne!(seal["calls"][4]["id"], other["calls"][4]["id"]);
    }
}

#[tokio::test]
async fn arguments_keep_their_order_and_digits_and_none_is_an_empty_object() {
    let exact = r#"{"z":18446744073709551616,"a":0.10}"#;
    for format in FORMATS {
        let answer = Answer::call("read", "").and_call("read", " ").and_call("write", exact);
        let attempt = given(format, answer).await;
        assert!(matches!(&attempt, Attempt::Ok(seal) if seal.as_str().contains(exact)), "{attempt:?}");
        let calls = whole_calls(&ok(attempt));
        assert_eq!([&calls[0][1], &calls[1][1]], [&json!({}); 2]);
    }
}

#[tokio::test]
async fn a_bad_call_is_marked_and_the_next_request_is_valid() {
    let good = || Answer::call("write", r#"{"a":1}"#);
    let cases = [
        (good().and_call("read", r#"{"path":"/et"#).cut_off(), "cut off"),
        (good().and_call("read", "").cut_off(), "cut off"),
        (good().and_call("read", r#"{"path":"/et"#), "could not be read"),
        (good().and_call("read", "[1]"), "not a JSON object"),
        (good().and_call("read", "null"), "not a JSON object"),
        (good().and_call("read", format!("{}1{}", r#"{"a":"#.repeat(200), "}".repeat(200))), "nested deeper"),
        (good().and_call("functions.rm -rf", "{}"), "no tool named \"functions.rm -rf\""),
    ];
    for format in FORMATS {
        for (answer, why) in cases.clone() {
            let mut work = Work::hello();
            let seal = ok(work.given(format, answer).await);
            assert!(seal["calls"][0].get("invalid").is_none(), "{seal}");
            assert!(seal["calls"][1]["invalid"].as_str().unwrap().contains(why), "{seal}");
            work.append(&seal);
            assert_eq!(work.request(format).await.messages[1].calls[1].arguments, "{}");
        }
    }
}

#[tokio::test]
async fn a_tool_with_an_unusual_name_is_offered_under_a_plain_one() {
    let work = Work { tools: vec!["files.read", "files/read", "files.read"], ..Work::hello() };
    for format in FORMATS {
        let provider = Provider::start(|request| Answer::call(&request.tools[1], "{}"));
        let seal = ok(work.on(&models(config(format, &provider))).await);
        assert_eq!(whole_calls(&seal), json!([["files.read", {}]]));
        assert_eq!(provider.requests()[0].tools.len(), 2);
    }
}
