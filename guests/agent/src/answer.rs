//! What follows each way in which the model's answer can end.

use flatrun_guest::executor::Completion;
use flatrun_guest::{Cell, Context, Failed, Result, Seal, Seals, abort, all, step};
use serde::{Deserialize, Serialize};

use crate::agents::Current;
use crate::hand_over::HandOvers;
use crate::history::History;
use crate::settings::Settings;
use crate::watch::Watch;
use crate::{child, think, tools};

/// Further calls in a row after answers of which nothing could be used.
const MOST_REPEATS: u32 = 1;
/// Further calls in a row after answers whose every tool call was cut off.
const MOST_CUT_ROUNDS: u32 = 2;
/// Further calls in a row after the provider paused.
const MOST_PAUSES: u32 = 8;
/// Further calls in one turn after replies that do not fit `output_schema`.
const MOST_MENDS: u32 = 3;
/// Bytes of a provider's explanation that are passed on.
const EXPLANATION_BYTES: usize = 2000;

/// Counts the calls that only ask again, so that none of those loops is endless.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Tries {
    repeats: u32,
    cut_rounds: u32,
    pauses: u32,
    mends: u32,
    /// The turn that made the call.
    turn: Option<u64>,
    pub watch: Watch,
}

impl Tries {
    pub fn in_this_turn(self, cx: &Context) -> Self {
        Self { turn: Some(cx.views().turn), ..self }
    }

    /// A retry brings back the join of an aborted turn, with the same seal, in a new turn.
    fn is_retried(self, cx: &Context) -> bool {
        self.turn != Some(cx.views().turn)
    }
}

/// Aborts with the cause. A retry makes the call again, unless a later turn has answered in its place.
fn fail(cx: &mut Context, Failed { seal, .. }: Failed, tries: Tries) -> Result {
    // A message interrupted the call. It reaches us before the next one starts.
    if let Seal::Cancelled(_) = seal {
        return think(cx, Tries::default());
    }
    if !tries.is_retried(cx) {
        abort!("the model call {seal}");
    }
    let mut history = History::default();
    let last = (0..cx.views().cells)
        .rev()
        .find_map(|index| history.older_cell(cx, index).filter(|cell| !matches!(cell, Cell::Notice(_))));
    if tries.pauses == 0 && matches!(last, Some(Cell::Assistant(_))) {
        return Ok(());
    }
    think(cx, Tries::default())
}

#[step(label = "model", failed = fail, transparent)]
pub fn act(cx: &mut Context, completion: Completion, tries: Tries) -> Result {
    let tries = if tries.is_retried(cx) { Tries::default() } else { tries };
    let is_empty = completion.calls.is_empty() && completion.text.trim().is_empty();
    match completion.finish.as_str() {
        "refusal" => report_refusal(cx, &completion),
        // The provider says to discard such an answer.
        "schema_enforcement_failed" => {
            repeat(cx, tries, "the provider twice found that the model's answer did not fit its schema")
        }
        "pause_turn" | "compaction" if completion.calls.is_empty() => {
            if tries.pauses >= MOST_PAUSES {
                abort!("the provider paused the answer {} times, and never finished it", MOST_PAUSES + 1);
            }
            if !is_empty {
                cx.append(completion.cell());
            }
            think(cx, Tries { pauses: tries.pauses + 1, ..tries })
        }
        "length" if is_empty => {
            // The same request would most likely end the same way.
            tell_model(cx, "Your last answer reached the output limit before it said anything. Think less.");
            let why = "the model twice reached its output limit before it said anything: \
                       raise its `max_tokens`, or have it think less";
            repeat(cx, tries, why)
        }
        "stop" if is_empty => repeat(cx, tries, "the model gave an empty reply twice"),
        other if is_empty => {
            repeat(cx, tries, &format!("the model gave an empty reply twice (finish: {other})"))
        }
        _ if completion.calls.is_empty() => reply(cx, &completion, tries),
        _ => run_tools(cx, &completion, tries),
    }
}

