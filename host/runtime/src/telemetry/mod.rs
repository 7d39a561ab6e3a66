//! Spans, log lines and metrics. They hold ids, names from the config and numbers, and never what
//! a session was sent or what its programs and tools said.

mod failures;
#[cfg(feature = "metrics")]
mod metrics;
mod spans;
#[cfg(feature = "otlp")]
mod trace_ids;

use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use flatrun_kernel::error::Result;
use flatrun_kernel::milestone::Milestone;
use flatrun_kernel::program::Outcome;
use flatrun_kernel::session::{RunInput, Session};
use flatrun_kernel::setup::{Setup, entry_for};
use flatrun_sandbox::Ran;
use flatrun_store::Store;
use tracing::field::Empty;
use tracing::{Span, debug, info, info_span};

pub use self::spans::Spans;
use self::spans::{ChildWork, int};
#[cfg(feature = "otlp")]
pub use self::trace_ids::TraceIds;

/// Replaces the name of an executor that does not exist, since a model may have made that name up.
const UNKNOWN: &str = "unknown";

/// Counts what happens. A host has no meter until its metrics are first asked for.
pub trait Meter: Send + Sync {
    fn milestone(&self, milestone: &Milestone, setup: &Setup);
    fn run(&self, program: &str, outcome: &'static str, fuel: u64, took: Duration);
    fn commit(&self, took: Duration);
    /// The metrics in Prometheus's format. It may read every session's head, so it must not run on tokio's threads.
    fn text(&self, store: &dyn Store, host: HostFigures) -> Result<String>;
}

/// What the metrics report of a host at the moment when they are read.
pub struct HostFigures {
    /// `None` until a config has loaded.
    pub setup: Option<Arc<Setup>>,
    pub sessions_in_memory: usize,
    pub config_problems: usize,
}

/// The telemetry of one host.
#[derive(Default)]
pub struct Telemetry {
    pub failures: failures::Failures,
    meter: OnceLock<Box<dyn Meter>>,
    child_work: Arc<ChildWork>,
}

impl Telemetry {
    pub fn spans(&self, session: &Arc<str>) -> Spans {
        Spans::new(Arc::clone(session), Arc::clone(&self.child_work))
    }

    /// Reports the milestones that the session has passed since the last call.
    pub fn observe(&self, session: &mut Session, spans: &mut Spans) {
        for milestone in session.take_milestones() {
            let (state, setup) = (session.state(), session.setup());
            log(state.id(), &milestone, setup);
            if let Milestone::Failed { kind, program } = &milestone {
                self.failures.note(*kind, program.as_deref(), state.id());
            }
            if let Some(meter) = self.meter.get() {
                meter.milestone(&milestone, setup);
            }
            spans.follow(&milestone, state, setup);
        }
        spans.just_ended = None;
    }

    /// Calls `observe`, and returns the span that the next runs belong in.
    pub fn before_runs(&self, session: &mut Session, spans: &mut Spans) -> Span {
        self.observe(session, spans);
        spans.turn(session.state().open_turn(), session.state())
    }

    pub fn run(&self, turn: &Span, input: &RunInput, run: impl FnOnce() -> Ran) -> Ran {
        let span = info_span!(
            parent: turn,
            "run",
            session = input.env.session,
            program = input.program.name,
            digest = input.program.digest,
            outcome = Empty,
            fuel = Empty,
            otel.status_code = Empty,
        );
        let metered = self.meter.get().map(|meter| (meter, Instant::now()));
        let ran = span.in_scope(run);
        let (outcome, fuel) = match &ran {
            Ran::Finished { outcome: Outcome::Done(_), fuel, .. } => ("done", *fuel),
            Ran::Finished { outcome: Outcome::Control(_), fuel, .. } => ("control", *fuel),
            Ran::Finished { outcome: Outcome::Abort(_), fuel, .. } => ("abort", *fuel),
            Ran::Finished { outcome: Outcome::Fault(_), fuel, .. } => ("fault", *fuel),
            Ran::OutOfFuel { .. } => ("out-of-fuel", input.fuel),
            Ran::Interrupted | Ran::StoreFailed(_) => ("interrupted", 0),
        };
        if !span.is_disabled() {
            let failed = matches!(outcome, "abort" | "fault" | "out-of-fuel").then_some("error");
            span.record("outcome", outcome).record("fuel", int(fuel)).record("otel.status_code", failed);
        }
        if let Some((meter, began)) = metered {
            meter.run(&input.program.name, outcome, fuel, began.elapsed());
        }
        ran
    }

    pub fn commit<T>(&self, write: impl FnOnce() -> T) -> T {
        let metered = self.meter.get().map(|meter| (meter, Instant::now()));
        let written = write();
        if let Some((meter, began)) = metered {
            meter.commit(began.elapsed());
        }
        written
    }

    /// The metrics start counting at the first call.
    #[cfg(feature = "metrics")]
    pub fn metrics(&self) -> &dyn Meter {
        &**self.meter.get_or_init(|| Box::new(metrics::Metrics::default()))
    }
}

/// Polls `attempt` inside `span`. `tracing::Instrument` would also enter the span to drop a cancelled
/// attempt, which would make the span end after its turn.
pub fn within<F: Future + Unpin>(span: Span, mut attempt: F) -> impl Future<Output = F::Output> {
    std::future::poll_fn(move |cx| span.in_scope(|| Pin::new(&mut attempt).poll(cx)))
}

fn executor_name<'a>(setup: &Setup, requested: &'a str) -> &'a str {
    entry_for(&setup.executors, requested).map_or(UNKNOWN, |_| requested)
}

fn log(session: &str, milestone: &Milestone, setup: &Setup) {
    match milestone {
        Milestone::TurnEnded { turn, status, took_ms } => {
            info!(session, turn, status = status.name(), took_ms, "turn ended");
        }
        Milestone::Asked(condition) => info!(session, condition, "question raised"),
        Milestone::FoldEnded(status) => info!(session, status, "fold ended"),
        Milestone::TurnStarted { turn } => debug!(session, turn, "turn started"),
        Milestone::WorkEnded(info, result) => debug!(
            session,
            work = info.work,
            executor = executor_name(setup, &info.executor),
            attempt = info.attempt,
            status = result.status,
            error = result.error,
            took_ms = result.took_ms,
            "work ended"
        ),
        Milestone::MessageAdmitted | Milestone::WorkStarted(_) | Milestone::Failed { .. } => {}
    }
}
