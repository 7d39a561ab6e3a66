//! `flatrun chat`, with its input piped.

use crate::support::*;

fn chat(project: &Project, input: &str) -> Ran {
    project.start_with_input(&["chat", "c"], input).wait()
}

fn agent() -> Project {
    let project = Project::empty();
    project.run(&["init"]).exits(0);
    project.reconfigure("[shell]", "[shell]\napproval = 'ask'");
    project
}

#[test]
fn a_conversation_shows_text_tools_approvals_and_folds_in_order() {
    let ran = chat(&agent(), "hello \u{1b}[2J\nwhat day is it\ny\nagain\n/compact\n").exits(0);
    let shown = [
        "you said: hello \\u{1b}[2J",
        "I will look.",
        "? May it run a command?\n    date +%A",
        "$ date +%A",
        "The command gave",
        "folding",
    ];
    assert_says_in_order(&ran.stdout, &shown);
    assert_eq!(ran.stdout.matches("you said: again").count(), 1, "{ran:#?}");
}

#[test]
fn a_question_outlasts_the_chat_and_other_words_deny_it() {
    let project = agent();
    chat(&project, "what day is it\n").exits(3);
    assert_eq!(project.status("c")["state"], "blocked");
    let ran = chat(&project, "use a calendar\n").exits(0);
    assert!(ran.stdout.contains("? May it run") && ran.stdout.contains("Then I will leave it."), "{ran:#?}");
    let seals = project.records("c", "work-sealed");
    let shell = seals.iter().find(|sealed| sealed["executor"] == "shell").unwrap();
    assert_eq!(shell["seal"]["failed"]["message"], "a person denied it: use a calendar");
}

#[test]
fn a_script_fails_if_its_last_line_is_refused() {
    let project = agent();
    for refused in ["/undo", "/undo x", "/revoke shell: ls", "/nothing"] {
        chat(&project, &format!("hello\n{refused}\n\n")).exits(1);
        chat(&project, &format!("{refused}\nhello\n")).exits(0);
    }
}

#[test]
fn a_line_that_starts_with_a_path_is_a_message() {
    let ran = chat(&agent(), "/var/log/app.log is full\n//help\n").exits(0);
    assert!(
        ran.stdout.contains("you said: /var/log/app.log is full") && ran.stdout.contains("you said: /help")
    );
}
