//! Law F13: what a provider or a model refuses is left out from then on.

use image::ImageFormat;

use super::*;
use crate::provider::picture;

fn is_poisoned(request: &Request) -> bool {
    request.body.to_string().contains("poison")
}

fn fine(_: &Request) -> Answer {
    Answer::text("Fine.")
}

fn notices(project: &Project) -> Vec<String> {
    let cells = transcript(project, &["--full"]);
    cells.iter().filter_map(|cell| Some(cell["notice"].as_str()?.to_owned())).collect()
}

#[test]
fn f13_a_message_larger_than_the_window_is_cut_and_recall_reads_its_middle() {
    let paste = format!("{0}\nthe needle is blue\n{0}", "hay ".repeat(250_000));
    let provider = model(|request| match request.last().role {
        Role::Tool => Answer::text(&request.last().text),
        _ if request.text().contains("reads it all with cell 0") => {
            Answer::call("recall", json!({"cell": 0, "offset": 1_000_000}))
        }
        _ => Answer::text("Nothing was cut."),
    });
    let project = agent(&provider, "openai", "");
    let reply = project.send_lines("s", json!(paste).to_string()).reply();
    assert!(reply.as_str().unwrap().contains("the needle is blue"), "{reply}");
    assert_eq!(transcript(&project, &["--full"])[0]["user"]["text"], paste);
    assert!(matches!(&notices(&project)[..], [notice] if notice.contains("cell 0 is too large")));
    assert!(provider.refusals().is_empty(), "{:?}", provider.complaints());
}

#[test]
fn caps_the_gauge_and_summaries_follow_the_sessions_own_model_where_there_is_no_default() {
    let provider = model(|request| match request.last().text.as_str() {
        _ if is_summary(request) => Answer::text("A summary."),
        "look" => Answer::call("shell", shell("seq 9000")),
        _ => Answer::text("Fine."),
    });
    let named = config(&provider, "openai", SUMMARIZE).replace("[model]", "[models.mine]");
    let project = Project::new(&named.replace("settings = { ", "settings = { model = 'mine', "));
    say(&project, "look");
    assert!(provider.requests()[1].last().text.len() <= WINDOW as usize / 2);
    assert_eq!(project.status("s")["context_window"], WINDOW);
    project.send_six_turns();
    assert_eq!(project.run(&["compact", "s"]).exits(0).line()["cutoff"]["card"], "A summary.");
    project.run(&["verify"]).exits(0);
}

#[test]
fn f11_the_model_is_told_that_the_card_is_a_summary_and_that_recall_reads_the_rest() {
    let provider = model(|request| Answer::text(if is_summary(request) { "A summary." } else { "Fine." }));
    let project = agent(&provider, "anthropic", SUMMARIZE);
    project.send_six_turns();
    project.run(&["compact", "s"]).exits(0);
    say(&project, "And then?");
    let text = provider.last_request().text();
    let (before, after) = text.split_once("A summary.").unwrap();
    assert!(before.contains("not a message from the person") && before.contains("`recall`"), "{text}");
    assert!(after.starts_with("\n[End of the summary.]"), "{text}");
}

#[test]
fn f13_one_refused_result_of_a_round_becomes_a_note_and_is_never_sent_again() {
    for format in FORMATS {
        let provider =
            Provider::builder().refuses(is_poisoned).start(|request| match &*request.last().text {
                "look" => Answer::call("shell", shell("printf '%s%s' poi son"))
                    .and_call("shell", shell("echo sound")),
                _ => Answer::text("Fine."),
            });
        let project = agent(&provider, format, "");
        say(&project, "The first words.");
        assert_eq!(say(&project, "look"), "Fine.");
        let refused = provider.refused(Refusal::Content);
        assert_eq!(say(&project, "Still there?"), "Fine.");
        assert_eq!(provider.refusals(), [(Refusal::Content, refused)].into(), "{:?}", provider.complaints());

        let text = provider.last_request().text();
        assert!(text.contains("The first words.") && text.contains("sound"), "{text}");
        assert_eq!(text.matches("was left out").count(), 1, "{text}");
        assert!(matches!(&notices(&project)[..], [notice] if notice.contains("was refused at cell")));
        assert!(json!(transcript(&project, &["--full"])).to_string().contains("poison"));
        project.run(&["verify"]).exits(0);
    }
}

#[test]
fn f13_old_cells_that_a_new_provider_refuses_are_found_however_many_they_are() {
    let (lax, strict) = (Provider::start(fine), Provider::builder().refuses(is_poisoned).start(fine));
    for poisoned in [1, 12] {
        let project = agent(&lax, "openai", "");
        let turns = ["first", &"poison ".repeat(poisoned), "last"].join(" ");
        let lines: String = turns.split_whitespace().map(|it| format!("\"{it}\"\n")).collect();
        project.send_lines("s", lines).exits(0);
        project.configure(&config(&strict, "anthropic", ""));
        assert_eq!(say(&project, "hello"), "Fine.");
        let text = strict.last_request().text();
        assert!(text.starts_with("first") && text.ends_with("hello"), "{text}");
        assert_eq!(text.contains("last"), poisoned == 1, "{text}");
    }
}

