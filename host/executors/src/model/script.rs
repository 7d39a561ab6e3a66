//! The `script` provider: plays completions from a JSON Lines file.
//!
//! The line depends only on the context, so a retry, a restart and a fork all get the same answer.

use std::path::Path;
use std::time::Duration;

use flatrun_kernel::attempt::{Attempt, kind};
use flatrun_kernel::cell::Cell;
use flatrun_kernel::json::{Json, mend_text};
use flatrun_kernel::limits;
use serde::Deserialize;
use tokio::io::AsyncReadExt;

use super::answer::{Completion, Finish, RawCall};
use super::call::Call;
use super::usage::ReportedUsage;
use super::{Fallible, invalid};

const DIGEST_CHARS: usize = 200;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Line {
    reasoning: String,
    text: String,
    calls: Vec<LineCall>,
    finish: Option<LineFinish>,
    /// The explanation, which makes the line a refusal.
    refusal: Option<String>,
    usage: ReportedUsage,
    delay_ms: u64,
    when: Option<String>,
    summary: bool,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum LineFinish {
    Stop,
    Length,
    Refusal,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LineCall {
    name: String,
    arguments: Option<Json>,
}

pub(super) async fn complete(call: &Call<'_>) -> Fallible<Completion> {
    let file = call.config.file.as_deref().ok_or_else(|| invalid("the script provider needs a `file`"))?;
    let in_file = |why: String| invalid(format!("the script {}: {why}", file.display()));
    let lines = load(file).await.map_err(in_file)?;

    let (tokens, window) = (call.estimated_tokens(), call.config.context_window);
    if tokens > window {
        let why = format!("the prompt has {tokens} tokens, and the context window is {window}");
        return Err(Attempt::failed(kind::CONTEXT_OVERFLOW, why));
    }

    let last = call.context.cells.iter().rev().find_map(text_of).unwrap_or_default();
    match pick(&lines, last, call) {
        Some(line) => Ok(play(line, line.text.replace("{{last}}", last), call).await),
        None if call.context.own_cells => Ok(play(&Line::default(), digest(&call.context.cells), call).await),
        None => Err(in_file("no `when` matches, and there is no line without one".to_owned())),
    }
}

async fn load(file: &Path) -> Result<Vec<Line>, String> {
    let mut bytes = Vec::new();
    let file = tokio::fs::File::open(file).await.map_err(|error| error.to_string())?;
    file.take(limits::VALUE as u64 + 1).read_to_end(&mut bytes).await.map_err(|error| error.to_string())?;
    if bytes.len() > limits::VALUE {
        return Err(format!("it is over the limit of {} MiB", limits::VALUE >> 20));
    }
    let text = String::from_utf8(bytes).map_err(|_| "it is not UTF-8 text")?;
    let lines =
        text.trim_start_matches('\u{feff}').lines().zip(1..).filter(|(line, _)| !line.trim().is_empty());
    lines.map(|(line, number)| parse(line).map_err(|why| format!("line {number}: {why}"))).collect()
}

fn parse(line: &str) -> Result<Line, String> {
    if !line.trim_start().starts_with('{') {
        return Err("each line must be one JSON object".to_owned());
    }
    // Remove the parser's line number, which is always 1.
    let line: Line = serde_json::from_str(&mend_text(line))
        .map_err(|error| error.to_string().replace("at line 1 column", "at column"))?;
    if line.refusal.is_some() && line.finish.is_some_and(|finish| finish != LineFinish::Refusal) {
        return Err("a line with a `refusal` cannot have another `finish`".to_owned());
    }
    Ok(line)
}

fn pick<'a>(lines: &'a [Line], last: &str, call: &Call<'_>) -> Option<&'a Line> {
    let summarising = call.context.own_cells;
    let lines = lines.iter().filter(|line| line.summary == summarising);
    let matching = lines.clone().find(|line| line.when.as_ref().is_some_and(|when| last.contains(when)));
    matching.or_else(|| {
        let in_turn: Vec<_> = lines.filter(|line| line.when.is_none()).collect();
        let turn =
            if summarising { 0 } else { call.context.calls_before.checked_rem(in_turn.len() as u64)? };
        in_turn.get(turn as usize).copied()
    })
}

async fn play(line: &Line, text: String, call: &Call<'_>) -> Completion {
    let thought = line.reasoning.split_inclusive(char::is_whitespace).map(|word| (word, true));
    let said = text.split_inclusive(char::is_whitespace).map(|word| (word, false));
    for (position, (word, is_reasoning)) in Vec::from_iter(thought.chain(said)).into_iter().enumerate() {
        if position > 0 && line.delay_ms > 0 {
            tokio::time::sleep(Duration::from_millis(line.delay_ms)).await;
        }
        if is_reasoning { call.show_reasoning(word) } else { call.show(word) }
    }
    let finish = match (&line.refusal, line.finish) {
        (Some(why), _) => Finish::Refusal(why.clone()),
        (None, Some(LineFinish::Refusal)) => Finish::Refusal(String::new()),
        (None, Some(LineFinish::Length)) => Finish::Length,
        (None, Some(LineFinish::Stop) | None) => Finish::Complete,
    };
    let calls = line.calls.iter().map(|call| RawCall {
        id: String::new(),
        name: call.name.clone(),
        arguments: call.arguments.as_ref().map(Json::to_string).unwrap_or_default(),
    });
    Completion { text, calls: calls.collect(), opaque: None, finish, usage: line.usage }
}

/// Stands in for a summary: the start of the text, and at most a quarter of it, so that a fold shrinks.
fn digest(cells: &[Cell]) -> String {
    let words: Vec<_> = cells.iter().filter_map(text_of).flat_map(str::split_whitespace).collect();
    let text = words.join(" ");
    let start: String = text.chars().take(DIGEST_CHARS.min(text.chars().count() / 4)).collect();
    format!("Summary: {start}…")
}

fn text_of(cell: &Cell) -> Option<&str> {
    match cell {
        Cell::User(content) => Some(&content.text),
        Cell::Assistant(said) => Some(&said.text),
        Cell::ToolResult(result) => Some(&result.content.text),
        Cell::Card(text) => Some(text),
        Cell::Notice(_) => None,
    }
}
