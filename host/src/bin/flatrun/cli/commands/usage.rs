//! A session's usage and cost, for people.

use flatrun::{ModelUsage, Status};

use crate::cli::output::one_line;

/// A line for each model, and one for the total cost where there is one.
pub(in crate::cli) fn lines(status: &Status) -> Vec<String> {
    let models = status.usage_by_model.iter().map(|(model, usage)| line(model, usage));
    models.chain(status.cost.map(|cost| format!("cost {cost}"))).collect()
}

fn line(model: &str, usage: &ModelUsage) -> String {
    let in_cache = [(usage.cached_tokens, "cached"), (usage.cache_write_tokens, "written to the cache")];
    let in_cache =
        in_cache.iter().filter(|(count, _)| *count > 0).map(|(count, how)| format!("{count} {how}"));
    let in_cache = match Vec::from_iter(in_cache).join(", ") {
        none if none.is_empty() => none,
        some => format!(" ({some})"),
    };
    let cost = usage.cost.map_or_else(|| "no price".to_owned(), |cost| cost.to_string());
    let (input, output) = (usage.input_tokens, usage.output_tokens);
    format!("model {}: {input} in{in_cache}, {output} out; {cost}", one_line(model))
}
