//! `status`, `kv` and `transcript`.

use anyhow::Result;
use console::style;
use flatrun::journal::Cell;
use flatrun::text::shell_word;
use flatrun::{FailedKind, Json, KvEntry, Status};

use super::answer::{NEED_FIX, need_fix_advice};
use crate::cli::exit::Exit;
use crate::cli::link::{Link, Route};
use crate::cli::output::{Output, harmless, name, one_line, time};

/// Rows of work or of messages that `status` shows people.
const MOST_ROWS: usize = 20;

pub(in crate::cli) async fn status(link: &Link, session: &str, out: Output) -> Result<Exit> {
    let status = link.status(session).await?;
    if out.json {
        out.value(&status)?;
        return Ok(Exit::Done);
    }
    let (title, state) = (style(one_line(session)).bold(), name(&status.state));
    out.line(format_args!("{title}: {state}, turn {}", status.turn))?;
    failures(&status, out)?;
    for (program, digest) in &status.programs {
        out.line(format_args!("program {program} at {digest:.12}"))?;
    }
    if status.context_tokens > 0 {
        let window = status.context_window.map(|window| format!(" of {window}")).unwrap_or_default();
        let (input, output) = (status.usage.input_tokens, status.usage.output_tokens);
        let used = status.context_tokens;
        out.line(format_args!("context {used}{window} tokens; spent {input} in, {output} out"))?;
    }
    super::usage::lines(&status).iter().try_for_each(|line| out.line(line))?;
    if !status.approved.is_empty() {
        out.line(format_args!("always approved: {}", one_line(&status.approved.join(", "))))?;
    }
    if !status.compiling.is_empty() {
        out.line(format_args!("compiling: {}", one_line(&status.compiling.join(", "))))?;
    }
    for problem in &status.problems {
        out.line(format_args!("{} {}", style("problem:").yellow(), harmless(problem)))?;
    }
    let questions = status.obligations.iter().chain(&status.approvals).map(|question| {
        let (kind, answers) = match &question.condition {
            Some(condition) => (condition.clone(), question.restarts.join(", ")),
            None => ("approval".to_owned(), "approve, deny".to_owned()),
        };
        let about = question.summary().unwrap_or_else(|| question.meta.to_string());
        // `failures` has printed a fault's stack frames already, so show only the first line.
        let is_fault = question.condition.as_deref() == Some(NEED_FIX);
        let about = if is_fault { about.lines().next().unwrap_or_default().to_owned() } else { about };
        [question.id.clone(), kind, answers, about]
    });
    section(out, ["QUESTION", "KIND", "ANSWERS", "ABOUT"], questions.collect())?;
    let work = status.open_work.into_iter().map(|work| {
        let phase = work.waits_for.map_or(work.phase, |what| format!("waits for {what}"));
        let phase = if work.background { phase + ", background" } else { phase };
        let due = work.due.map(time).unwrap_or_default();
        [work.work.to_string(), work.program, work.executor, phase, work.attempts.to_string(), due]
    });
    section(out, ["WORK", "PROGRAM", "EXECUTOR", "PHASE", "ATTEMPTS", "DUE"], work.collect())?;
    let pending = status
        .pending
        .into_iter()
        .map(|message| [message.id, message.topic, message.delivery.name().to_owned(), message.sender]);
    section(out, ["PENDING", "TOPIC", "DELIVERY", "SENDER"], pending.collect())?;
    Ok(Exit::Done)
}

