//! Printing, for scripts or for people.

use std::io::{self, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use console::{measure_text_width, pad_str, style};
use flatrun::Json;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

/// A wait shorter than this shows no spinner.
const QUIET_WAIT: Duration = Duration::from_millis(400);

static LOGS_JSON: AtomicBool = AtomicBool::new(false);

/// Whether each line on stderr must be JSON.
pub(super) fn logs_json() -> bool {
    LOGS_JSON.load(Ordering::Relaxed)
}

pub(super) fn set_logs_json(is_json: bool) {
    LOGS_JSON.store(is_json, Ordering::Relaxed);
}

#[derive(Clone, Copy)]
pub(super) struct Output {
    pub json: bool,
}

impl Output {
    pub fn line(self, text: impl std::fmt::Display) -> io::Result<()> {
        if self.json {
            return writeln!(io::stdout().lock(), "{}", harmless_json(&text.to_string()));
        }
        writeln!(io::stdout().lock(), "{text}")
    }

    pub fn value(self, value: &impl Serialize) -> io::Result<()> {
        self.line(Json::of(value))
    }

    /// Prints `value` for a script, or else `text` for a person.
    pub fn either(self, value: &impl Serialize, text: impl std::fmt::Display) -> io::Result<()> {
        if self.json { self.value(value) } else { self.line(text) }
    }

    /// Prints to stderr, under a label such as `error`.
    pub fn complain(self, label: &str, text: &str) {
        match (logs_json(), label) {
            (true, "error") => return tracing::error!("{text}"),
            (true, "warning") => return tracing::warn!("{text}"),
            (true, _) => return tracing::warn!("{label}: {text}"),
            (false, _) => {}
        }
        let colour = if label == "error" { console::Color::Red } else { console::Color::Yellow };
        let label = style(format!("{label}:")).for_stderr().bold().fg(colour);
        let _nowhere_to_tell = writeln!(io::stderr().lock(), "{label} {}", harmless(text));
    }

    /// Prints progress to stderr.
    pub fn note(self, text: &str) {
        if logs_json() {
            return tracing::info!("{text}");
        }
        let _nowhere_to_tell = writeln!(io::stderr().lock(), "{}", style(one_line(text)).for_stderr().dim());
    }

    pub fn table<const N: usize>(
        self,
        header: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> io::Result<()> {
        self.wide_table(&header, rows.into_iter().map(Vec::from))
    }

    /// As `table`, for columns that are known only at run time.
    pub fn wide_table(self, header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> io::Result<()> {
        let header = Vec::from_iter(header.iter().map(|name| one_line(name)));
        let rows = Vec::from_iter(rows.map(|row| Vec::from_iter(row.iter().map(|cell| one_line(cell)))));
        let width =
            |column: usize| rows.iter().chain([&header]).map(|row| measure_text_width(&row[column])).max();
        let mut widths = Vec::from_iter((0..header.len() - 1).filter_map(width));
        widths.push(0);
        let joined = |row: &[String]| {
            let cells = row
                .iter()
                .zip(&widths)
                .map(|(cell, width)| pad_str(cell, *width, console::Alignment::Left, None));
            cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
        };
        self.line(style(joined(&header)).bold())?;
        rows.iter().try_for_each(|row| self.line(joined(row)))
    }
}

/// Shows a spinner on a terminal while `task` is slow.
pub(super) async fn waiting<T>(what: &str, task: impl Future<Output = T>) -> T {
    let mut task = std::pin::pin!(task);
    if let Ok(done) = tokio::time::timeout(QUIET_WAIT, &mut task).await {
        return done;
    }
    let _spinner = Spinner::start(what);
    task.await
}

static SPINNERS: AtomicUsize = AtomicUsize::new(0);

/// Clears the spinner before a line is logged. The spinner is drawn again below it.
pub(super) fn clear_spinner() {
    if SPINNERS.load(Ordering::Relaxed) > 0 && console::Term::stderr().is_term() {
        let _only_for_looks = console::Term::stderr().clear_line();
    }
}

/// Drawn only on a terminal, and cleared when it is dropped.
pub(super) struct Spinner(ProgressBar);

impl Spinner {
    pub fn start(what: &str) -> Self {
        let look =
            ProgressStyle::with_template("{spinner} {msg} {elapsed:.dim}").expect("the template is valid");
        let bar =
            ProgressBar::new_spinner().with_style(look).with_finish(indicatif::ProgressFinish::AndClear);
        SPINNERS.fetch_add(1, Ordering::Relaxed);
        bar.enable_steady_tick(Duration::from_millis(100));
        Self(bar.with_message(one_line(what)))
    }

    pub fn say(&self, what: &str) {
        self.0.set_message(one_line(what));
    }
}

impl Drop for Spinner {
    fn drop(&mut self) {
        SPINNERS.fetch_sub(1, Ordering::Relaxed);
    }
}

/// Escapes what could control the terminal or reorder a line. Text from programs, tools and models needs it.
pub(super) fn harmless(text: &str) -> String {
    escaped(&text.replace("\r\n", "\n"), |character| matches!(character, '\n' | '\t'))
}

pub(super) fn one_line(text: &str) -> String {
    escaped(text, |_| false)
}

/// At most `most` characters, on one line.
pub(super) fn brief(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((cut, _)) => one_line(&text[..cut]) + "…",
        None => one_line(text),
    }
}

/// Whether it is a control character, or one that changes the direction of text.
pub(super) fn is_control(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// As [`harmless`], for JSON text, whose value stays the same. JSON itself escapes only the controls below a space.
pub(super) fn harmless_json(json: &str) -> String {
    let (mut shown, mut copied) = (String::with_capacity(json.len()), 0);
    let controls = json.char_indices().filter(|&(_, character)| character > '~' && is_control(character));
    for (at, character) in controls {
        shown.extend([&json[copied..at], &format!("\\u{:04x}", u32::from(character))]);
        copied = at + character.len_utf8();
    }
    shown + &json[copied..]
}

fn escaped(text: &str, allowed: impl Fn(char) -> bool) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_control(character) && !allowed(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// A string as its text, and any other value as JSON.
pub(super) fn text_of(value: &Json) -> String {
    value.read().unwrap_or_else(|_| value.to_string())
}

pub(super) fn plain(value: &Json) -> String {
    harmless(&text_of(value))
}

/// Relative to the working folder, if it is under it.
pub(super) fn short_path(path: impl AsRef<Path>) -> String {
    let (path, here) = (path.as_ref(), std::env::current_dir().unwrap_or_default());
    path.strip_prefix(here).unwrap_or(path).display().to_string()
}

pub(super) fn time(unix_ms: u64) -> String {
    let time = i64::try_from(unix_ms).ok().and_then(|ms| jiff::Timestamp::from_millisecond(ms).ok());
    time.map_or_else(|| "never".to_owned(), |time| format!("{time:.3}"))
}

pub(super) fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A unit variant's name, as JSON spells it.
pub(super) fn name(value: &impl Serialize) -> String {
    plain(&Json::of(value))
}

#[cfg(test)]
mod tests {
    #[test]
    fn text_cannot_drive_the_terminal() {
        let text = "a\u{1b}[2J\u{9b}b\r\nc\rd\u{202e}\té";
        assert_eq!(super::harmless(text), "a\\u{1b}[2J\\u{9b}b\nc\\rd\\u{202e}\té");
        assert_eq!(super::brief("é\né\n", 3), "é\\né…");
    }
}
