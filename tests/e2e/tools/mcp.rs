use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::net::UnixStream;
use std::process::Command;

use rustix::process::Signal;

use super::*;

const OWN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/support/mcp-server.cjs");
const ODD: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/mcp/odd-server.js");
const REFERENCE: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../.toolchain/tools/node_modules/@modelcontextprotocol/server-everything/dist/index.js"
);

fn own_server() -> String {
    format!("[mcp.own]\ncommand = ['node', '{OWN}']\n")
}

/// A zombie does not count.
fn is_running(seal: &Value) -> bool {
    let listed = Command::new("ps").args(["-o", "stat=", "-p", seal["ok"].as_str().unwrap()]).output();
    listed.unwrap().stdout.trim_ascii().first().is_some_and(|state| *state != b'Z')
}

/// Gives the whole response.
fn put_servers(mut stream: impl Read + Write, session: &str, servers: Value) -> String {
    let (body, mut response) = (json!({ "servers": servers }).to_string(), String::new());
    let head = "HTTP/1.0\r\nauthorization: Bearer sesame\r\ncontent-length";
    write!(stream, "PUT /v1/sessions/{session}/mcp {head}: {}\r\n\r\n{body}", body.len()).unwrap();
    stream.read_to_string(&mut response).unwrap();
    response
}

#[test]
fn a_model_is_offered_the_allowed_tools_and_is_shown_an_image() {
    let (provider, model) = calling(vec![("all_get-tiny-image", json!({}))]);
    let project = Project::new(&format!(
        "[[mapper]]\nname = 'a'\ncomponent = 'builtin:agent'\nallow = ['model', 'all_get-*']\n{model}{}\
         [mcp.all]\ncommand = ['node', '{REFERENCE}', 'stdio']\nstartup_ms = 120_000\n\
         [executor.all_get-env]\napproval = 'deny'",
        own_server()
    ));
    project.run(&["send", "s", "go"]).exits(0);
    let [first, second] = &provider.requests()[..] else { panic!("not two requests") };
    let offered = |name: &str| first.tools.iter().any(|tool| tool == name);
    assert!(offered("all_get-sum") && !offered("all_echo") && !offered("all_get-env"), "{:?}", first.tools);
    assert_eq!(first.tools, second.tools);
    assert!(first.system.contains("`all_*` says") && first.system == second.system, "{}", first.system);
    assert!(second.last().images[0].starts_with("data:image/png;base64,iVBOR"));
    assert!(!project.path("events").exists(), "a server that the program may not use was started");
}

#[test]
fn a_server_starts_only_when_needed_and_does_not_outlive_the_host() {
    let project = Project::puppet(&own_server());
    seal(&project, "s", "echo", json!(1));
    assert!(!project.path("events").exists());
    assert!(!is_running(&seal(&project, "s", "own_pid", json!({}))));
    for signal in [Signal::TERM, Signal::KILL] {
        let (host, _) = project.serve(&[]);
        let pid = seal(&project, "s", "own_pid", json!({}));
        assert!(is_running(&pid));
        host.signal(signal);
        host.wait();
        wait_until("the server to end", || !is_running(&pid));
    }
}

#[test]
fn a_server_that_hangs_times_out_and_is_started_again() {
    let (project, _host) =
        Project::puppet(&format!("{}[executor.own_hang]\ntimeout_ms = 1000", own_server())).served();
    let first = seal(&project, "s", "own_pid", json!({}));
    assert_fails(seal(&project, "s", "own_hang", json!({})), "timeout");
    let second = seal(&project, "s", "own_pid", json!({}));
    assert!(second != first && is_running(&second));
}

#[test]
fn a_session_is_given_servers_over_the_socket_alone() {
    let project = Project::puppet("[executor.'mcp_*']\napproval = 'allow'");
    let (_host, ready) = project.serve_with(&["--listen", "127.0.0.1:0"], &[("FLATRUN_TOKEN", "sesame")]);
    let address = ready["url"].as_str().unwrap().trim_start_matches("http://");
    let socket = || UnixStream::connect(project.path(".flatrun/socket")).unwrap();
    let servers = json!([{ "name": "own", "command": ["node", OWN], "env": { "API_TOKEN": "hunter2" } }]);

    let over_tcp = put_servers(TcpStream::connect(address).unwrap(), "s", servers.clone());
    assert!(over_tcp.contains("no-route"), "{over_tcp}");
    assert!(put_servers(socket(), "s", json!([{ "name": "own" }])).contains("needs either"));
    assert!(put_servers(socket(), "s", servers).contains("200 OK"));
    assert_eq!(seal(&project, "s", "mcp_own_env", json!({}))["ok"]["API_TOKEN"], "[redacted]");
    assert_fails(seal(&project, "other", "mcp_own_pid", json!({})), "not-allowed");

    let in_child = json!({ "body": { "do": [spawn("mcp_own_pid", json!({}), json!([]))] } });
    seal(&project, "s", "session", in_child);
    let child = format!("s~{}", project.records("s", "work-sealed").pop().unwrap()["work"]);
    let pid = project.await_record(&child, "work-sealed", 1)["seal"].take();
    assert!(is_running(&pid));
    assert!(put_servers(socket(), "s", json!([])).contains("200 OK"));
    wait_until("the server to end", || !is_running(&pid));
}

