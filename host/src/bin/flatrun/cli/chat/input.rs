//! What a typed line means.

use flatrun::{Delivery, Json, Question, Status};

use crate::cli::commands::usage;
use flatrun::http::wire::{Approve, Deny, Settle};

const HELP: &str = "\
A line that you type while it works joins the turn at its next step.
/now TEXT         interrupt the model, and deliver this at once
/queue TEXT       deliver this after the turn
/stop, Ctrl-C     stop the turn
/compact [FOCUS]  fold the transcript
/undo [TURN]      take back the file changes of the last turn, or of that one
/grants           list what \"always\" has approved
/revoke [GRANT]   remove one of those, or all
/programs [NAME]  list the programs that the agent has started, or show one
/end NAME         end one of those
/usage            show the tokens and their cost, by model
Alt-Enter         start a new line in the message
/quit, Ctrl-D     leave
//TEXT            send text that starts with a slash";

pub(super) enum Intent {
    Nothing,
    Note(String),
    /// A command that cannot be understood, and why.
    Invalid(String),
    Say {
        text: String,
        delivery: Delivery,
    },
    Stop,
    Compact(Option<String>),
    Undo(Option<u64>),
    Grants,
    Programs(Option<String>),
    EndProgram(String),
    Revoke(Option<String>),
    Approve(Approve),
    Deny(Deny),
    Settle(Settle),
    Quit,
}

/// The question that a typed line answers.
pub(super) fn open_question(status: &Status) -> Option<&Question> {
    status
        .approvals
        .iter()
        .chain(&status.obligations)
        .find(|question| question.condition.is_none() || !question.restarts.is_empty())
}

/// How to answer, for the prompt.
pub(super) fn choices(question: &Question) -> &'static str {
    match question.condition.as_deref() {
        None => "[y]es, [n]o, [a]lways",
        Some("need-elicit") if takes_text(question) => "[y]es, [n]o, or your answer",
        Some("need-elicit") => "[y]es, [n]o",
        Some("need-fuel-pause") => "resume? [y]es, [n]o",
        Some(_) => "[y] try again, [n] give up",
    }
}

fn takes_text(question: &Question) -> bool {
    question.restarts.iter().any(|restart| restart == "answer")
}

pub(super) fn intent(line: &str, status: Option<&Status>) -> Intent {
    let line = line.trim_start_matches('\u{feff}').trim_end();
    // In a paste of several lines, indents and slashes are the text's own.
    let is_pasted = line.contains('\n') && !line.starts_with("/now ") && !line.starts_with("/queue ");
    let line = if is_pasted { line } else { line.trim_start() };
    let say = |text: &str, delivery| match text {
        "" => Intent::Nothing,
        _ => Intent::Say { text: text.to_owned(), delivery },
    };
    // A first word with a second slash is no command. It is a path, or `//`, which stands for one slash.
    let is_command =
        |rest: &&str| !is_pasted && !rest.split(' ').next().is_some_and(|word| word.contains('/'));
    let Some(command) = line.strip_prefix('/').filter(is_command) else {
        let text = if line.starts_with("//") && !is_pasted { &line[1..] } else { line };
        let question = status.and_then(open_question).filter(|_| !text.is_empty());
        return question
            .and_then(|question| answer(question, text))
            .unwrap_or_else(|| say(text, Delivery::Steer));
    };
    let (name, rest) = command.split_once(' ').map_or((command, ""), |(name, rest)| (name, rest.trim()));
    match name {
        "now" => say(rest, Delivery::InterruptImmediate),
        "queue" => say(rest, Delivery::Queue),
        "stop" => Intent::Stop,
        "compact" => Intent::Compact((!rest.is_empty()).then(|| rest.to_owned())),
        "undo" if rest.is_empty() => Intent::Undo(None),
        "undo" => rest.parse().map_or_else(
            |_| Intent::Invalid("/undo takes a turn's number.".to_owned()),
            |turn| Intent::Undo(Some(turn)),
        ),
        "grants" => Intent::Grants,
        "programs" => Intent::Programs((!rest.is_empty()).then(|| rest.to_owned())),
        "end" if rest.is_empty() => {
            Intent::Invalid("/end takes a program's name. /programs lists them.".to_owned())
        }
        "end" => Intent::EndProgram(rest.to_owned()),
        "revoke" => Intent::Revoke((!rest.is_empty()).then(|| rest.to_owned())),
        "usage" => Intent::Note(match status.map(usage::lines).filter(|lines| !lines.is_empty()) {
            Some(lines) => lines.join("\n"),
            None => "No model has answered yet.".to_owned(),
        }),
        "quit" | "exit" => Intent::Quit,
        "help" => Intent::Note(HELP.to_owned()),
        _ => Intent::Invalid(format!("There is no command /{name}. /help lists them.")),
    }
}

/// `None` leaves the line to be sent as a message.
fn answer(question: &Question, text: &str) -> Option<Intent> {
    let id = Some(question.id.clone());
    let word = text.to_lowercase();
    let (yes, no) = (matches!(word.as_str(), "y" | "yes"), matches!(word.as_str(), "n" | "no"));
    let settle = |restart: &str, payload| {
        Intent::Settle(Settle { restart: restart.to_owned(), payload, id: id.clone() })
    };
    Some(match question.restarts.as_slice() {
        [] if yes || matches!(word.as_str(), "a" | "always") => Intent::Approve(Approve { always: !yes, id }),
        // Other words are a refusal, and tell the model what to do instead.
        [] => Intent::Deny(Deny { reason: (!no).then(|| text.to_owned()), id }),
        [go_on, ..] if yes => settle(go_on, None),
        [_, give_up, ..] if no => settle(give_up, None),
        [_] if no => Intent::Stop,
        _ if takes_text(question) => settle("answer", Some(Json::from(text))),
        _ => return None,
    })
}
