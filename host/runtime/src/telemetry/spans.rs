//! The spans of one session's turn and work. They end when the session leaves memory, and a turn that
//! goes on afterwards gets a new span.

use std::collections::BTreeMap;
use std::sync::Arc;

use flatrun_kernel::milestone::{AttemptInfo, AttemptResult, Milestone};
use flatrun_kernel::program::Ending;
use flatrun_kernel::setup::Setup;
use flatrun_kernel::setup::executor::SESSION;
use flatrun_kernel::state::State;
use parking_lot::Mutex;
use tracing::field::Empty;
use tracing::{Span, info_span};

use super::executor_name;

/// The spans of `session` work, by session and work id. Each is the parent span of a child's turns.
pub(super) type ChildWork = Mutex<BTreeMap<(Arc<str>, u64), Span>>;

/// The status of a span that is still open when its session leaves memory.
const OPEN: &str = "open";

pub struct Spans {
    session: Arc<str>,
    turn: Option<Span>,
    /// The turn that has just ended. Background work can start right after its turn ends, and links to it.
    pub(super) just_ended: Option<Span>,
    work: BTreeMap<u64, Span>,
    child_work: Arc<ChildWork>,
}

impl Spans {
    pub(super) fn new(session: Arc<str>, child_work: Arc<ChildWork>) -> Self {
        Self { session, turn: None, just_ended: None, work: BTreeMap::new(), child_work }
    }

    pub(super) fn follow(&mut self, milestone: &Milestone, state: &State, setup: &Setup) {
        match milestone {
            Milestone::TurnStarted { turn } => self.turn = Some(self.open_turn(*turn, false, state)),
            Milestone::TurnEnded { turn, status, .. } => {
                let span = self.turn.take().unwrap_or_else(|| self.open_turn(*turn, true, state));
                end(&span, status.name(), *status == Ending::Aborted);
                self.just_ended = Some(span);
            }
            Milestone::WorkStarted(info) => {
                let span = self.open_work(info, state, setup);
                if span.is_disabled() {
                    return;
                }
                if info.executor == SESSION {
                    self.child_work.lock().insert((Arc::clone(&self.session), info.work), span.clone());
                }
                self.work.insert(info.work, span);
            }
            Milestone::WorkEnded(info, AttemptResult { status, error, usage, .. }) => {
                let span = self.work.remove(&info.work);
                let span = span.unwrap_or_else(|| self.open_work(info, state, setup));
                if span.is_disabled() {
                    return;
                }
                if info.executor == SESSION {
                    self.child_work.lock().remove(&(Arc::clone(&self.session), info.work));
                }
                span.record("error.type", error)
                    .record("input_tokens", usage.map(|usage| int(usage.input_tokens)))
                    .record("output_tokens", usage.map(|usage| int(usage.output_tokens)));
                end(&span, status, error.is_some());
            }
            Milestone::MessageAdmitted
            | Milestone::Asked(_)
            | Milestone::FoldEnded(_)
            | Milestone::Failed { .. } => {}
        }
    }

    /// The span of the open turn, whose number is `open`. It makes a new span for a resumed turn.
    pub(super) fn turn(&mut self, open: Option<u64>, state: &State) -> Span {
        if self.turn.is_none() {
            self.turn = open.map(|turn| self.open_turn(turn, true, state));
        }
        self.turn.clone().unwrap_or_else(Span::none)
    }

    /// The span of the attempt that is under way.
    pub fn work(&self, work: u64) -> Span {
        self.work.get(&work).cloned().unwrap_or_else(Span::none)
    }

    fn open_turn(&self, turn: u64, resumed: bool, state: &State) -> Span {
        let lineage = state.origin().parent.as_ref();
        let parent = lineage.and_then(|parent| {
            self.child_work.lock().get(&(parent.session.as_str().into(), parent.work)).cloned()
        });
        let span = info_span!(
            parent: parent.as_ref().and_then(Span::id),
            "turn",
            session = &*self.session,
            turn = int(turn),
            resumed = resumed.then_some(true),
            status = Empty,
            otel.status_code = Empty,
        );
        #[cfg(feature = "otlp")]
        super::trace_ids::start(&span, state, turn);
        span
    }

    fn open_work(&mut self, info: &AttemptInfo, state: &State, setup: &Setup) -> Span {
        let turn = self.turn(info.turn, state);
        let span = info_span!(
            // Background work gets no parent, since it would keep its turn's span open until it ends.
            parent: turn.id().filter(|_| !info.background),
            "work",
            session = &*self.session,
            work = int(info.work),
            executor = executor_name(setup, &info.executor),
            attempt = i64::from(info.attempt),
            status = Empty,
            "error.type" = Empty,
            input_tokens = Empty,
            output_tokens = Empty,
            otel.status_code = Empty,
        );
        if info.background {
            span.follows_from(self.just_ended.as_ref().unwrap_or(&turn));
        }
        span
    }
}

impl Drop for Spans {
    fn drop(&mut self) {
        for (work, span) in std::mem::take(&mut self.work) {
            self.child_work.lock().remove(&(Arc::clone(&self.session), work));
            end(&span, OPEN, false);
        }
        self.turn.iter().for_each(|span| end(span, OPEN, false));
    }
}

fn end(span: &Span, status: &str, failed: bool) {
    span.record("status", status).record("otel.status_code", failed.then_some("error"));
    // Enter and exit the span, since OpenTelemetry takes the time of the last exit as its end.
    span.in_scope(|| ());
}

/// OpenTelemetry has no unsigned numbers, and would get one as text.
pub(super) fn int(number: u64) -> i64 {
    i64::try_from(number).unwrap_or(i64::MAX)
}
