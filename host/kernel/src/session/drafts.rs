//! The text that a model call on the transcript streams, and how much of it people may be shown.
//!
//! With no reducer they are shown all of it. A reducer that screens is run on the text as it grows. Those runs
//! are not journaled, since nothing comes of them but what is shown. Any other reducer lets nothing be shown.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Next, Ran, Session, Step};
use crate::cell::{Cell, Utterance};
use crate::limits::clip;
use crate::names::HOST;
use crate::program::{Call, Effect, Event, Outcome, Signal};
use crate::state::Item;

const DRAFT_SIGNAL: &str = "draft";
/// Each run gets the whole text. It must first grow by this share, so that all runs together cost in step with it.
const GROWTH_DIVISOR: usize = 32;

/// A piece of the text that people may be shown.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Said {
    /// The record that started the attempt.
    pub since: u64,
    /// Counts from 1 in each attempt.
    pub piece: u64,
    /// Whether it replaces the pieces before it.
    pub is_whole: bool,
    pub text: String,
}

/// The newest attempt of a model call on the transcript.
#[derive(Default)]
pub(super) struct Draft {
    since: u64,
    pieces: u64,
    /// The bytes of streamed text up to the end of the last whole sentence, and those that the reducer has seen.
    whole: usize,
    screened: usize,
    /// What the reducer last let through.
    passed: String,
    has_failed: bool,
}

impl Draft {
    pub fn new(since: u64) -> Self {
        Self { since, ..Self::default() }
    }

    fn next_piece(&mut self, text: &str, replaces: bool) -> Said {
        self.pieces += 1;
        Said {
            since: self.since,
            piece: self.pieces,
            is_whole: replaces || self.pieces == 1,
            text: text.to_owned(),
        }
    }

    fn note_sentences(&mut self, before: &str, more: &str) {
        let mut last = before.chars().next_back();
        for (at, letter) in more.char_indices() {
            if letter == '\n' || (letter.is_whitespace() && matches!(last, Some('.' | '!' | '?'))) {
                self.whole = before.len() + at;
            } else if matches!(letter, '。' | '！' | '？') {
                self.whole = before.len() + at + letter.len_utf8();
            }
            last = Some(letter);
        }
    }
}

impl Session {
    /// Text that a model call on the transcript has streamed. It is kept if the call is cut short.
    pub fn handle_speech(&mut self, work: u64, attempt: u32, text: &str) {
        let call = self.state.work.running_call();
        if call.is_none_or(|call| (call.minted.work, call.attempts) != (work, attempt)) {
            return;
        }
        let (streamed, draft) = (self.volatile.streamed.entry(work).or_default(), &mut self.volatile.draft);
        if self.setup.reducer.is_some() {
            draft.note_sentences(streamed, text);
        } else {
            self.volatile.said.push((draft.next_piece(text, false), None));
        }
        streamed.push_str(text);
    }

    /// What has become fit to show since the last call. Screened text comes with its work and with what to show
    /// as that work's progress.
    pub fn take_said(&mut self) -> Vec<(Said, Option<(u64, String)>)> {
        std::mem::take(&mut self.volatile.said)
    }

    /// All that may be shown of the call that is under way.
    pub fn draft(&self) -> Option<Said> {
        let (call, draft) = (self.state.work.running_call()?, &self.volatile.draft);
        let text = match self.setup.reducer {
            Some(_) => &draft.passed,
            None => self.volatile.streamed.get(&call.minted.work)?,
        };
        (draft.pieces > 0).then(|| Said {
            since: draft.since,
            piece: draft.pieces,
            is_whole: true,
            text: text.clone(),
        })
    }

