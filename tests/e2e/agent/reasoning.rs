//! Reasoning that streams to those who watch.

use std::io::BufRead;

use flatrun::{Event, Host, Message};

use super::*;

const SECRET: &str = "open sesame please";

/// The secret has spaces, so a script streams it in pieces.
fn scripted(line: &Value) -> Project {
    let project = Project::new(
        "[[mapper]]\nname = 'agent'\ncomponent = 'builtin:agent'\nallow = ['model']\n\
         [model]\nprovider = 'script'\nfile = 'script.jsonl'\n[secrets]\ndoor = { file = 'secret' }",
    );
    project.write("secret", SECRET);
    project.write("script.jsonl", line.to_string());
    project
}

/// The name and data of each event of the session `s`.
fn events(project: &Project) -> impl Iterator<Item = (String, Value)> + use<> {
    let (_, stream) = Client::local(project).open("GET /v1/sessions/s/events", &[], "");
    let mut name = String::new();
    stream.lines().map(Result::unwrap).filter_map(move |line| {
        if let Some(next) = line.strip_prefix("event: ") {
            next.clone_into(&mut name);
        }
        Some((name.clone(), serde_json::from_str(line.strip_prefix("data: ")?).unwrap()))
    })
}

#[test]
fn reasoning_has_its_own_event_is_redacted_and_is_in_no_reply_or_record() {
    let project =
        scripted(&json!({ "reasoning": format!("MUSING: {SECRET} will open"), "text": "It is shut." }));
    let _host = project.serve(&[]);
    let events = events(&project);
    let sent = project.run_plain(&["send", "s", "hello"]).exits(0);
    assert_eq!(sent.stdout, "It is shut.\n");

    let mut streamed: Vec<(String, String)> = Vec::new();
    for (name, data) in events.take_while(|(_, data)| data["kind"] != "turn-ended") {
        match (data["text"].as_str(), streamed.last_mut()) {
            (None, _) => {}
            (Some(text), Some((last, whole))) if *last == name => whole.push_str(text),
            (Some(text), _) => streamed.push((name, text.to_owned())),
        }
    }
    // The last word may begin the secret, so it is held back, but not past the start of the reply.
    let wanted = [["reasoning", "MUSING: [redacted] will open"], ["progress", "It is shut."]];
    assert_eq!(json!(streamed), json!(wanted));
    assert!(!project.run(&["export"]).exits(0).stdout.contains("MUSING"));
}

#[test]
fn a_stop_keeps_the_text_so_far_and_none_of_the_reasoning() {
    let project =
        scripted(&json!({ "reasoning": "MUSING ", "text": "word ".repeat(10_000), "delay_ms": 20 }));
    let _host = project.serve(&[]);
    let events = events(&project);
    project.run(&["send", "s", "hello", "--no-wait"]).exits(0);
    let mut live = events.map(|(name, _)| name).filter(|name| name != "record");
    assert_eq!(Vec::from_iter(live.by_ref().take(3)), ["reasoning", "progress", "progress"]);
    project.run(&["stop", "s"]).exits(0);
    let kept = transcript(&project, &[]).pop().unwrap().to_string();
    assert!(kept.contains("\"word ") && !kept.contains("MUSING"), "{kept}");
}

#[test]
fn piped_chat_and_log_mark_reasoning_and_make_it_harmless() {
    let (project, _host) = scripted(&json!({ "reasoning": "One\u{1b}[2J\n\nTwo", "text": "Three" })).served();
    say(&project, "hello");
    let log = project.start_plain(&["log", "s", "--follow"]);
    log.await_output("turn-ended");
    let ran = project.start_with_input(&["chat", "s"], "hello\n").wait().exits(0);
    assert_says(&ran.stderr, &["  ~ One\\u{1b}[2J\n  ~ Two\n"]);
    assert!(ran.stdout.contains("Three\nThree\n") && !ran.stdout.contains("Two"), "{ran:#?}");
    log.await_output("~ One\\u{1b}[2J\n");
}

#[test]
fn chat_shows_a_refusal_whole_and_once() {
    let why = format!("{}END", "No. ".repeat(100));
    let project = scripted(&json!({ "refusal": why }));
    let ran = project.start_with_input(&["chat", "s"], "hello\n").wait().exits(0);
    let counts =
        [why.as_str(), "END", "left out of later requests"].map(|text| ran.stdout.matches(text).count());
    assert_eq!(counts, [1; 3], "{ran:#?}");
}

#[tokio::test]
async fn the_library_tells_reasoning_from_progress() {
    let project = scripted(&json!({ "reasoning": "Hm.", "text": "Yes." }));
    let host = Host::builder().config(project.path("flatrun.toml")).open().await.unwrap();
    let session = host.session("s");
    let (mut events, mut live) = (session.events(0).unwrap(), Vec::new());
    session.submit(Message::new("hello")).await.unwrap();
    loop {
        match events.next().await.unwrap() {
            Event::Reasoning { text, .. } => live.push(format!("reasoning {text}")),
            Event::Progress { text, .. } => live.push(format!("progress {text}")),
            Event::Record(record) if record.kind == "turn-ended" => break,
            _ => {}
        }
    }
    assert_eq!(live, ["reasoning Hm.", "progress Yes."]);
    host.close().await.unwrap();
}
