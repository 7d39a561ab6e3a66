//! What model calls have used and cost. Sums are of integers, so they are exact in any order.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The name for calls whose seal names no model, as none did in 0.1.
pub const UNKNOWN_MODEL: &str = "unknown";
const NANO: f64 = 1e9;

/// Tokens that models took in and gave out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Usage {
    /// Cached ones included.
    #[cfg_attr(feature = "openapi", schema(required = true))]
    pub input_tokens: u64,
    /// Reasoning included.
    #[cfg_attr(feature = "openapi", schema(required = true))]
    pub output_tokens: u64,
}

/// The `usage` of a model's seal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tokens {
    /// With those that were read from the prompt cache or written to it.
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cached_tokens: u64,
    pub cache_write_tokens: u64,
}

/// What one model's calls took in and gave out, and what that cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct ModelUsage {
    /// Those read from the prompt cache or written to it included.
    #[cfg_attr(feature = "openapi", schema(required = true))]
    pub input_tokens: u64,
    /// Reasoning included.
    #[cfg_attr(feature = "openapi", schema(required = true))]
    pub output_tokens: u64,
    /// Input that was read from the prompt cache.
    #[cfg_attr(feature = "openapi", schema(required = true))]
    pub cached_tokens: u64,
    /// Input that was written to it.
    #[cfg_attr(feature = "openapi", schema(required = true))]
    pub cache_write_tokens: u64,
    /// There is none unless some call had a price.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<Cost>,
}

/// What calls cost, each at the price that its model had when it sealed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Cost {
    /// US dollars.
    pub usd: f64,
    /// The input and output of calls that had no price. `usd` leaves them out.
    pub unpriced_tokens: u64,
}

/// What a `work-sealed` record says of a model call, beyond its `usage`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Charge {
    pub model: String,
    pub cached_tokens: u64,
    pub cache_write_tokens: u64,
    /// Billionths of a US dollar. There is none where the model had no price.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nano_usd: Option<u64>,
}

/// Totals by the model's name. They may cover less than the [`Usage`] that goes with them, since 0.1 kept only that.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spending(BTreeMap<String, Tally>);

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Tally {
    input_tokens: u64,
    output_tokens: u64,
    cached_tokens: u64,
    cache_write_tokens: u64,
    /// The input and output of the calls that `nano_usd` is for.
    priced_tokens: u64,
    nano_usd: u64,
}

impl Usage {
    pub(crate) fn tokens(self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }

    pub(crate) fn add(&mut self, more: Self) {
        self.input_tokens = self.input_tokens.saturating_add(more.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(more.output_tokens);
    }

    pub(crate) fn since(self, earlier: Self) -> Self {
        Self {
            input_tokens: self.input_tokens.saturating_sub(earlier.input_tokens),
            output_tokens: self.output_tokens.saturating_sub(earlier.output_tokens),
        }
    }
}

impl Charge {
    pub(crate) fn new(model: String, tokens: Tokens, usd: Option<f64>) -> Self {
        let Tokens { cached_tokens, cache_write_tokens, .. } = tokens;
        let nano_usd = usd.map(|usd| (usd * NANO).round() as u64);
        Self { model, cached_tokens, cache_write_tokens, nano_usd }
    }

    pub fn usd(&self) -> Option<f64> {
        self.nano_usd.map(dollars)
    }
}

impl Spending {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn add_call(&mut self, usage: Usage, charge: Charge) {
        let Charge { model, cached_tokens, cache_write_tokens, nano_usd } = charge;
        let priced_tokens = if nano_usd.is_some() { usage.tokens() } else { 0 };
        let nano_usd = nano_usd.unwrap_or(0);
        self.add(model, Tally { cached_tokens, cache_write_tokens, priced_tokens, nano_usd, ..usage.into() });
    }

    /// Adds what a child has spent between two of its reports.
    pub(crate) fn add_growth(&mut self, earlier: &Self, later: &Self) {
        for (model, tally) in &later.0 {
            let before = earlier.0.get(model).copied().unwrap_or_default();
            self.add(model.clone(), tally.combine(before, u64::saturating_sub));
        }
    }

    /// Brings each count up to that in `other`.
    pub(crate) fn raise_to(&mut self, other: &Self) {
        self.add_growth(&self.clone(), other);
    }

    /// `total` is all the usage that these totals go with.
    pub(crate) fn cost(&self, total: Usage) -> Option<Cost> {
        let Tally { priced_tokens, nano_usd, .. } = self.sum();
        Tally { priced_tokens, nano_usd, ..total.into() }.cost()
    }

    /// The entries add up to `total`.
    pub(crate) fn by_model(&self, total: Usage) -> BTreeMap<String, ModelUsage> {
        let (mut all, rest) = (self.clone(), Tally::from(total).combine(self.sum(), u64::saturating_sub));
        if rest != Tally::default() {
            all.add(UNKNOWN_MODEL.to_owned(), rest);
        }
        all.0.into_iter().map(|(model, tally)| (model, tally.report())).collect()
    }

    fn add(&mut self, model: String, more: Tally) {
        let tally = self.0.entry(model).or_default();
        *tally = tally.combine(more, u64::saturating_add);
    }

    fn sum(&self) -> Tally {
        self.0.values().fold(Tally::default(), |sum, tally| sum.combine(*tally, u64::saturating_add))
    }
}

impl Tally {
    fn combine(self, other: Self, with: fn(u64, u64) -> u64) -> Self {
        Self {
            input_tokens: with(self.input_tokens, other.input_tokens),
            output_tokens: with(self.output_tokens, other.output_tokens),
            cached_tokens: with(self.cached_tokens, other.cached_tokens),
            cache_write_tokens: with(self.cache_write_tokens, other.cache_write_tokens),
            priced_tokens: with(self.priced_tokens, other.priced_tokens),
            nano_usd: with(self.nano_usd, other.nano_usd),
        }
    }

    fn cost(self) -> Option<Cost> {
        let tokens = self.input_tokens.saturating_add(self.output_tokens);
        let unpriced_tokens = tokens.saturating_sub(self.priced_tokens);
        (self.priced_tokens > 0).then(|| Cost { usd: dollars(self.nano_usd), unpriced_tokens })
    }

    fn report(self) -> ModelUsage {
        let Self { input_tokens, output_tokens, cached_tokens, cache_write_tokens, .. } = self;
        ModelUsage { input_tokens, output_tokens, cached_tokens, cache_write_tokens, cost: self.cost() }
    }
}

impl From<Usage> for Tally {
    fn from(Usage { input_tokens, output_tokens }: Usage) -> Self {
        Self { input_tokens, output_tokens, ..Self::default() }
    }
}

/// As people read it, such as `$0.0123, not counting 900 tokens with no price`.
impl std::fmt::Display for Cost {
    fn fmt(&self, to: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.usd {
            usd if usd == 0.0 || usd >= 1.0 => write!(to, "${usd:.2}"),
            usd if usd < 0.000_1 => write!(to, "under $0.0001"),
            usd => write!(to, "${usd:.4}"),
        }?;
        match self.unpriced_tokens {
            0 => Ok(()),
            tokens => write!(to, ", not counting {tokens} tokens with no price"),
        }
    }
}

fn dollars(nano_usd: u64) -> f64 {
    nano_usd as f64 / NANO
}
