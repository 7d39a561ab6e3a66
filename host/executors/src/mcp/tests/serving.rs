//! Servers that behave.

use super::*;

const REFERENCE: &str = ".toolchain/tools/node_modules/@modelcontextprotocol/server-everything/dist/index.js";

#[tokio::test]
async fn the_reference_server_gives_tools_text_progress_and_images() {
    let rig = Rig::new(&format!("command = ['node', '{}', 'stdio']\nstartup_ms = 120_000", made(REFERENCE)));
    let tools = rig.tools().await;
    assert!(tools.is_sorted() && tools.contains(&"m_get-sum".to_owned()), "{tools:?}");
    assert_eq!(ok(rig.server.run(rig.cx("m_echo", json!({ "message": "hé" }))).await), "Echo: hé");
    assert_failed(rig.server.run(rig.cx("m_get-sum", json!({ "a": "x" }))).await, "error", "Invalid");

    let mut cx = rig.cx("m_trigger-long-running-operation", json!({ "duration": 0.2, "steps": 2 }));
    let (mut shown, printed) = (watch(&mut cx), cx.printed.clone());
    ok(rig.server.run(cx).await);
    assert!(printed.text().starts_with("1/2\n"));
    assert_eq!(shown.recv().await.unwrap(), "1/2\n");

    let Attempt::Attached(text, images) = rig.call("m_get-tiny-image").await else { panic!("no image") };
    assert!(text.as_str().contains("[image image/png]"), "{text}");
    assert!(images.len() == 1 && images[0].0 == "image/png" && images[0].1.starts_with(b"\x89PNG"));
    rig.servers.close().await;
}

#[tokio::test]
async fn a_server_of_any_revision_starts_when_needed_and_lists_every_page_in_order() {
    for flag in ["plain", "modern", "strict"] {
        let rig = Rig::own(flag, "");
        assert_eq!(events(&rig.dir), "");
        let tools = rig.tools().await;
        assert_eq!(rig.servers.problems("s"), [""; 0], "{flag}");
        assert!(tools.len() == 10 && tools.is_sorted(), "{flag}: {tools:?}");
        assert!(tools[0].starts_with("m_a_b_"));
        assert_eq!(ok(rig.call(&tools[0]).await), ok(rig.call("m_pid").await));
        assert_failed(rig.call("m_fail").await, "error", "no such order");
        assert_failed(rig.call("m_none").await, "not-allowed", "no executor `m_none`");
        assert_failed(rig.server.run(rig.cx("m_pid", json!([]))).await, "invalid-input", "object");
        rig.servers.close().await;
    }
}

#[tokio::test]
async fn a_server_of_the_official_sdk_is_heard_told_the_session_and_asked_again() {
    made("tests/mcp/node_modules/@modelcontextprotocol/server");
    for over_http in [false, true] {
        let rig = Rig::at("tests/mcp/sdk-server.js", over_http).await;
        assert!(rig.offer().await.instructions.unwrap().ends_with("\n> Grow first."));
        let meta = ok(rig.call("m_meta").await);
        assert_eq!(meta["flatrun/session"], "s");
        assert_eq!(meta["flatrun/idempotency-key"], "0123456789abcdef".repeat(2));
        for (sender, told) in [("ada", json!("ada")), ("cli:root", json!(null))] {
            let cx = AttemptContext { sender: sender.into(), ..rig.cx("m_meta", json!({})) };
            assert_eq!(ok(rig.server.run(cx).await)["flatrun/sender"], told);
        }
        assert_eq!(ok(rig.call("m_twice").await), "\"halfway\"");
        assert_eq!(rig.tools().await, ["m_grow", "m_meta", "m_twice"]);
        ok(rig.call("m_grow").await);
        eventually(async || rig.tools().await.contains(&"m_added".to_owned())).await;
        rig.servers.close().await;
    }
}

#[tokio::test]
async fn a_changed_list_is_taken_up() {
    let rig = Rig::own("", "");
    ok(rig.call("m_grow").await);
    eventually(async || rig.tools().await.contains(&"m_added".to_owned())).await;
    rig.servers.close().await;
}

