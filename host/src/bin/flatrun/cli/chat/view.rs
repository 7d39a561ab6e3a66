//! Turns a session's events into lines for people.

use std::collections::HashMap;

use anyhow::Result;
use console::style;
use flatrun::journal::{self, Cell, Deferral, Ending, Record, Terminal};
use flatrun::{Json, SessionState, Status};

use super::call::{Call, diff_lines};
use super::input::{choices, open_question};
use super::text::{aside, full_line};
use crate::cli::approval::{Approval, asker};
use crate::cli::commands::controls::describe_fold;
use crate::cli::follow::Event;
use crate::cli::output::{harmless, one_line, plain};
use flatrun::http::wire::Progress;

const GAUGE_CELLS: u64 = 8;
/// Cells that a returning person is shown.
const RECAP: usize = 4;

#[derive(Default)]
pub(super) struct View {
    work: HashMap<u64, Shown>,
    /// Streamed text that has yet to fill a line.
    unfinished: String,
    /// What the model last streamed, so that a reply which repeats it is not shown twice.
    said: String,
    /// The question that was shown last.
    asked: Option<String>,
    /// How the last turn that it saw ended.
    pub ending: Option<Ending>,
}

enum Shown {
    Speech,
    Tool(Box<Call>),
}

impl View {
    pub fn unfinished(&self) -> &str {
        &self.unfinished
    }

    /// The line that is being streamed stays on the screen as it is, and the rest starts a new one.
    pub fn break_line(&mut self) {
        self.unfinished.clear();
    }

    /// Whether this work is the model's part in the conversation, and not a fold's or a program's own call.
    pub fn is_speech(&self, work: u64) -> bool {
        matches!(self.work.get(&work), Some(Shown::Speech))
    }

    pub fn take(&mut self, event: Event, width: usize) -> Vec<String> {
        match event {
            Event::Progress(Progress { work, text }) => self.progress(work, &text, width),
            Event::Reasoning(_) => Vec::new(),
            // A record that this version cannot read comes from a newer host, and is left out.
            Event::Record(record) => {
                journal::read(&record.json).map(|line| self.record(line.record)).unwrap_or_default()
            }
        }
    }

    /// The open question, the first time that it is the one to answer.
    pub fn questions(&mut self, status: Option<&Status>) -> Vec<String> {
        let Some(question) = status.and_then(open_question) else { return Vec::new() };
        if self.asked.replace(question.id.clone()).as_ref() == Some(&question.id) {
            return Vec::new();
        }
        let session = status.map_or("", |status| &status.session);
        let asking = |text: &str| style(format!("? {text}")).yellow().to_string();
        if question.condition.is_some() {
            let about = question.summary().unwrap_or_else(|| question.meta.to_string());
            return self.after_speech(asking(&harmless(&(asker(question, session) + &about))));
        }
        let Approval { title, body, is_diff, always } = Approval::of(question, session);
        let mut lines = self.after_speech(asking(&title));
        match is_diff {
            true => lines.extend(diff_lines(&body, usize::MAX)),
            false => lines.extend(body.lines().map(|line| format!("    {}", style(line).bold()))),
        }
        lines.extend(always.map(|grants| style(format!("  \"Always\" grants {grants}.")).dim().to_string()));
        lines
    }

    fn progress(&mut self, work: u64, text: &str, width: usize) -> Vec<String> {
        match self.work.get_mut(&work) {
            Some(Shown::Speech) => {
                self.said.push_str(text);
                self.unfinished.push_str(&harmless(text).replace('\t', "    "));
                std::iter::from_fn(|| full_line(&mut self.unfinished, width)).collect()
            }
            Some(Shown::Tool(call)) => call.progress(text),
            None => Vec::new(),
        }
    }