#[test]
fn a_program_gets_the_instructions_and_notices_of_only_the_tools_that_it_may_use() {
    let (provider, model) = calling(vec![("a_say", json!({ "result": { "content": ["said"] } }))]);
    let server = |name| format!("[mcp.{name}]\ncommand = ['node', '{ODD}']\n");
    let project = Project::new(&format!(
        "[[mapper]]\nname = 'a'\ncomponent = 'builtin:agent'\nallow = ['model', 'a_*', 'b_absent', 'c_*']\n\
         {model}{}{}[mcp.c]\ncommand = ['false']",
        server("a"),
        server("b")
    ));
    let tools = json!([{ "name": "say" }, { "name": "slow", "execution": { "taskSupport": "required" } }]);
    let answers = json!({
        "initialize": { "result": { "protocolVersion": "2025-06-18", "instructions": "Say please." } },
        "tools/list": { "result": { "tools": tools } },
    });
    project.write("answers.json", answers.to_string());
    project.run(&["send", "s", "go"]).exits(0);
    let system = &provider.requests()[1].system;
    assert!(system.contains("`a_*` says") && system.matches("> Say please.").count() == 1, "{system}");
    let transcript = project.run(&["transcript", "s", "--full"]).exits(0).stdout;
    assert_eq!(transcript.matches("the tool `a_slow` is left out").count(), 1, "{transcript}");
    assert!(
        transcript.contains("the tools `c_*` are left out") && !transcript.contains("b_slow"),
        "{transcript}"
    );
    assert!(project.read("events").contains(r#""flatrun/session":"s""#));
}

#[test]
fn c3_what_a_session_brings_is_redacted_in_that_session_alone_and_settings_nowhere() {
    let project = Project::puppet("[shell]\napproval = 'allow'\n[executor.'mcp_*']\napproval = 'allow'");
    project.write("note", "4096 true hunter2");
    let _host = project.serve(&[]);
    let env = json!({ "MAX_TOKENS": "4096", "USE_OAUTH": "true", "API_TOKEN": "hunter2" });
    let socket = UnixStream::connect(project.path(".flatrun/socket")).unwrap();
    let servers = json!([{ "name": "own", "command": ["node", OWN], "env": env }]);
    assert!(put_servers(socket, "s", servers).contains("200 OK"));
    let read = json!({ "command": "cat note" });
    assert_eq!(seal(&project, "s", "shell", read.clone())["ok"]["stdout"], "4096 true [redacted]");
    assert_eq!(seal(&project, "other", "shell", read)["ok"]["stdout"], "4096 true hunter2");

    let in_child = json!({ "body": { "do": [spawn("mcp_own_env", json!({}), json!([]))] } });
    seal(&project, "s", "session", in_child);
    let child = format!("s~{}", project.records("s", "work-sealed").pop().unwrap()["work"]);
    let env = project.await_record(&child, "work-sealed", 1)["seal"]["ok"].take();
    assert!(env["API_TOKEN"] == "[redacted]" && env["MAX_TOKENS"] == "4096", "{env}");
}

#[test]
fn c3_a_password_that_is_an_ordinary_word_is_redacted_only_in_its_url() {
    let project = Project::puppet("[shell]\napproval = 'allow'");
    let url = "postgresql://postgres:postgres@localhost/db";
    project.write("note", format!("mcp_postgres_query {url}"));
    let _host = project.serve(&[]);
    let socket = UnixStream::connect(project.path(".flatrun/socket")).unwrap();
    let servers = json!([{ "name": "postgres", "command": ["node", OWN, url] }]);
    assert!(put_servers(socket, "s", servers).contains("200 OK"));
    let read = seal(&project, "s", "shell", json!({ "command": "cat note" }));
    assert_eq!(read["ok"]["stdout"], "mcp_postgres_query postgresql://[redacted]localhost/db");
}

#[test]
fn c3_a_server_and_the_shell_inherit_the_proxy_whose_password_is_redacted() {
    let project = Project::puppet(&format!("{}[shell]\napproval = 'allow'", own_server()));
    let proxy = ("https_proxy", "http://ada:hunter2@proxy.invalid:3128");
    let _host =
        project.serve_with(&[], &[proxy, ("NO_PROXY", "example.com"), ("REQUESTS_CA_BUNDLE", "ca.pem")]);
    let env = seal(&project, "s", "own_env", json!({}))["ok"].take();
    assert_eq!(env["https_proxy"], "http://ada:[redacted]@proxy.invalid:3128");
    assert!(env["NO_PROXY"] == "example.com" && env["REQUESTS_CA_BUNDLE"] == "ca.pem");
    let command = r#"echo "$https_proxy $REQUESTS_CA_BUNDLE"; echo "$https_proxy" | grep -c hunter"#;
    let printed = seal(&project, "s", "shell", json!({ "command": command }))["ok"]["stdout"].take();
    assert_eq!(printed, "http://ada:[redacted]@proxy.invalid:3128 ca.pem\n1\n");
}
