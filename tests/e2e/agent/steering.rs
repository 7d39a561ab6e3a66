//! Messages and stops that meet a model in mid-stream.

use std::io::BufRead;

use super::*;

fn texts(request: &Request) -> Vec<&str> {
    request.messages.iter().map(|message| message.text.as_str()).collect()
}

/// Its first answer stalls after `Once upon`.
fn storyteller() -> Provider {
    model(|request| match request.number {
        0 => Answer::text("Once upon").hold().and_text(" a time."),
        _ => Answer::text("Noted."),
    })
}

/// The host and a `send`, once the host has heard the first words.
fn mid_stream(project: &Project) -> (Running, Running) {
    let (host, _) = project.serve(&[]);
    let events = Client::local(project).open("GET /v1/sessions/s/events", &[], "").1;
    let sender = project.start(&["send", "s", "A story."]);
    assert!(events.lines().any(|line| line.unwrap().contains("upon")));
    (host, sender)
}

#[test]
fn s3_each_delivery_meets_a_streaming_model_in_its_own_way() {
    let cases = [
        ("steer", "Once upon a time.", 1),
        ("queue", "Once upon a time.", 2),
        ("interrupt_immediate", "Once upon", 1),
    ];
    for ((delivery, heard, turn), format) in cases.into_iter().zip(FORMATS.into_iter().cycle()) {
        let provider = storyteller();
        let project = agent(&provider, format, "");
        let (_host, first) = mid_stream(&project);
        let second = ["send", "s", "Shorter.", "--delivery", delivery, "--id", "second"];
        project.run(&[&second[..], &["--no-wait"]].concat()).exits(0);
        if delivery == "interrupt_immediate" {
            provider.wait_for_hang_ups(1)
        } else {
            provider.release()
        }

        let (first, second) = (first.wait().exits(0).line(), project.run(&second).exits(0).line());
        assert_eq!(second["reply"], "Noted.");
        assert_eq!(json!([first["turn"], second["turn"]]), json!([1, turn]), "{delivery}");
        assert_eq!(provider.count(), 2, "{delivery}");
        assert_eq!(texts(&provider.requests()[1]), ["A story.", heard, "Shorter."], "{delivery}");
    }
}

#[test]
fn s1_a_stop_hangs_up_keeps_the_streamed_text_and_calls_no_more() {
    let provider = storyteller();
    let project = agent(&provider, "openai", "");
    let (_host, sender) = mid_stream(&project);
    project.run(&["stop", "s"]).exits(0);
    provider.wait_for_hang_ups(1);
    assert_eq!(sender.wait().exits(1).line()["status"], "stopped");
    assert_eq!(transcript(&project, &[])[1], json!({ "assistant": { "text": "Once upon" } }));
    say(&project, "Go on.");
    assert_eq!(texts(&provider.requests()[1]), ["A story.", "Once upon", "Go on."]);
}

#[test]
fn s1_stops_during_reasoning_and_during_tools_leave_a_transcript_that_providers_take() {
    for format in FORMATS {
        let provider = model(|request| match request.number {
            0 => Answer::default().and_thinking("Hmm.", "sig").hold(),
            1 => Answer::call("shell", shell("sleep 100")).and_call("ask", json!({ "question": "Well?" })),
            _ => Answer::text("Back."),
        });
        let (project, _host) = agent(&provider, format, "").served();
        project.run(&["send", "s", "Think.", "--no-wait"]).exits(0);
        provider.wait_for_holds(1);
        project.run(&["stop", "s"]).exits(0);
        project.run(&["send", "s", "Work.", "--no-wait"]).exits(0);
        until("the tools", || project.status("s")["obligations"][0]["meta"].get("question").map(drop));
        project.run(&["stop", "s"]).exits(0);

        assert_eq!(say(&project, "Hello?"), "Back.");
        assert_sound(&provider);
        let last = provider.last_request();
        assert_eq!(last.messages[0].text, "Think.\n\nWork.");
        assert_eq!(results(&last).iter().filter(|text| text.contains("cancelled")).count(), 2, "{last:#?}");
    }
}