/// The answer is not stored, so that no later request holds it.
fn report_refusal(cx: &mut Context, Completion { text, refusal, .. }: &Completion) -> Result {
    let explanation = refusal.as_deref().map(str::trim).filter(|why| !why.is_empty());
    let why = match explanation {
        Some(why) => format!(": {}", &why[..why.floor_char_boundary(EXPLANATION_BYTES)]),
        None => ".".to_owned(),
    };
    let sentence = format!("The model refused to answer{why}");
    let start = text[..text.floor_char_boundary(EXPLANATION_BYTES)].trim();
    let with_text = match start {
        "" => sentence.clone(),
        _ => format!("{sentence}\nIt said: {start}"),
    };
    // With a schema, a turn that is done promises a value that fits.
    if has_schema(cx)? {
        abort!("there is no reply that fits `output_schema`. {with_text}");
    }
    // A parent sees no notice, and would take the text for the task's result.
    if start.is_empty() || child::is_child(cx) {
        cx.reply(&with_text);
        return Ok(());
    }
    // The host has told of the refusal, but neither its notice nor the reply says why.
    if explanation.is_some() {
        cx.append(Cell::Notice(sentence));
    }
    cx.reply(text);
    Ok(())
}

fn has_schema(cx: &Context) -> Result<bool> {
    Ok(Current::read(cx, &Settings::read(cx)?)?.output_schema.is_some())
}

/// Calls the model again, or aborts for the reason `why` if that has been tried.
fn repeat(cx: &mut Context, tries: Tries, why: &str) -> Result {
    if tries.repeats >= MOST_REPEATS {
        abort!("{why}");
    }
    think(cx, Tries { repeats: tries.repeats + 1, ..tries })
}

fn reply(cx: &mut Context, completion: &Completion, tries: Tries) -> Result {
    cx.append(completion.cell());
    if has_schema(cx)? {
        return reply_with_value(cx, completion, tries);
    }
    match completion.finish.as_str() {
        "stop" => {}
        "length" => cx.append(Cell::Notice("The reply was cut off at the model's output limit.".to_owned())),
        other => cx.append(Cell::Notice(format!("The reply may be incomplete (finish: {other})."))),
    }
    cx.reply(&completion.text);
    Ok(())
}

fn reply_with_value(cx: &mut Context, completion: &Completion, tries: Tries) -> Result {
    if let Some(value) = &completion.output {
        cx.reply(value);
        return Ok(());
    }
    // The host checks nothing for a call that was made before the schema was set.
    let why = completion.invalid_output.as_deref().unwrap_or("it was written before there was a schema");
    if tries.mends >= MOST_MENDS {
        abort!("the model's reply did not fit `output_schema` in {} tries: {why}", MOST_MENDS + 1);
    }
    cx.append(Cell::Notice(format!("The reply does not fit `output_schema`, so it goes back: {why}")));
    let request = "Give the whole reply again, as JSON alone, and keep what it says.";
    tell_model(cx, &format!("Your reply does not fit the schema: {why}\n{request}"));
    think(cx, Tries { mends: tries.mends + 1, watch: tries.watch, ..Tries::default() })
}

fn run_tools(cx: &mut Context, completion: &Completion, tries: Tries) -> Result {
    let Completion { calls, finish, .. } = completion;
    let is_cut = finish != "tool-calls" && calls.iter().all(|call| call.invalid.is_some());
    if is_cut && tries.cut_rounds >= MOST_CUT_ROUNDS {
        let advice = if finish == "length" { ": raise its `max_tokens`" } else { "" };
        abort!("the model's tool call was cut off {} times (finish: {finish}){advice}", MOST_CUT_ROUNDS + 1);
    }
    let cut_rounds = if is_cut { tries.cut_rounds + 1 } else { 0 };
    cx.append(completion.cell());
    let (settings, mut watch) = (Settings::read(cx)?, tries.watch);
    let mut hand_overs = HandOvers::new(watch.hand_overs, &settings);
    let work = tools::dispatch(cx, &Current::read(cx, &settings)?, &mut hand_overs, calls);
    watch.hand_overs = hand_overs.count()?;
    // With no work the join comes at once. The round is stored by then, so a spent budget cannot lose it.
    let watch = watch.calling(cx, calls, &work);
    let tries = Tries { cut_rounds, mends: tries.mends, watch, ..Tries::default() };
    cx.spawn(all(work).then(tools_ended { tries: Some(tries) }));
    Ok(())
}

/// The host has made each tool's seal a result cell, failures included. A round that 0.1 stored has no count.
#[step(label = "tools", transparent)]
pub fn tools_ended(cx: &mut Context, seals: Seals, tries: Option<Tries>) -> Result {
    let tries = tries.unwrap_or_default();
    think(cx, Tries { watch: tries.watch.answered(cx, &seals.items), ..tries })
}

/// Only a user cell can carry this, so it says whose words they are.
pub fn tell_model(cx: &mut Context, text: &str) {
    cx.append(Cell::user(format!("[Note from the agent's program, not from the person]\n{text}")));
}