#[tokio::test]
async fn c3_a_server_gets_only_the_secrets_that_it_is_granted() {
    let secrets = "[secrets]\nkey = { file = 'key' }\nother = { env = 'HOME' }";
    let rig = Rig::own("", &format!("env = {{ MODE = 'fast' }}\nsecrets = ['key']\n{secrets}"));
    assert_eq!(rig.call("m_env").await, Attempt::NeedCredential { secret: "key".into() });
    fs::write(rig.dir.path().join("key"), "sesame").unwrap();
    let env = ok(rig.call("m_env").await);
    assert!(env["MODE"] == "fast" && env["KEY"] == "sesame");
    assert!(env.get("HOME").is_none() && env.get("CARGO_MANIFEST_DIR").is_none());
    rig.servers.close().await;
}

#[tokio::test]
async fn a_server_is_reached_over_http() {
    let dir = tempfile::tempdir().unwrap();
    let (mut node, port) = listen(OWN, &dir).await;
    let keys =
        format!("url = 'http://127.0.0.1:{port}/mcp'\nheaders.Authorization = 'Bearer {{{{secret:key}}}}'");
    let secrets = "[secrets]\nkey = { file = 'key' }";
    assert_failed(Rig::new(&format!("{keys}\n{secrets}")).call("m_pid").await, "not-allowed", "not granted");

    let rig = Rig::new(&format!("{keys}\nsecrets = ['key']\n{secrets}"));
    fs::write(rig.dir.path().join("key"), "sesame").unwrap();
    assert_eq!(rig.tools().await.len(), 10);
    assert_eq!(ok(rig.call("m_header").await), "Bearer sesame");
    rig.abandon("m_wait").await;
    eventually(async || events(&dir).contains("notifications/cancelled")).await;
    assert_failed(rig.call("m_die").await, "error", "the MCP server `m`");
    node.wait().await.unwrap();
    assert_failed(rig.call("m_pid").await, "error", "cannot be reached");
}

#[tokio::test]
async fn a_sessions_servers_serve_it_and_its_children_alone() {
    let rig = Rig::own("", "");
    let given = BTreeMap::from([("own".to_owned(), rig.config.mcp["m"].server.clone())]);
    let cx = |session: &str| AttemptContext { session: session.into(), ..rig.cx("mcp_own_pid", json!({})) };
    rig.servers.replace_own("s", &given, &rig.config.secrets);
    let pid = ok(rig.servers.run(cx("s")).await);
    assert_eq!(rig.servers.discover(&cx("s~4")).await[0].tools.len(), 10);
    assert!(rig.servers.discover(&cx("s2")).await.is_empty());
    assert_failed(rig.servers.run(cx("s2")).await, "not-allowed", "no executor");

    rig.servers.replace_own("s", &given, &rig.config.secrets);
    assert_eq!(ok(rig.servers.run(cx("s~4~9")).await), pid);
    rig.servers.replace_own("s", &BTreeMap::new(), &rig.config.secrets);
    assert_failed(rig.servers.run(cx("s")).await, "not-allowed", "no executor");
    eventually(async || !is_running(&pid)).await;
}

#[tokio::test]
async fn ending_a_sessions_servers_does_not_wait_for_their_calls() {
    let rig = Rig::own("", "");
    let given = BTreeMap::from([("own".to_owned(), rig.config.mcp["m"].server.clone())]);
    rig.servers.replace_own("s", &given, &rig.config.secrets);
    let pid = ok(rig.servers.run(rig.cx("mcp_own_pid", json!({}))).await);
    let mut cx = rig.cx("mcp_own_wait", json!({}));
    let mut shown = watch(&mut cx);
    let end = async {
        shown.recv().await.unwrap();
        rig.servers.end_own("s").await;
        assert!(!is_running(&pid));
    };
    assert_failed(tokio::join!(rig.servers.run(cx), end).0, "error", "was ended");
}
