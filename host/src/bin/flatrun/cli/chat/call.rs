//! One tool call as lines for people: what is called, what it prints or changes, and how it ends.

use std::collections::VecDeque;

use console::style;
use flatrun::journal::{ASK, Minted, SHELL, Seal, ShellInput};
use serde::Deserialize;

use super::printed::Printed;
use super::text::{BRIEF, aside};
use crate::cli::approval::path_in;
use crate::cli::output::{brief, harmless, text_of};

/// Lines of output that are shown as they come, and at the end. A failure is usually told last.
const HEAD: usize = 12;
const TAIL: usize = 12;
/// Lines that are shown of a change which has been made.
const DIFF_LINES: usize = 60;

#[derive(Default)]
pub(super) struct Call {
    title: String,
    is_shell: bool,
    is_question: bool,
    printed: Printed,
    has_printed: bool,
    /// How many lines it has printed. `tail` has the last of those that are not shown yet.
    lines: usize,
    tail: VecDeque<String>,
    pub diff: Option<String>,
    /// Whether a question has shown its diff.
    pub was_asked: bool,
    is_announced: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ShellSeal {
    exit: Option<i32>,
    stdout: String,
    stderr: String,
    job: Option<u64>,
}

impl Call {
    pub fn new(Minted { executor, input, .. }: &Minted) -> Self {
        let is_shell = executor == SHELL;
        let changes = executor.ends_with("_write") || executor.ends_with("_edit");
        let value = changes.then(|| input.read().ok()).flatten().unwrap_or_default();
        let title = match (ShellInput::read(input).ok().filter(|_| is_shell), path_in(&value)) {
            (Some(input), _) => format!("$ {}", input.command),
            (_, Some(path)) => format!("> {executor} {path}"),
            _ => format!("> {executor} {input}"),
        };
        Self { title: brief(&title, BRIEF), is_shell, is_question: executor == ASK, ..Self::default() }
    }

    /// The title, the first time only. Work whose executor asks for approval itself is started twice.
    pub fn start(&mut self) -> Option<String> {
        (!std::mem::replace(&mut self.is_announced, true)).then(|| style(&self.title).cyan().to_string())
    }

    pub fn progress(&mut self, text: &str) -> Vec<String> {
        self.has_printed = true;
        let lines = self.printed.push(text);
        self.admit(lines)
    }

    pub fn end(mut self, seal: Seal) -> Vec<String> {
        let of_shell = match &seal {
            Seal::Ok(value) if self.is_shell => value.read::<ShellSeal>().ok(),
            _ => None,
        };
        // Progress is not stored, so it may have been missed.
        let missed =
            of_shell.as_ref().filter(|_| !self.has_printed).map(|it| format!("{}{}", it.stdout, it.stderr));
        let mut lines = missed.map(|text| self.progress(&text)).unwrap_or_default();
        let last = self.printed.finish();
        lines.extend(self.admit(last));
        let left_out = self.lines.saturating_sub(HEAD + TAIL);
        lines.extend((left_out > 0).then(|| aside(&format!("  … {left_out} lines …"))));
        lines.extend(self.tail);
        match (seal, of_shell, self.diff) {
            (_, Some(ShellSeal { exit, job, .. }), _) => {
                let failure = exit.filter(|exit| *exit != 0);
                lines.extend(failure.map(|exit| style(format!("  exit {exit}")).red().to_string()));
                lines.extend(job.map(|job| aside(&format!("  it goes on as job {job}"))));
            }
            (Seal::Ok(_), _, Some(diff)) if !self.was_asked => lines.extend(diff_lines(&diff, DIFF_LINES)),
            (Seal::Ok(value), ..) if self.lines == 0 && !self.is_question => {
                let text = text_of(&value);
                lines.push(aside(&match text.lines().count() {
                    0 | 1 => format!("  {}", text.trim_end().replace('\t', " ")),
                    count => format!("  {count} lines"),
                }));
            }
            (Seal::Ok(_), ..) => {}
            (Seal::Failed(failure), ..) => {
                let first = failure.message.lines().next().unwrap_or_default();
                lines
                    .push(style(brief(&format!("  {}: {first}", failure.kind), 2 * BRIEF)).dim().to_string());
            }
            (Seal::Cancelled(_) | Seal::Abandoned, ..) => lines.push(aside("  cut short")),
        }
        lines
    }

    /// Returns the lines that are shown at once, and keeps the last of the others for the end.
    fn admit(&mut self, lines: Vec<String>) -> Vec<String> {
        let mut shown: Vec<_> = lines.iter().map(|line| format!("  {} {line}", style('|').dim())).collect();
        self.tail.extend(shown.split_off(HEAD.saturating_sub(self.lines).min(shown.len())));
        self.tail.drain(..self.tail.len().saturating_sub(TAIL));
        self.lines += lines.len();
        shown
    }
}

pub(super) fn diff_lines(diff: &str, most: usize) -> Vec<String> {
    let diff = harmless(diff);
    let coloured = diff.lines().take(most).map(|line| match line.chars().next() {
        Some('+') => style(line).green(),
        Some('-') => style(line).red(),
        _ => style(line).dim(),
    });
    let more = diff.lines().count().saturating_sub(most);
    coloured
        .map(|line| format!("  {line}"))
        .chain((more > 0).then(|| aside(&format!("  … {more} more lines …"))))
        .collect()
}