    fn record(&mut self, record: Record) -> Vec<String> {
        let line = match record {
            Record::WorkMinted(minted) => {
                let tool = minted.call_id.is_some().then(|| Shown::Tool(Box::new(Call::new(&minted))));
                let shown = tool.or(minted.transcript.then_some(Shown::Speech));
                self.work.extend(shown.map(|shown| (minted.work, shown)));
                None
            }
            Record::WorkStarted { work, .. } => match self.work.get_mut(&work) {
                Some(Shown::Tool(call)) => call.start(),
                Some(Shown::Speech) => {
                    self.said.clear();
                    None
                }
                None => None,
            },
            Record::WorkDeferred { cause: Deferral::Failure, reason, .. } => {
                Some(aside(&format!("trying again after {reason}")))
            }
            Record::FileChanging(change) => {
                if let Some(Shown::Tool(call)) = self.work.get_mut(&change.work) {
                    call.diff = Some(change.diff);
                }
                None
            }
            Record::ApprovalRequested { work, details, .. } => {
                if let Some(Shown::Tool(call)) = self.work.get_mut(&work) {
                    call.was_asked = details.diff.is_some();
                }
                None
            }
            Record::WorkSealed { work, seal, .. } => match self.work.remove(&work) {
                Some(Shown::Speech) => return self.end_speech(),
                Some(Shown::Tool(call)) => return [self.end_speech(), call.end(seal)].concat(),
                None => None,
            },
            Record::CellAppended { cell: Cell::Notice(text), .. } => {
                Some(style(one_line(&text)).dim().to_string())
            }
            // A guardrail lets the last sentence through only with the whole answer.
            Record::CellAppended { cell: Cell::Assistant(whole), .. } if !self.said.is_empty() => {
                let rest = whole.text.strip_prefix(&self.said).map(|rest| harmless(rest.trim()));
                rest.inspect(|_| self.said = whole.text).filter(|rest| !rest.is_empty())
            }
            Record::MessageRejected { reason, .. } => Some(aside(&reason)),
            Record::CompactionStarted { cells, .. } => Some(aside(&format!("folding {cells} cells"))),
            // A failed fold also adds a notice, which is shown already.
            Record::CompactionFailed { .. } => None,
            Record::TurnEnded(terminal) => self.terminal(terminal),
            record => describe_fold(&record).map(|text| aside(&text)),
        };
        line.map(|line| self.after_speech(line)).unwrap_or_default()
    }

    fn terminal(&mut self, Terminal { status, reply, reason, aborts, .. }: Terminal) -> Option<String> {
        let said = harmless(&std::mem::take(&mut self.said));
        self.ending = Some(status);
        let own = match status {
            Ending::Done => reply
                .filter(|reply| !Json::parse(&said).is_ok_and(|said| said == *reply))
                .map(|reply| plain(&reply))
                .filter(|reply| reply.trim() != said.trim()),
            Ending::Stopped => Some(aside("stopped")),
            Ending::Aborted => {
                Some(style(format!("aborted: {}", harmless(&reason.unwrap_or_default()))).red().to_string())
            }
        };
        let others =
            aborts.iter().map(|abort| aside(&format!("`{}` aborted: {}", abort.program, abort.reason)));
        Some(own.into_iter().chain(others).map(|line| line + "\n").collect())
    }

    pub fn end_speech(&mut self) -> Vec<String> {
        Vec::from_iter(Some(std::mem::take(&mut self.unfinished)).filter(|text| !text.is_empty()))
    }

    fn after_speech(&mut self, line: String) -> Vec<String> {
        [self.end_speech(), vec![line]].concat()
    }
}

pub(super) fn recap(cells: &[Json]) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for cell in &cells[cells.len().saturating_sub(RECAP)..] {
        match cell.read()? {
            Cell::User(content) => lines.push(aside(&format!("> {}", content.text))),
            Cell::Assistant(said) if !said.text.is_empty() => lines.push(aside(&said.text)),
            _ => {}
        }
    }
    Ok(lines)
}

/// The context gauge, the cost so far, and what a typed line will do.
pub(super) fn prompt(status: Option<&Status>) -> String {
    let gauge = status.and_then(|status| {
        let percent = status.context_tokens.saturating_mul(100) / status.context_window?.max(1);
        let full = (percent.min(100) * GAUGE_CELLS).div_ceil(100) as usize;
        Some(format!("[{}{}] {percent}% ", "#".repeat(full), ".".repeat(GAUGE_CELLS as usize - full)))
    });
    let mode = match (status.and_then(open_question), status.map(|status| status.state)) {
        (Some(question), _) => format!("{} ", choices(question)),
        (None, Some(SessionState::Running)) => "working ".to_owned(),
        _ => String::new(),
    };
    let cost = status.and_then(|status| status.cost).map(|mut cost| {
        let is_partial = std::mem::take(&mut cost.unpriced_tokens) > 0;
        format!("{cost}{} ", if is_partial { " + unpriced" } else { "" })
    });
    format!("{}{}{mode}> ", gauge.unwrap_or_default(), cost.unwrap_or_default())
}
