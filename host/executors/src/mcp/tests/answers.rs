//! Results with something odd in them, and answers that cannot be read.

use super::*;

fn raw(raw: &str) -> Value {
    json!({ "raw": raw })
}

fn result(json: &str) -> Value {
    raw(&format!(r#"{{"jsonrpc":"2.0","id":$ID,"result":{json}}}"#))
}

const NO_ID: &str = r#"{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"overloaded"}}"#;

#[tokio::test]
async fn text_and_structured_content_are_both_kept_and_neither_twice() {
    for rig in Rig::odd(json!({})).await {
        for (texts, data, added) in [
            (&["2 found"][..], json!({ "ids": [4, 7] }), "\n{\"ids\":[4,7]}"),
            (&["2"], json!({ "count": 2 }), "\n{\"count\":2}"),
            (&["{\"a\": 1}"], json!({ "a": 1, "b": 2 }), "\n{\"a\":1,\"b\":2}"),
            (&["Found:\n{ \"b\": 2,\n \"a\": 1 }"], json!({ "a": 1, "b": 2 }), ""),
            (&["hello"], json!({ "result": "hello" }), ""),
            (&["1", "{\"a\": 1}"], json!({ "result": [1, { "a": 1 }] }), ""),
        ] {
            let content = Vec::from_iter(texts.iter().map(|text| json!({ "type": "text", "text": text })));
            let mut answer = json!({ "result": { "content": content, "structuredContent": data } });
            let expected = texts.join("\n") + added;
            assert_eq!(ok(rig.say(answer.clone()).await), expected);
            answer["result"]["isError"] = true.into();
            assert_eq!(rig.say(answer).await, Attempt::failed("error", expected));
        }
        let exact = r#"{"z":12345678901234567890123,"a":1.10}"#;
        let sealed = rig.say(result(&format!(r#"{{"structuredContent":{exact}}}"#))).await;
        assert!(matches!(&sealed, Attempt::Ok(value) if value.as_str() == exact), "{sealed:?}");
        rig.servers.close().await;
    }
}

#[tokio::test]
async fn an_odd_block_or_odd_text_spoils_no_other() {
    for rig in Rig::odd(json!({})).await {
        for (answer, expected) in [
            (
                result(r#"{"content":[{"type":"video","uri":"v:1"},"plain",{"text":7}]}"#),
                "[video v:1]\nplain\n7",
            ),
            (
                result(r#"{"content":[{"type":"image","data":"!"},{"text":"a"}]}"#),
                "[image that is not Base64]\na",
            ),
            (result(r#"{"content":"bare","isError":"no","_meta":[]}"#), "bare"),
            (result("{\"content\":[{\"text\":\"a\\ud83d \u{ff} \\u0000\"}]}"), "a\u{fffd} \u{fffd} \0"),
            (result("{}"), ""),
            (raw(r#"{"id":"$ID","result":{"content":["quoted id"]},"error":null}"#), "quoted id"),
            (raw(r#"[{"jsonrpc":"2.0","id":$ID,"result":{"content":["batch"]}}]"#), "batch"),
            (raw(r#"working...{"jsonrpc":"2.0","id":$ID,"result":{"content":["late"]}}"#), "late"),
        ] {
            assert_eq!(ok(rig.say(answer).await), expected);
        }
        let image =
            r#"{"content":[{"type":"image","mimeType":"image/png","data":"data:image/png;base64,YW\nI"}]}"#;
        let sealed = rig.say(result(image)).await;
        assert!(matches!(&sealed, Attempt::Attached(_, images) if images[0].1 == b"ab"), "{sealed:?}");
        rig.servers.close().await;
    }
}

#[tokio::test]
async fn an_answer_that_cannot_be_read_ends_its_call_and_the_next_call_works() {
    let check = async |rig: Rig| {
        for (answer, why) in [
            (raw(NO_ID), "overloaded"),
            (raw(r#"{"jsonrpc":"2.0","id":null,"error":{"code":-32601,"message":"unknown"}}"#), "unknown"),
            (raw(r#"{"jsonrpc":"2.0","id":$ID,"error":"in a string"}"#), "in a string"),
            (raw(r#"{"jsonrpc":"2.0","id":$ID,"error":{"code":"E","message":"m","data":"cause"}}"#), "cause"),
            (raw(r#"{"jsonrpc":"2.0","id":$ID}"#), "no result and no error"),
            (raw(r#"{"jsonrpc":"2.0","id":"other","result":{}}"#), "has the id of"),
            (result(r#"{"structuredContent":NaN}"#), "is not JSON"),
            (result("null"), "not a tool's result"),
            (result(r#"{"resultType":"task"}"#), "of the type `task`"),
            (json!({ "raw": result("$PAD{}")["raw"], "pad": 33 << 20 }), "larger than 32 MiB"),
        ] {
            assert_failed(rig.say(answer).await, "error", why);
            assert_eq!(ok(rig.say(text("fine")).await), "fine");
        }
        rig.servers.close().await;
    };
    join_all(Rig::odd(json!({})).await.map(check)).await;
}

#[tokio::test]
async fn junk_on_stdout_and_an_error_with_no_id_leave_other_calls_alone() {
    let unknown = r#"{"jsonrpc":"2.0","id":null,"error":{"code":-32601,"message":"unknown"}}"#;
    let rig = Rig::at(ODD, false).await;
    rig.answer(&json!({ "notifications/initialized": raw(unknown) }));
    let junk = [
        "Listening \u{ff}",
        r#"{"level":"error","id":$ID,"error":"only a log"}"#,
        r#"got {"jsonrpc":"2.0","id":$ID,"method":"tools/call"}"#,
        r#"{"jsonrpc":"2.0","id":$ID,"result":{"content":["fine"]}}"#,
    ];
    assert_eq!(ok(rig.say(raw(&junk.join("\n"))).await), "fine");

    let slow = json!({ "after": "go", "result": { "content": ["slow"] } });
    let release = async {
        eventually(async || events(&rig.dir).contains("overloaded") && events(&rig.dir).contains("slow"))
            .await;
        fs::write(rig.dir.path().join("go"), "").unwrap();
    };
    let (slow, lost, ()) = tokio::join!(rig.say(slow), rig.say(raw(NO_ID)), release);
    assert_eq!(ok(slow), "slow");
    assert_failed(lost, "error", "overloaded");
    rig.servers.close().await;
}

#[tokio::test]
async fn any_http_response_ends_its_call_in_plain_words() {
    let rig = Rig::at(ODD, true).await;
    let stream = json!({ "content-type": "text/event-stream" });
    for (status, headers, body, why) in [
        (503, json!({}), NO_ID, "it answered 503 Service Unavailable: overloaded"),
        (400, json!({}), NO_ID, "it answered 400 Bad Request: overloaded"),
        (502, json!({ "content-type": "text/html" }), "<h1>Down</h1>", "502 Bad Gateway: <h1>Down</h1>"),
        (401, json!({ "www-authenticate": "Bearer" }), "", "401 Unauthorized (set `headers`"),
        (307, json!({ "location": "/mcp/?key=sesame" }), "", "set `url` to /mcp/)"),
        (202, json!({}), "", "202 Accepted with no MCP message"),
        (200, stream.clone(), &format!("event: error\ndata: {NO_ID}"), "overloaded"),
        (200, stream.clone(), "id: 1\ndata: {\"result\":{\"content\n\n", "is not JSON"),
        (200, stream.clone(), "id: 1\nretry: 1\ndata:\n\n", "closed the connection"),
        (200, stream.clone(), "no issuer is set", "closed the connection"),
    ] {
        let attempt = rig.say(json!({ "status": status, "headers": headers, "raw": body })).await;
        assert_failed(attempt, "error", why);
    }
    let events = ": hello\r\n\r\ndata: ping\r\n\r\ndata: {\"id\":$ID,\r\ndata: \"result\":{\"content\":[\"a\\ud83d\"]}}\r\n\r\n";
    assert_eq!(ok(rig.say(json!({ "headers": stream, "raw": events })).await), "a\u{fffd}");
}

#[tokio::test]
async fn an_answer_with_no_id_on_a_resumed_stream_ends_the_call_whose_stream_it_is() {
    let rig = Rig::at(ODD, true).await;
    let stream = |raw: &str| json!({ "headers": { "content-type": "text/event-stream" }, "raw": raw });
    rig.answer(&json!({
        "GET a": stream(&format!("data: {NO_ID}\n\n")),
        "GET b": stream("data: {\"jsonrpc\":\"2.0\",\"result\":{\"content\":[\"fine\"]}}\n\n"),
    }));
    let resumed = |id: &str| rig.say(stream(&format!("id: {id}\nretry: 1\ndata:\n\n")));
    let (lost, fine) = tokio::join!(resumed("a"), resumed("b"));
    assert_failed(lost, "error", "overloaded");
    assert_eq!(ok(fine), "fine");
}

#[tokio::test]
async fn c3_only_the_credentials_in_a_servers_url_are_hidden() {
    let dir = tempfile::tempdir().unwrap();
    let (_listener, port) = listen(ODD, &dir).await;
    for (rest, shown) in [("toolsets=all", "toolsets=all"), ("key=sesame7", "key=[redacted]")] {
        let rig = Rig::new(&format!("url = 'http://0123456789abcdef@127.0.0.1:{port}/mcp?{rest}'"));
        assert_eq!(ok(rig.say(text("fine")).await), "fine");
        let redactor = rig.config.secrets.redactor();
        assert_eq!(redactor.text(&format!("0123456789abcdef {rest}")), format!("[redacted] {shown}"));
    }
}

#[tokio::test]
async fn a_handshake_that_fails_says_why_in_plain_words() {
    for (answer, why) in [
        (
            json!({ "status": 401, "raw": "" }),
            "it answered 401 Unauthorized (set `headers` to credentials that it accepts; flatrun does not sign in with OAuth)",
        ),
        (json!({ "status": 503, "raw": NO_ID }), "it answered 503 Service Unavailable: overloaded"),
        (result("{}"), "its answer is not an MCP handshake"),
        (result(r#"{"protocolVersion":"1999"}"#), "it speaks a revision of MCP that flatrun does not: 1999"),
    ] {
        let rig = Rig::at(ODD, true).await;
        rig.answer(&json!({ "server/discover": answer, "initialize": answer }));
        let expected = Attempt::failed("error", format!("the MCP server `m` cannot be reached: {why}"));
        assert_eq!(rig.call("m_say").await, expected);
    }
}

#[tokio::test]
async fn a_call_is_sent_again_only_so_often_and_only_if_it_needs_no_input() {
    let rig = Rig::at(ODD, false).await;
    let mut again = json!({ "result": { "resultType": "input_required", "requestState": "s" } });
    assert_failed(rig.say(again.clone()).await, "error", "no result after 10 requests");
    again["result"]["inputRequests"] = json!({ "a": { "method": "elicitation/create" } });
    assert_failed(rig.say(again).await, "error", "it asks for input");
    assert_eq!(events(&rig.dir).matches("tools/call").count(), 11);

    let mismatch = raw(r#"{"jsonrpc":"2.0","id":$ID,"error":{"code":-32020,"message":"header"}}"#);
    assert_eq!(ok(rig.say(json!({ "tries": [mismatch, text("second")] })).await), "second");
    assert_eq!(events(&rig.dir).matches("tools/list").count(), 2);
    assert_failed(rig.say(mismatch).await, "error", "header");
    rig.servers.close().await;
}

#[tokio::test]
async fn a_session_that_the_server_has_lost_is_opened_again() {
    let rig = Rig::at(ODD, true).await;
    let handshake =
        json!({ "result": { "protocolVersion": "2025-06-18" }, "headers": { "mcp-session-id": "1" } });
    let lost = json!({ "status": 400, "raw": NO_ID });
    rig.answer(&json!({ "initialize": handshake, "ping": lost }));
    assert_eq!(ok(rig.say(json!({ "tries": [{ "status": 404, "raw": "" }, text("again")] })).await), "again");
    // Many servers say 400 where the protocol asks for 404.
    assert_failed(rig.say(lost).await, "error", "400 Bad Request");
    assert_eq!(ok(rig.say(text("fine")).await), "fine");
    assert_eq!(events(&rig.dir).matches(r#""initialize""#).count(), 3);
}
