//! What goes to stderr.

use rustix::process::Signal;

use super::*;

pub const JSON: (&str, &str) = ("FLATRUN_LOG_FORMAT", "json");

/// Each line without its time.
pub fn lines(stderr: &str) -> Vec<Value> {
    let read = |line| {
        let mut line: Value = serde_json::from_str(line).unwrap();
        let time = line.as_object_mut().unwrap().remove("timestamp").unwrap();
        time.as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
        line
    };
    stderr.lines().map(read).collect()
}

#[test]
fn a_host_logs_json_lines_with_fields_and_no_bodies() {
    let project = Project::puppet("");
    let host = serve(&project, &[JSON, ("FLATRUN_LOG_LEVEL", "debug")]);
    let session = "say \"hi\"";
    project.tell(session, json!([spawn("echo", json!(PRIVATE), json!([{ "abort": PRIVATE }]))])).exits(1);
    host.signal(Signal::TERM);
    let stderr = host.wait().exits(143).stderr;
    assert!(!stderr.contains(PRIVATE), "{stderr}");

    let mut lines = lines(&stderr);
    lines.retain(|line| line["level"] == "INFO" || (line["level"] == "DEBUG" && line["session"] == session));
    let messages: Vec<_> = lines.iter().map(|line| &line["message"]).collect();
    assert_eq!(messages, ["serving", "turn started", "work ended", "turn ended", "stopping"]);
    assert_eq!((&lines[2]["level"], &lines[2]["executor"]), (&json!("DEBUG"), &json!("echo")));
    let at = |kind| project.records(session, kind)[0]["at"].as_u64().unwrap();
    let took_ms = at("turn-ended") - at("turn-started");
    assert_eq!(
        lines[3],
        json!({
            "level": "INFO", "message": "turn ended",
            "session": session, "turn": 1, "status": "aborted", "took_ms": took_ms,
        })
    );
}

#[test]
fn the_error_that_ends_a_command_is_json_too() {
    let stderr = Project::new("[[maper]]").start_with(&["serve"], &[JSON]).wait().exits(2).stderr;
    let [line] = lines(&stderr).try_into().unwrap();
    assert!(line["level"] == "ERROR" && line["message"].as_str().unwrap().contains("maper"), "{line}");
}

#[test]
fn a_turn_is_logged_only_when_asked_and_a_flag_beats_the_variable() {
    let (project, body) = (Project::puppet(""), doing(json!([])));
    let send = |env, flags: &[&str]| {
        project.start_with(&[&["send", "s", "--data", &body], flags].concat(), env).wait()
    };
    assert_eq!(send(&[], &[]).exits(0).stderr, "");
    let stderr = send(&[JSON], &["--log-level", "info", "--log-format", "text"]).exits(0).stderr;
    assert!(stderr.starts_with(r#" INFO turn ended session="s" turn=2 status="done""#), "{stderr}");
    let stderr = send(&[("FLATRUN_LOG_LEVEL", "loud")], &[]).exits(2).stderr;
    assert!(stderr.contains("error, warn, info, debug"), "{stderr}");
}
