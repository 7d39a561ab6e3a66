//! What reaches a provider, and what follows its faults.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;
use crate::provider::picture;

#[test]
fn an_image_and_signed_reasoning_are_sent_again_by_the_next_host() {
    let image = &picture(64, 64, image::ImageFormat::Png);
    let signed = [
        r#""reasoning_content":"Let me look.""#,
        r#""signature":"signed."#,
        r#""encrypted_content":"signed."#,
    ];
    for (format, reasoning) in FORMATS.into_iter().zip(signed) {
        let provider = model(|request| match request.number {
            0 => Answer::default()
                .and_reasoning("Let me look.")
                .and_call("ask", json!({ "question": "Sure?" })),
            _ => Answer::text("A cat."),
        });
        let project = agent(&provider, format, "");
        project.write("cat.png", image);
        project.run(&["send", "s", "What is it?", "--attach", "cat.png"]).exits(3);
        std::fs::remove_file(project.path("cat.png")).unwrap();
        assert_eq!(project.run(&["settle", "s", "confirm"]).reply(), "A cat.");

        let [first, second] = &provider.requests()[..] else { panic!("{:?}", provider.complaints()) };
        assert_eq!(
            second.messages[0].images,
            [format!("data:image/png;base64,{}", BASE64_STANDARD.encode(image))]
        );
        assert!(second.extends(first) && second.raw.contains(reasoning), "{}", second.raw);
    }
}

#[test]
fn c_a_call_waits_for_its_key_and_its_server_and_the_key_reaches_no_tool() {
    let provider = Provider::builder().key("sk-very-secret").start(|request| match request.number {
        0 => Answer::call("shell", shell("cat key")),
        _ => Answer::text("Hello."),
    });
    provider.set_loading(true);
    let project = agent(&provider, "anthropic", "api_key = { file = 'key' }");
    let send = || project.run(&["send", "s", "Hi.", "--id", "once"]);
    assert_eq!(send().exits(3).line()["condition"], "need-credential");
    project.write("key", "sk-very-secret\n");
    assert_eq!(send().exits(3).line()["condition"], "need-attach");

    let _host = project.serve(&[]);
    provider.set_loading(false);
    assert_eq!(project.await_record("s", "turn-ended", 1)["reply"], "Hello.");
    assert!(results(&provider.requests()[1])[0].contains("[redacted]"));
    assert!(!project.run(&["log", "s"]).stdout.contains("sk-very-secret"));
}

#[test]
fn a_broken_stream_is_tried_again_and_leaves_nothing_in_the_transcript() {
    for format in FORMATS {
        let provider = model(|request| match request.number {
            0 => Answer::text("Half an ans").unfinished(),
            1 => Answer::text("Another ha").and_error("overloaded_error", "Overloaded"),
            _ => Answer::text("Whole."),
        });
        let project = agent(&provider, format, "");
        assert_eq!(say(&project, "Hi."), "Whole.");
        assert_eq!(transcript(&project, &["--full"]).len(), 2);
        assert_eq!(provider.requests()[2].raw, provider.requests()[0].raw);
    }
}

#[test]
fn s1_a_429_is_waited_out_until_a_stop_and_past_the_cap_it_fails() {
    let provider = model(|request| {
        let seconds = if request.number == 0 { 500 } else { 5 * 3600 };
        Answer::status(429, json!({ "error": { "message": "Slow down" } })).header("Retry-After", seconds)
    });
    let project = agent(&provider, "openai", "");
    let sender = project.start(&["send", "s", "Hi."]);
    let deferred = project.await_record("s", "work-deferred", 1);
    assert!(deferred["until"].as_u64().unwrap() >= deferred["at"].as_u64().unwrap() + 500_000, "{deferred}");
    project.run(&["stop", "s"]).exits(0);
    assert_eq!(sender.wait().exits(1).line()["status"], "stopped");

    let answer = project.run(&["send", "s", "Now?"]).exits(1).line();
    assert!(answer["reason"].as_str().unwrap().contains("Slow down"), "{answer}");
    assert_eq!(provider.count(), 2);
}
