//! A turn's trace id is a hash of its session and number. So all of its spans are in one trace, however
//! often the session sleeps or its host restarts, and no id needs to be stored.

use std::cell::Cell;

use flatrun_kernel::state::State;
use opentelemetry::{SpanId, TraceId};
use opentelemetry_sdk::trace::{IdGenerator, RandomIdGenerator};
use sha2::{Digest, Sha256};
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

thread_local! {
    /// Passes the id from `start` to the generator, since the SDK does not tell a generator which span it is for.
    static STARTING: Cell<Option<TraceId>> = const { Cell::new(None) };
}

#[derive(Debug, Default)]
pub struct TraceIds(RandomIdGenerator);

impl IdGenerator for TraceIds {
    fn new_trace_id(&self) -> TraceId {
        STARTING.get().unwrap_or_else(|| self.0.new_trace_id())
    }

    fn new_span_id(&self) -> SpanId {
        self.0.new_span_id()
    }
}

/// Gives the span its turn's trace id. Asking for the context makes the SDK generate the ids at once.
pub(super) fn start(span: &Span, state: &State, turn: u64) {
    if span.is_disabled() {
        return;
    }
    let digest = Sha256::digest(format!("{}\0{}\0{turn}", state.origin().salt, state.id()));
    STARTING.set(digest.first_chunk().copied().map(TraceId::from_bytes));
    drop(span.context());
    STARTING.set(None);
}
