//! A model's `price`, and what a call costs at it.

use flatrun_kernel::spending::Tokens;

use super::error::Mistake;
use super::field::{Field, Table};

const RATES: [&str; 4] = ["input", "output", "cached", "cache_write"];
/// Dollars for a million tokens. A number below this range is surely the price of one token.
const PLAUSIBLE: std::ops::RangeInclusive<f64> = 0.000_1..=1_000_000.0;
/// The cache rates of a price that leaves them out, as multiples of `input`. Discounts for cached input
/// differ by model, so none is assumed. Anthropic and OpenAI both add a quarter for a write.
const USUAL_CACHE: CacheFactors = CacheFactors { cached: 1.0, cache_write: 1.25 };

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Price {
    usual: Rates,
    /// A call with more input tokens than this number is charged wholly at these rates.
    long: Option<(u64, Rates)>,
}

/// US dollars for a million tokens.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Rates {
    input: f64,
    output: f64,
    /// For input that is read from the prompt cache.
    cached: f64,
    /// For input that is written to it.
    cache_write: f64,
}

#[derive(Clone, Copy)]
struct CacheFactors {
    cached: f64,
    cache_write: f64,
}

impl Price {
    pub(super) fn read(field: &Field) -> Result<Self, Mistake> {
        let table = field.table()?;
        table.only(&[RATES.as_slice(), &["long"]].concat())?;
        let usual = Rates::read(&table, USUAL_CACHE)?;
        let long = table.optional("long", |field| {
            let table = field.table()?;
            table.only(&[RATES.as_slice(), &["above"]].concat())?;
            let above = table.required("above")?.integer(1..=u64::from(u32::MAX))?;
            Ok((above, Rates::read(&table, usual.cache_factors())?))
        })?;
        Ok(Self { usual, long })
    }

    /// In US dollars, to the nearest billionth.
    pub fn of(&self, tokens: Tokens) -> f64 {
        let long = self.long.filter(|(above, _)| tokens.input_tokens > *above);
        let rates = long.map_or(self.usual, |(_, rates)| rates);
        let in_cache = tokens.cached_tokens.saturating_add(tokens.cache_write_tokens);
        let parts = [
            (tokens.input_tokens.saturating_sub(in_cache), rates.input),
            (tokens.cached_tokens, rates.cached),
            (tokens.cache_write_tokens, rates.cache_write),
            (tokens.output_tokens, rates.output),
        ];
        let millionths: f64 = parts.iter().map(|(count, rate)| *count as f64 * rate).sum();
        (millionths * 1e3).round() / 1e9
    }
}

impl Rates {
    fn read(table: &Table, factors: CacheFactors) -> Result<Self, Mistake> {
        let input = rate(table.required("input")?)?;
        Ok(Self {
            input,
            output: rate(table.required("output")?)?,
            cached: table.optional("cached", rate)?.unwrap_or(input * factors.cached),
            cache_write: table.optional("cache_write", rate)?.unwrap_or(input * factors.cache_write),
        })
    }

    fn cache_factors(&self) -> CacheFactors {
        if self.input == 0.0 {
            return USUAL_CACHE;
        }
        CacheFactors { cached: self.cached / self.input, cache_write: self.cache_write / self.input }
    }
}

fn rate(field: &Field) -> Result<f64, Mistake> {
    match field.number()? {
        rate if rate == 0.0 || PLAUSIBLE.contains(&rate) => Ok(rate.abs()),
        _ => Err(field.mistake(format_args!(
            "is US dollars for a million tokens, and must be 0 or from {} to {}",
            PLAUSIBLE.start(),
            PLAUSIBLE.end()
        ))),
    }
}
