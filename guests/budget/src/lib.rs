//! A reducer that accepts every proposal until one would start work past a quota.
//!
//! Proposals that start nothing always pass, so an answer that is already paid for is still delivered.

use flatrun_guest::{Context, Effect, Event, Proposal, Result, abort};
use serde::Deserialize;

/// Both quotas are for the session's whole life.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Quota {
    /// Model tokens, read and written.
    tokens: Option<u64>,
    /// Pieces of work spawned.
    work: Option<u64>,
}

fn run(cx: &mut Context, _: Event, proposals: Vec<Proposal>) -> Result {
    let quota: Quota = cx.settings()?;
    let wanted: u64 = proposals.iter().flat_map(Proposal::effects).map(work_spawned).sum();
    if wanted > 0 {
        let tokens = cx.views().input_tokens + cx.views().output_tokens;
        if let Some(limit) = quota.tokens.filter(|limit| tokens >= *limit) {
            abort!("the token budget is spent: {tokens} of {limit}");
        }
        let work = cx.get("work")?.unwrap_or(0);
        if let Some(limit) = quota.work.filter(|limit| work + wanted > *limit) {
            abort!("the work budget is spent: {work} of {limit}, and {wanted} more wanted");
        }
        cx.set("work", work + wanted);
    }
    for index in 0..proposals.len() {
        cx.accept(index);
    }
    Ok(())
}

fn work_spawned(effect: &Effect) -> u64 {
    match effect {
        Effect::Spawn(batch) => batch.work.len() as u64,
        _ => 0,
    }
}

flatrun_guest::reducer!(run);

#[cfg(test)]
mod tests;