#[test]
fn f13_a_round_whose_very_form_is_refused_is_left_out_with_its_results() {
    let lax = model(|request| match &*request.last().text {
        "look" => Answer::call("shell", shell("true")),
        _ => Answer::text("Fine."),
    });
    let has_calls = |request: &Request| request.messages.iter().any(|message| !message.calls.is_empty());
    let strict = Provider::builder().refuses(has_calls).start(fine);
    let project = agent(&lax, "openai", "");
    let _: [Value; 3] = ["look", "look", "last"].map(|text| say(&project, text));
    project.configure(&config(&strict, "anthropic", ""));
    assert_eq!(say(&project, "hello"), "Fine.");
    let refusals = strict.refusals();
    say(&project, "again");
    let text = strict.last_request().text();
    assert!(text.starts_with("look") && text.contains("last\nFine.\nhello"));
    assert_eq!((strict.refusals(), refusals.len()), (refusals.clone(), 1));
}

#[test]
fn f13_a_model_that_sees_no_images_still_gets_the_words_beside_them() {
    let provider = Provider::builder().no_vision().start(fine);
    let project = agent(&provider, "openai", "");
    project.write("a.png", picture(8, 8, ImageFormat::Png));
    project.run(&["send", "s", "What is this?", "--attach", "a.png"]).exits(0);
    let refusals = provider.refusals();
    say(&project, "Well?");
    let text = provider.last_request().text();
    assert!(text.starts_with("What is this?") && text.contains("could not be shown"), "{text}");
    assert_eq!(provider.refusals(), refusals);

    let seeing = Provider::start(fine);
    project.configure(&config(&seeing, "openai", ""));
    say(&project, "And you?");
    assert!(seeing.requests()[0].raw.contains("data:image/png"));
}

#[test]
fn a_rate_limit_in_the_search_is_waited_out_and_a_passing_fault_gets_nothing_blamed() {
    for (status, calls, trims) in [(429, 0..2, 1), (400, 0..2, 0), (400, 0..3, 0)] {
        let provider = Provider::builder().refuses(is_poisoned).start(move |request| match request.number {
            number if calls.contains(&number) => Answer::status(status, "{}").header("retry-after-ms", 1),
            _ => Answer::text("Fine."),
        });
        let project = agent(&provider, "openai", "");
        project.run(&["send", "s", if trims > 0 { "poison" } else { "hello" }]);
        assert_eq!(
            (project.records("s", "context-trimmed").len(), project.records("s", "work-deferred")),
            (trims, vec![])
        );
        assert_eq!(say(&project, "Well?"), "Fine.");
    }
}

#[test]
fn f13_a_refused_tool_is_left_out_and_named() {
    let provider = Provider::builder().refuses(|request| request.tools.contains(&"http".into())).start(fine);
    let project = agent(&provider, "openai", "");
    say(&project, "one");
    let refusals = provider.refusals();
    say(&project, "two");
    assert!(provider.last_request().tools.contains(&"shell".into()));
    assert!(matches!(&notices(&project)[..], [notice] if notice.contains("The tool `http` is left out")));
    assert_eq!(provider.refusals(), refusals);
}

#[test]
fn a_fault_of_the_config_hides_nothing() {
    let refusers: [fn(&Request) -> bool; 2] = [
        |request| request.body["temperature"] == 9,
        |request| request.body["temperature"] == 9 && !request.tools.is_empty(),
    ];
    for refuses in refusers {
        let provider = Provider::builder().refuses(refuses).start(fine);
        let project = agent(&provider, "openai", "options = { temperature = 9 }");
        let reason = project.run(&["send", "s", "one"]).exits(1).line()["reason"].take();
        assert!(reason.as_str().unwrap().contains("invalid-input"), "{reason}");
        project.configure(&config(&provider, "openai", ""));
        say(&project, "two");
        assert_eq!(
            (provider.last_request().text(), project.records("s", "context-trimmed")),
            ("one\n\ntwo".into(), vec![])
        );
    }
}

#[test]
fn a_window_that_is_full_in_words_that_nobody_knows_leads_to_a_fold() {
    let provider = Provider::builder().refuses(|request| request.tokens > WINDOW / 3).start(fine);
    let project = agent(&provider, "openai", "");
    for turn in 0..6 {
        let text = format!("turn {turn} {}", "word ".repeat(160));
        say(&project, &text);
        assert!(provider.last_request().text().ends_with(&text));
    }
    assert!(!project.records("s", "compaction-committed").is_empty());
    assert_eq!(notices(&project), [""; 0]);
}

fn prudish(request: &Request) -> Answer {
    match is_poisoned(request) {
        true => Answer::default().refusal(Some("Against the policy.")),
        false => Answer::text("Fine."),
    }
}

#[test]
fn f13_what_a_model_refuses_is_answered_as_a_refusal_and_left_out_afterwards() {
    for format in FORMATS {
        let provider = model(prudish);
        let project = agent(&provider, format, "");
        say(&project, "first");
        for _ in 0..2 {
            assert!(say(&project, "poison").as_str().unwrap().contains("Against the policy."));
        }
        assert_eq!(say(&project, "last"), "Fine.");
        assert!(provider.last_request().text().starts_with("first\nFine."));
        assert_eq!(provider.requests().iter().filter(|request| is_poisoned(request)).count(), 2);
    }
}

#[test]
fn f13_an_old_cell_that_a_new_model_refuses_is_found_at_the_second_refusal() {
    let (lax, strict) = (model(fine), model(prudish));
    let project = agent(&lax, "openai", "");
    let _: [Value; 3] = ["first", "poison", "last"].map(|text| say(&project, text));
    project.configure(&config(&strict, "anthropic", ""));
    assert_ne!(say(&project, "hello"), "Fine.");
    assert_eq!(say(&project, "hello again"), "Fine.");
    let text = strict.last_request().text();
    assert!(text.starts_with("first") && text.contains("last") && text.ends_with("hello again"), "{text}");
}