    /// The text to keep of a call that `cut` selects for cancelling. With `unrecorded_too`, it falls back on
    /// that of a sealed call whose join will never run.
    pub(super) fn streamed_text(&self, cut: impl Fn(&Item) -> bool, unrecorded_too: bool) -> Option<String> {
        let call = self.state.work.running_call().filter(|call| cut(call));
        let streamed = call.and_then(|call| self.volatile.streamed.get(&call.minted.work));
        let text = streamed.or(self.volatile.unrecorded.as_ref().filter(|_| unrecorded_too))?;
        Some(if self.setup.is_screened() { &self.volatile.draft.passed } else { text }.clone())
    }

    pub(super) fn append_partial_answer(&mut self, partial: Option<String>) {
        if let Some(text) =
            partial.filter(|text| !text.trim().is_empty() && self.state.transcript.unanswered.is_empty())
        {
            let unscreened = self.setup.reducer.is_some() && !self.setup.screen;
            self.append_marked(Cell::Assistant(Utterance { text, ..Utterance::default() }), unscreened);
        }
    }

    /// The reducer's run on the draft, if that has grown enough.
    pub(super) fn draft_step(&mut self) -> Option<Next> {
        let Draft { since, whole, screened, has_failed, .. } = self.volatile.draft;
        if !self.setup.screen || has_failed || whole <= screened + screened / GROWTH_DIVISOR {
            return None;
        }
        let (reducer, call) = (self.setup.reducer.as_ref()?, self.state.work.running_call()?);
        let (work, speaker) =
            (call.minted.work, self.setup.program(&self.state.work.terms_of(call).program)?);
        let text = self.volatile.streamed.get(&work)?.get(..whole).filter(|it| !it.trim().is_empty())?;
        let cell = Cell::Assistant(Utterance { text: text.to_owned(), ..Utterance::default() });
        let proposed = (Arc::clone(speaker), Outcome::Done(vec![Effect::Append(cell)]));
        let payload = json!({ "work": work }).into();
        let event = Event::Signal(Signal { source: HOST.into(), name: DRAFT_SIGNAL.into(), payload });
        let input =
            self.run_input(reducer, Call::Reducer { event, proposals: Vec::new() }, since, self.now, None);
        let mut step = self.new_step(since, Vec::new());
        (step.reducer, step.proposed, step.draft) = (Some(input), Some(proposed), Some(whole));
        Some(Next::Run(step))
    }

    /// `screened` is how many bytes of the streamed text the step was given.
    pub(super) fn dispose_draft(&mut self, step: &Step, screened: usize, runs: Vec<Ran>) {
        let call = self.state.work.running_call().filter(|_| self.volatile.draft.since == step.event);
        let Some(work) = call.map(|call| call.minted.work) else { return };
        self.volatile.draft.screened = screened;
        let Some(outcome) = runs.into_iter().next().and_then(|ran| ran.outcome) else {
            return self.give_up_draft("it spent its fuel");
        };
        let mut passed = None;
        for (_, outcome) in self.verdict(step, vec![outcome]) {
            match outcome {
                Outcome::Fault(why) => return self.give_up_draft(&why),
                Outcome::Done(effects) => passed = passed.or(effects.into_iter().find_map(assistant_text)),
                _ => {}
            }
        }
        let draft = &mut self.volatile.draft;
        let Some(passed) = passed.filter(|passed| *passed != draft.passed) else { return };
        let (said, progress) = match passed.strip_prefix(&draft.passed) {
            Some(more) => (draft.next_piece(more, false), more.to_owned()),
            None => (draft.next_piece(&passed, true), format!("\n{passed}")),
        };
        self.volatile.said.push((said, Some((work, progress))));
        draft.passed = passed;
    }

    fn give_up_draft(&mut self, why: &str) {
        self.volatile.draft.has_failed = true;
        let notice =
            format!("The reducer failed on a draft, so this answer is shown only when it is whole: {why}");
        self.append(Cell::Notice(clip(notice)));
    }
}

fn assistant_text(effect: Effect) -> Option<String> {
    match effect {
        Effect::Append(Cell::Assistant(said)) => Some(said.text),
        _ => None,
    }
}
