//! `stop`, `withdraw`, `settle`, `resume`, `approve`, `deny` and `compact`.

use anyhow::Result;
use flatrun::journal::{self, Record};
use flatrun::text::shell_word;
use flatrun::{ControlOutcome, ControlStatus, Json, Question, Status};
use serde::Serialize;

use super::answer;
use super::notices::Notices;
use crate::cli::args::Asked;
use crate::cli::exit::Exit;
use crate::cli::link::{Link, Route};
use crate::cli::output::{Output, one_line, waiting};
use flatrun::http::wire;

pub(in crate::cli) async fn control(
    link: &Link,
    session: &str,
    method: &str,
    body: &impl Serialize,
    out: Output,
) -> Result<Exit> {
    print(&link.control(session, method, body).await?, out)
}

pub(in crate::cli) async fn stop(link: &Link, session: &str, turn: Option<u64>, out: Output) -> Result<Exit> {
    let notices = Notices::from_now(link, session).await?;
    let exit = control(link, session, "stop", &wire::Stop { turn, ..Default::default() }, out).await?;
    if exit == Exit::Done && !out.json {
        notices.print_after_stop(out).await;
    }
    Ok(exit)
}

/// The id of the question to answer. It is looked up first because an answer is sent again if the holder
/// dies, and one with no id could then answer the next question. Unless exactly one question is `open`,
/// it returns `None`, and the host then says what is wrong.
pub(in crate::cli) async fn question(
    link: &Link,
    asked: &Asked,
    open: fn(Status) -> Vec<Question>,
) -> Option<String> {
    if asked.id.is_some() {
        return asked.id.clone();
    }
    let status = link.status(&asked.session).await.ok()?;
    let [only] = <[Question; 1]>::try_from(open(status)).ok()?;
    Some(only.id)
}

/// Answers a question, then waits for the turn that it held.
pub(in crate::cli) async fn answer(
    link: &Link,
    session: &str,
    method: &str,
    body: &impl Serialize,
    out: Output,
) -> Result<Exit> {
    let outcome = link.control(session, method, body).await?;
    if outcome.status == ControlStatus::Accepted {
        link.set_running(session);
        if let Some(turn) = outcome.turn {
            return wait_for_turn(link, session, turn, out).await;
        }
    }
    print(&outcome, out)
}

/// Sends one stop to the session that the command is running, if there is one. A command whose message
/// is still pending runs nothing, and a stop would end what others have started.
pub(in crate::cli) async fn stop_on_signal(link: &Link, signal: &str, out: Output) -> Result<Exit> {
    let Some(session) = link.running() else { return Ok(Exit::Done) };
    let awaited = link.awaited.lock().clone();
    if let Some(id) = awaited
        && let Ok(status) = link.status(&session).await
        && status.pending.iter().any(|message| message.id == id)
    {
        let words = format!("{} {}", shell_word(&session), shell_word(&id));
        let told = format!("the message is stored and will be run; `flatrun withdraw {words}` takes it back");
        out.complain("waiting", &told);
        return Ok(Exit::Held);
    }
    let stop = wire::Stop { turn: None, reason: Some(format!("stopped by {signal}")), hold: true };
    let notices = Notices::from_now(link, &session).await?;
    let outcome = link.control(&session, "stop", &stop).await?;
    let exit = match outcome.turn {
        Some(turn) => wait_for_turn(link, &session, turn, out).await,
        None => print(&outcome, out),
    };
    if !out.json && outcome.status == ControlStatus::Accepted {
        notices.print_after_stop(out).await;
    }
    exit
}

pub(in crate::cli) async fn compact(
    link: &Link,
    session: &str,
    body: &wire::Compact,
    out: Output,
) -> Result<Exit> {
    let outcome = link.control(session, "compact", body).await?;
    if outcome.status == ControlStatus::Rejected {
        return print(&outcome, out);
    }
    let route = Route::session(session)?.then("fold").with("command", outcome.id.as_ref());
    // A signal stops the session only if the fold is all that it is doing.
    if outcome.turn.is_none() {
        link.set_running(session);
    }
    let Some(terminal) = waiting("folding", link.get::<Option<Json>>(route)).await? else {
        print(&outcome, out)?;
        out.complain("waiting", "the fold goes on when the session does");
        return Ok(Exit::Held);
    };
    let record = journal::read(terminal.as_str())?.record;
    out.line(if out.json {
        terminal.to_string()
    } else {
        one_line(&describe_fold(&record).unwrap_or_default())
    })?;
    Ok(if matches!(record, Record::CompactionCommitted { .. }) { Exit::Done } else { Exit::Failed })
}

/// Describes the record that ends a fold.
pub(in crate::cli) fn describe_fold(record: &Record) -> Option<String> {
    Some(match record {
        Record::CompactionCommitted { tokens_before, tokens_after, .. } => {
            format!("folded the context from {tokens_before} to {tokens_after} tokens")
        }
        Record::CompactionRejected { reason, .. } => format!("no fold: {reason}"),
        Record::CompactionFailed { reason, detail, .. } => format!("the fold failed ({reason}): {detail}"),
        _ => return None,
    })
}

async fn wait_for_turn(link: &Link, session: &str, turn: u64, out: Output) -> Result<Exit> {
    let route = Route::session(session)?.then("answer").with("turn", Some(turn));
    answer::print(&waiting(session, link.get(route)).await?, out)
}

pub(in crate::cli) fn print(outcome: &ControlOutcome, out: Output) -> Result<Exit> {
    let ControlOutcome { method, outcome: what, target, reason, .. } = outcome;
    let accepted = outcome.status == ControlStatus::Accepted;
    if out.json {
        out.value(outcome)?;
    } else if accepted {
        let turn = outcome.turn.map(|turn| format!(", turn {turn}")).unwrap_or_default();
        out.line(one_line(&format!("{target}{turn}: {what}")))?;
    }
    if !accepted {
        let reason = reason.as_deref().unwrap_or_default();
        out.complain("error", &format!("{method} rejected ({what}): {reason}"));
    }
    Ok(if accepted { Exit::Done } else { Exit::Failed })
}

pub(in crate::cli) async fn adopt(link: &Link, out: Output) -> Result<Exit> {
    let adopted: serde_json::Value = link.post(Route::host("adopt"), &serde_json::json!({})).await?;
    out.either(&adopted, "This config's programs are in force.")?;
    Ok(Exit::Done)
}
