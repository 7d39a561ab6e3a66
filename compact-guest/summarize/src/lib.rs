//! A strategy that has a model write the card.
//!
//! The fold is rendered as plain text, so no cut can part a tool call from its result. Text that is too
//! long for one call is split, its parts are summarized at the same time, and their notes become the text
//! of the next level, until one note is left.

mod prompt;
mod text;

use std::ops::Range;

use flatrun_guest::executor::Completion;
use flatrun_guest::{BYTES_PER_TOKEN, Batch, Cell, Context, Fold, Joined, Result, Seal, abort, fault};
use prompt::Prompt;
use serde::{Deserialize, Serialize};

/// Model calls that run at once.
const PARALLEL_CALLS: u32 = 4;
/// The host runs a strategy at most this many times for one fold.
const MAX_RUNS: u32 = 16;
/// A model that refuses a part of this many bytes would refuse any.
const SMALLEST_PART: usize = 256;
/// A card cut to fewer tokens would say nothing.
const SMALLEST_CUT: u64 = 64;

#[derive(Serialize, Deserialize)]
enum Next {
    Summarized(Level),
}

/// One pass over a text.
#[derive(Serialize, Deserialize)]
struct Level {
    /// The notes of the level before. The first level reads the fold, which every run is given.
    notes: Option<String>,
    parts: Vec<Part>,
    /// The most bytes sent in one call. It falls when a call overflows.
    part_bytes: usize,
    /// Whether this pass only shortens a note that was over the target.
    shortening: bool,
    runs: u32,
}

#[derive(Serialize, Deserialize)]
enum Part {
    Asked(Range<usize>),
    Noted(String),
}

fn compact(cx: &mut Context, mut fold: Fold<Next>) -> Result {
    let prompt = Prompt::new(cx, &fold)?;
    let Some(Joined { after: Next::Summarized(mut level), seals, .. }) = fold.joined.take() else {
        let text = text::render(&fold.cells);
        let part_bytes = prompt.room().max(SMALLEST_PART);
        let parts = parts(&text, 0..text.len(), part_bytes);
        ask(cx, &prompt, &text, Level { notes: None, parts, part_bytes, shortening: false, runs: 1 });
        return Ok(());
    };
    level.runs += 1;
    let text = level.notes.clone().unwrap_or_else(|| text::render(&fold.cells));
    level.take_seals(&text, seals.iter().map(|sealed| &sealed.seal))?;
    let Some(notes) = level.finished_notes() else {
        ask(cx, &prompt, &text, level);
        return Ok(());
    };

    let merged = level.parts.len() == 1;
    let fits = Cell::Card(notes.clone()).tokens() <= fold.target_tokens;
    if merged && (fits || fold.target_tokens < SMALLEST_CUT) {
        cx.card(notes);
    } else if level.shortening || level.runs >= MAX_RUNS {
        let room = fold.target_tokens.max(SMALLEST_CUT) - Cell::Card(String::new()).tokens();
        cx.card(text::cut(&notes, bytes(room)));
    } else if !merged && notes.len() >= text.len() {
        abort!("the model's summaries are no shorter than the text that it was given");
    } else {
        let parts = parts(&notes, 0..notes.len(), level.part_bytes);
        ask(cx, &prompt, &notes.clone(), Level { notes: Some(notes), parts, shortening: merged, ..level });
    }
    Ok(())
}

fn ask(cx: &mut Context, prompt: &Prompt, text: &str, level: Level) {
    let calls = level.parts.iter().enumerate().filter_map(|(index, part)| match part {
        Part::Asked(range) => Some(prompt.call(&text[range.clone()], index, &level)),
        Part::Noted(_) => None,
    });
    cx.spawn(Batch::all(calls).limit(PARALLEL_CALLS).then(Next::Summarized(level)));
}

fn parts(text: &str, range: Range<usize>, part_bytes: usize) -> Vec<Part> {
    text::split(text, range, part_bytes).into_iter().map(Part::Asked).collect()
}

fn bytes(tokens: u64) -> usize {
    usize::try_from(tokens.saturating_mul(BYTES_PER_TOKEN)).unwrap_or(usize::MAX)
}

impl Level {
    /// Turns each part that was asked into its note, or into smaller parts if it overflowed.
    fn take_seals<'a>(&mut self, text: &str, mut seals: impl Iterator<Item = &'a Seal>) -> Result {
        for part in std::mem::take(&mut self.parts) {
            let Part::Asked(range) = part else {
                self.parts.push(part);
                continue;
            };
            match seals.next() {
                Some(Seal::Ok(completion)) => self.parts.push(Part::Noted(note(&completion.parse()?)?)),
                Some(Seal::Failed(failure))
                    if failure.kind == "context-overflow" && range.len() > SMALLEST_PART =>
                {
                    self.part_bytes = self.part_bytes.min(range.len().div_ceil(2)).max(SMALLEST_PART);
                    self.parts.extend(parts(text, range, self.part_bytes));
                }
                Some(seal) => abort!("the model call for a summary {seal}"),
                None => fault!("the join lacks a seal"),
            }
        }
        Ok(())
    }

    /// The notes in order, once every part has one.
    fn finished_notes(&self) -> Option<String> {
        let notes = self.parts.iter().map(|part| match part {
            Part::Noted(note) => Some(note.as_str()),
            Part::Asked(_) => None,
        });
        Some(notes.collect::<Option<Vec<_>>>()?.join("\n\n"))
    }
}

/// A part with no note would drop out of the card unseen, so it fails the fold.
fn note(completion: &Completion) -> Result<String> {
    match completion.text.trim() {
        _ if completion.finish == "refusal" => abort!("the model refused to write a summary"),
        "" => abort!("the model gave an empty summary (finish: {})", completion.finish),
        note => Ok(note.to_owned()),
    }
}

flatrun_guest::strategy!(compact);

#[cfg(test)]
mod tests;