/// How its last turn ended, what has failed, and what to do about it.
fn failures(status: &Status, out: Output) -> std::io::Result<()> {
    if let Some(last) = &status.last_turn {
        let reason = last.reason.as_ref().map(|reason| format!(": {}", one_line(reason))).unwrap_or_default();
        out.line(format_args!("last turn {} at {}{reason}", name(&last.status), time(last.at)))?;
    }
    // The obligations include those of child sessions.
    for held in status.obligations.iter().filter(|question| question.condition.as_deref() == Some(NEED_FIX)) {
        let reason = held.summary().unwrap_or_else(|| held.meta.to_string());
        out.line(format_args!("{} {}", style("need-fix:").red(), harmless(reason.trim_end())))?;
        let advice =
            match held.meta.read::<serde_json::Value>().is_ok_and(|meta| meta["program"] == "program") {
                true => format!(
                    "A child program's source is part of its work, so no deploy changes it. \
                 To fail that work, use `flatrun settle {} abort-turn`.",
                    shell_word(&held.session)
                ),
                false => need_fix_advice(&held.session),
            };
        out.line(one_line(&advice))?;
    }
    if let Some(failed) = status.failed.as_ref().filter(|failed| failed.kind != FailedKind::NeedFix) {
        let (kind, at, session) = (failed.kind.name(), time(failed.at), shell_word(&status.session));
        out.line(format_args!("{} {kind} at {at}: {}", style("failed:").red(), one_line(&failed.reason)))?;
        out.line(one_line(&match failed.count {
            1 => format!("Once the cause is gone, go on with `flatrun retry {session}`."),
            count => format!(
                "It has {count} failures. Once the cause is gone, go on with `flatrun retry {session} --all`."
            ),
        }))?;
        out.line(one_line(&format!(
            "That runs the program again, and no work that has failed. To let it go, run `flatrun dismiss {session}`."
        )))?;
    }
    Ok(())
}

fn section<const N: usize>(out: Output, header: [&str; N], rows: Vec<[String; N]>) -> std::io::Result<()> {
    let total = rows.len();
    if total > 0 {
        out.line("")?;
        out.table(header, rows.into_iter().take(MOST_ROWS))?;
    }
    if total > MOST_ROWS {
        out.line(format_args!("and {} more, which --json lists", total - MOST_ROWS))?;
    }
    Ok(())
}

pub(in crate::cli) async fn kv(link: &Link, session: &str, key: Option<&str>, out: Output) -> Result<Exit> {
    let entries: Vec<KvEntry> = link.get(Route::session(session)?.then("kv").with("key", key)).await?;
    if let Some(key) = key.filter(|_| entries.is_empty()) {
        out.complain("error", &format!("no program of the session has the key `{key}`"));
        return Ok(Exit::Failed);
    }
    if out.json {
        entries.iter().try_for_each(|entry| out.value(entry))?;
    } else {
        let rows = entries.into_iter().map(|entry| [entry.program, entry.key, entry.value.to_string()]);
        out.table(["PROGRAM", "KEY", "VALUE"], rows)?;
    }
    Ok(Exit::Done)
}

pub(in crate::cli) async fn transcript(link: &Link, session: &str, full: bool, out: Output) -> Result<Exit> {
    let route = Route::session(session)?.then("transcript").with("full", Some(full));
    for cell in link.get::<Vec<Json>>(route).await? {
        out.line(if out.json { cell.to_string() } else { describe(&cell.read()?) + "\n" })?;
    }
    Ok(Exit::Done)
}

fn describe(cell: &Cell) -> String {
    let (label, text) = match cell {
        Cell::User(content) => (style("user".to_owned()).cyan(), &content.text),
        Cell::Assistant(said) => (style("assistant".to_owned()).green(), &said.text),
        Cell::ToolResult(result) => {
            let kind = if result.failed { "failure" } else { "result" };
            (style(format!("{kind} of {}", one_line(&result.call_id))).magenta(), &result.content.text)
        }
        Cell::Card(text) => (style("card".to_owned()).yellow(), text),
        Cell::Notice(text) => (style("notice".to_owned()).dim(), text),
    };
    let mut lines = vec![label.bold().to_string()];
    lines.extend(harmless(text).lines().map(|line| format!("  {line}")));
    if let Cell::Assistant(said) = cell {
        for call in &said.calls {
            lines.push(one_line(&format!("  call {}: {} {}", call.id, call.name, call.arguments)));
        }
    }
    for each in cell.attachments() {
        lines.push(one_line(&format!("  attachment {} {}", each.media_type, each.digest)));
    }
    lines.join("\n")
}
