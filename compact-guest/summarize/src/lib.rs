//! A strategy that has a model write the card.
//!
//! The fold is rendered as plain text, so no cut can part a tool call from its result. Text that is too
//! long for one call is split, its parts are summarized at the same time, and their notes become the text
//! of the next level, until one note is left.

mod level;
mod prompt;
mod reply;
mod text;

use flatrun_guest::{BYTES_PER_TOKEN, Cell, Context, Fold, Result, Seals, abort, all, cut_middle, step};
use level::{Level, Part, Source};
use prompt::Prompt;

/// Model calls that run at once.
const PARALLEL_CALLS: u32 = 4;
/// The host runs a strategy at most this many times for one fold.
const MAX_RUNS: u32 = 16;
/// A card cut to fewer tokens would say nothing.
const SMALLEST_TARGET: u64 = 64;
const LEFT_OUT: &str = "[A part of the conversation is left out: the model would not summarize it.]";

fn compact(cx: &mut Context, fold: Fold) -> Result {
    let prompt = Prompt::new(cx, &fold)?;
    let text = text::render(&fold.cells, prompt.window_bytes);
    let level = Level::first(&text, prompt.room(), bytes(fold.target_tokens.min(fold.tokens / 2)));
    ask(cx, &prompt, &text, level);
    Ok(())
}

#[step(label = "Summarized", transparent)]
fn summarized(cx: &mut Context, seals: Seals, mut level: Level) -> Result {
    let fold = cx.fold()?;
    let prompt = Prompt::new(cx, &fold)?;
    let text = match &level.source {
        Source::Fold => text::render(&fold.cells, prompt.window_bytes),
        Source::Notes(text) | Source::LongSummary(text) => text.clone(),
    };
    let setback = level.take_seals(&text, &seals.items)?;
    let is_last_run = level.runs >= MAX_RUNS;
    let Some(notes) = level.finished_notes() else {
        match level.source {
            Source::Fold if is_last_run => abort!("there is no summary after {MAX_RUNS} runs: {setback}"),
            // The text is made of whole summaries already, so it can serve as the card.
            Source::LongSummary(_) => commit(cx, &fold, &level, &text),
            Source::Notes(_) if is_last_run || (level.is_hurried && fits(&fold, &level, &text)) => {
                commit(cx, &fold, &level, &text);
            }
            _ => ask(cx, &prompt, &text, level),
        }
        return Ok(());
    };

    let is_merged = level.note_count() <= 1;
    let is_short = fits(&fold, &level, &notes) || fold.target_tokens < SMALLEST_TARGET;
    if (is_merged && is_short) || is_last_run || matches!(level.source, Source::LongSummary(_)) {
        commit(cx, &fold, &level, &notes);
    } else if !is_merged && notes.len() >= text.len() && !level.is_one_part(&notes) {
        abort!("the model's summaries are no shorter than the text that it was given");
    } else {
        let source = if is_merged { Source::LongSummary } else { Source::Notes };
        let level = level.next(&notes, source);
        ask(cx, &prompt, &notes, level);
    }
    Ok(())
}

fn ask(cx: &mut Context, prompt: &Prompt, text: &str, level: Level) {
    let calls = level.parts.iter().enumerate().filter_map(|(index, part)| match part {
        Part::Asked { range, .. } => Some(prompt.call(&text[range.clone()], index, &level)),
        Part::Noted(_) => None,
    });
    // The probe is last, so that it also meets a fault that begins while the batch runs.
    let calls = calls.chain(level.has_probe.then(|| prompt.probe()));
    cx.spawn(all(calls).limit(PARALLEL_CALLS).then(summarized { level }));
}

/// What follows the summary on the card. No model writes it, so none can drop it.
fn footer(level: &Level) -> String {
    if level.has_left_out { format!("\n\n{LEFT_OUT}") } else { String::new() }
}

fn fits(fold: &Fold, level: &Level, summary: &str) -> bool {
    Cell::Card(format!("{summary}{}", footer(level))).tokens() <= fold.target_tokens
}

fn commit(cx: &mut Context, fold: &Fold, level: &Level, summary: &str) {
    let footer = footer(level);
    let room = match fold.target_tokens {
        ..SMALLEST_TARGET => usize::MAX,
        target => bytes(target - Cell::Card(footer.clone()).tokens()),
    };
    cx.card(if summary.is_empty() { LEFT_OUT.to_owned() } else { cut_middle(summary, room) + &footer });
}

fn bytes(tokens: u64) -> usize {
    usize::try_from(tokens.saturating_mul(BYTES_PER_TOKEN)).unwrap_or(usize::MAX)
}

flatrun_guest::strategy!(compact, [summarized]);

#[cfg(test)]
mod tests;
