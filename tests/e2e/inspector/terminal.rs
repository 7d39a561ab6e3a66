//! No command lets text from a program, tool or model drive the terminal, with `--json` or without.

use std::process::{Command, Stdio};

use rustix::process::Signal;

use super::*;

/// Printed raw, this clears the screen, sets the title, overwrites the line, switches the character set and
/// reverses the direction of the text.
const TEXT: &str = "MARK\u{1b}[2J\u{1b}]0;title\u{7}\u{9b}2J\rover\u{8}\u{e}\u{7f}\u{202e}\u{2066}END";
/// The part of [`TEXT`] that is allowed in an id.
const ID: &str = "MARK\u{202e}";
const FAILING_CASE: &str = r#"[[step]]
send.do = [{ print = "MARK\u001b[2J\r" }, { reply = "MARK\u001b[2J\u009b\r\n\u202e" }]
expect.reply = "other"
"#;
const MODES: [&[&str]; 2] = [&[], &["--json"]];

#[track_caller]
fn assert_quoted(ran: &Ran) {
    let printed = format!("{}{}", ran.stdout, ran.stderr);
    assert!(printed.contains("MARK"), "the text is not printed at all: {ran:#?}");
    let acts = |character: char| {
        character != '\n' && (character.is_control() || "\u{202e}\u{2066}".contains(character))
    };
    assert!(!printed.contains(acts), "{ran:#?}");
}

fn start(project: &Project, mode: &[&str], args: &[&str]) -> Running {
    project.start_plain(&[mode, args].concat())
}

#[test]
fn what_a_program_says_is_quoted_by_every_command() {
    let reply = json!([{ "reply": TEXT }]);
    let call = json!({ "id": ID, "name": ID, "arguments": { TEXT: TEXT } });
    let writes = doing(json!([
        { "print": TEXT },
        { "kv-set": { "key": ID, "value": TEXT } },
        { "append": { "user": { "text": TEXT } } },
        { "append": { "assistant": { "text": TEXT, "calls": [call] } } },
        { "append": { "tool-result": { "call_id": ID, "content": { "text": TEXT } } } },
        { "append": { "notice": TEXT } },
        { "reply": TEXT },
    ]));
    let asks = doing(json!([spawn_ask(TEXT, reply.clone())]));
    let runs = doing(json!([spawn_shell(&format!(": '{TEXT}'"), reply.clone())]));
    let burns = doing(json!([{ "burn": 30_000_000 }, { "reply": TEXT }]));
    let (aborts, panics) = (doing(json!([{ "abort": TEXT }])), doing(json!([{ "panic": TEXT }])));
    let commands: &[&[&str]] = &[
        &["send", ID, "--data", &writes],
        &["send", ID, "--data", &json!({ "do": [{ "reply": { TEXT: TEXT } }] }).to_string()],
        &["send", ID, "--data", &panics],
        &["send", ID, "--data", &aborts],
        &["retry", ID],
        &["send", ID, "--data", &asks],
        &["send", ID, "later", "--no-wait", "--id", ID, "--topic", ID],
        &["status", ID],
        &["withdraw", ID, ID],
        &["settle", ID, "confirm"],
        &["send", ID, "--data", &runs],
        &["status", ID],
        &["approve", ID],
        &["send", ID, "--data", &runs],
        &["deny", ID],
        &["send", ID, "--data", &burns],
        &["resume", ID, "--fuel", "2000000000"],
        &["stop", ID],
        &["sessions"],
        &["log", ID],
        &["kv", ID],
        &["transcript", ID],
        &["transcript", ID, "--full"],
        &["replay", ID, "--with", "p=builtin:agent"],
        &["fork", ID, "MARK\u{2066}"],
        &["check", TEXT],
        &["test"],
    ];
    for mode in MODES {
        let project = Project::puppet("fuel = 20_000_000");
        std::fs::create_dir(project.path("cases")).unwrap();
        project.write("cases/fails.toml", FAILING_CASE);
        let _host = project.serve(&[]);
        commands.iter().for_each(|args| assert_quoted(&start(&project, mode, args).wait()));
        assert_eq!(project.run(&["kv", ID]).line(), json!({ "program": "p", "key": ID, "value": TEXT }));
    }
}

#[test]
fn what_a_model_tool_or_strategy_says_is_quoted_as_it_streams() {
    for mode in MODES {
        let project = Project::new(
            "[[mapper]]\nname = 'agent'\ncomponent = 'builtin:agent'\nallow = ['*']\n\
             [model]\nprovider = 'script'\nfile = 'script.jsonl'\ncontext_window = 50000\n\
             [compact]\ncomponent = '$GUESTS/puppet.wasm'\nkeep_rounds = 1\n\
             settings = { do = [{ abort = \"MARK\\u001b[2J\\u009b\\r\" }] }",
        );
        let command = format!("printf %s '{TEXT}'; until [ -e seen ]; do sleep 0.02; done");
        let calls = json!([{ "name": "shell", "arguments": { "command": command } }]);
        let script = [json!({ "when": "go on", "text": TEXT, "calls": calls }), json!({ "text": TEXT })];
        project.write("script.jsonl", script.map(|line| line.to_string()).join("\n"));
        let _host = project.serve(&[]);
        start(&project, &[], &["send", "s", "hello"]).wait().exits(0);
        let log = start(&project, mode, &["log", "s", "--follow"]);
        log.await_output("turn-ended");

        let chat = project.start_with_input(&[mode, &["chat", "s"]].concat(), "go on\ny\n");
        log.await_output("approval-decided");
        project.write("seen", "");
        assert_quoted(&chat.wait());
        assert_quoted(&start(&project, mode, &["compact", "s"]).wait());
        log.await_output("compaction-failed");
        log.signal(Signal::TERM);
        assert_quoted(&log.wait());
    }
}

#[cfg(feature = "mcp")]
#[test]
fn what_a_server_prints_as_it_fails_is_quoted_in_the_hosts_warning() {
    for mode in [&[][..], &["--json", "--log-format", "json"]] {
        let project = Project::puppet("[mcp.broken]\ncommand = ['sh', '-c', 'cat last-words >&2']");
        project.write("last-words", TEXT);
        let call = doing(json!([spawn("broken_tool", json!({}), json!(["reply-event"]))]));
        let ran = start(&project, mode, &["send", "s", "--data", &call]).wait();
        assert!(ran.stderr.contains("MARK"), "{ran:#?}");
        assert_quoted(&ran);
    }
}

#[test]
fn an_export_cannot_be_quoted_so_it_is_kept_off_a_terminal() {
    let project = Project::puppet("");
    project.tell("s", json!([{ "reply": TEXT }])).exits(0);
    let mut terminal = Command::new("script");
    terminal.args(["-qec", r#""$FLATRUN" export s"#, "/dev/null"]).current_dir(project.path(""));
    terminal.env("FLATRUN", project.command(&[]).get_program()).env_remove("FLATRUN_CONFIG");
    let ran = Running::start(terminal, Stdio::null()).wait().exits(2);
    assert!(ran.stdout.contains("--output FILE") && !ran.stdout.contains("MARK"), "{ran:#?}");
}
