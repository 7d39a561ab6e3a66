//! `[queue.NAME]`, and the `rate` of each executor's table.

use std::collections::BTreeMap;

use flatrun_kernel::queues::{Bounds, QueueRules, Rate};

use super::age::parse_age;
use super::error::Mistake;
use super::field::{Field, Table};

const MOST: u32 = 1_000_000;
const LONGEST_PERIOD_DAYS: u64 = 366;

pub(super) fn read(root: &Table) -> Result<BTreeMap<String, QueueRules>, Mistake> {
    let queue = |field: &Field| {
        let table = field.table()?;
        table.only(&["rate", "limit", "per_key"])?;
        let per_key = table.table("per_key")?;
        per_key.only(&["rate", "limit"])?;
        Ok((field.identifier()?, QueueRules { all: bounds(&table)?, per_key: bounds(&per_key)? }))
    };
    root.table("queue")?.fields.iter().map(queue).collect()
}

/// As [`flatrun_kernel::setup::Setup::rates`] has them.
pub(super) fn executor_rates(root: &Table) -> Result<BTreeMap<String, Rate>, Mistake> {
    let mut tables = Vec::from_iter(
        ["shell", "http", "model"].map(|name| Some((name.to_owned(), root.get(name)?.clone()))),
    );
    for (kind, suffix) in [("executor", ""), ("plugin", "_*"), ("mcp", "_*"), ("worker", "_*")] {
        tables.extend(
            root.table(kind)?.fields.into_iter().map(|field| Some((format!("{}{suffix}", field.key), field))),
        );
    }
    let mut rates = BTreeMap::new();
    for (name, field) in tables.into_iter().flatten() {
        rates.extend(field.table()?.optional("rate", rate)?.map(|rate| (name, rate)));
    }
    Ok(rates)
}

fn bounds(table: &Table) -> Result<Bounds, Mistake> {
    Ok(Bounds { rate: table.optional("rate", rate)?, limit: table.integer("limit", 1..=MOST)? })
}

fn rate(field: &Field) -> Result<Rate, Mistake> {
    let read = |text: &str| {
        let (count, period) = text.split_once('/')?;
        let one = if period.contains(|it: char| it.is_ascii_digit()) { "" } else { "1" };
        let period = parse_age(&format!("{one}{}", period.trim())).ok()?;
        let count = count.trim().parse().ok().filter(|count| (1..=MOST).contains(count))?;
        (period.as_secs() <= LONGEST_PERIOD_DAYS * 86_400)
            .then(|| Rate { count, period_ms: period.as_secs() * 1000 })
    };
    field.text().ok().and_then(read).ok_or_else(|| {
        field.mistake(format_args!(
            "must be a count of 1 to {MOST}, a slash, and a time of up to {LONGEST_PERIOD_DAYS} days in s, m, h or d, \
             such as \"5/s\", \"100/m\" or \"1/30s\""
        ))
    })
}
