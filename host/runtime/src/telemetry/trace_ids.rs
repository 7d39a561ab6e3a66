//! A turn's trace id follows from the turn. So all its spans are in one trace, however often it
//! sleeps or its host restarts, with nothing kept in between.

use std::cell::Cell;

use flatrun_kernel::state::State;
use opentelemetry::{SpanId, TraceId};
use opentelemetry_sdk::trace::{IdGenerator, RandomIdGenerator};
use sha2::{Digest, Sha256};
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

thread_local! {
    /// The SDK tells a generator nothing of the span that it asks for.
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

/// Has the span take its ids now.
pub(super) fn start(span: &Span, state: &State, turn: u64) {
    if span.is_disabled() {
        return;
    }
    let digest = Sha256::digest(format!("{}\0{}\0{turn}", state.origin().salt, state.id()));
    STARTING.set(digest.first_chunk().copied().map(TraceId::from_bytes));
    drop(span.context());
    STARTING.set(None);
}
