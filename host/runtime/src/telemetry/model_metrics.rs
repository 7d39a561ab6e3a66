//! The metrics of model calls: their tokens and their cost.

use std::sync::atomic::AtomicU64;

use flatrun_kernel::report::Usage;
use flatrun_kernel::spending::Charge;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::Registry;

use super::metrics::{FixedLabel, NameLabel, add};

pub(super) struct ModelMetrics {
    tokens: Family<FixedLabel, Counter>,
    usage: Family<(NameLabel, FixedLabel), Counter>,
    cost: Family<NameLabel, Counter<f64, AtomicU64>>,
    unpriced: Family<NameLabel, Counter>,
}

impl ModelMetrics {
    pub fn new(to: &mut Registry) -> Self {
        Self {
            tokens: add(to, "model_tokens", "Tokens that models reported", Family::default()),
            usage: add(to, "model_usage_tokens", "Tokens by model and kind", Family::default()),
            cost: add(to, "model_cost_usd", "US dollars for the calls that had a price", Family::default()),
            unpriced: add(to, "model_unpriced_tokens", "Tokens that the cost leaves out", Family::default()),
        }
    }

    pub fn count(&self, usage: Usage, charge: &Charge) {
        for (direction, count) in [("input", usage.input_tokens), ("output", usage.output_tokens)] {
            self.tokens.get_or_create(&[("direction", direction)]).inc_by(count);
        }
        let model = [("model", charge.model.clone())];
        // The kinds do not overlap, so that a sum over them is right.
        let in_cache = charge.cached_tokens.saturating_add(charge.cache_write_tokens);
        for (kind, count) in [
            ("uncached", usage.input_tokens.saturating_sub(in_cache)),
            ("cached", charge.cached_tokens),
            ("cache-write", charge.cache_write_tokens),
            ("output", usage.output_tokens),
        ] {
            self.usage.get_or_create(&(model.clone(), [("kind", kind)])).inc_by(count);
        }
        if let Some(usd) = charge.usd() {
            self.cost.get_or_create(&model).inc_by(usd);
        } else {
            self.unpriced
                .get_or_create(&model)
                .inc_by(usage.input_tokens.saturating_add(usage.output_tokens));
        }
    }
}
