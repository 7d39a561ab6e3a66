//! A reducer. It sees what the mappers propose, and its outcome is the only one applied.

use flatrun_guest::{Context, Effect, Event, Proposal, Result, abort};

#[derive(serde::Deserialize)]
struct Settings {
    max_work: usize,
}

fn run(cx: &mut Context, _: Event, proposals: Vec<Proposal>) -> Result {
    let Settings { max_work } = cx.settings()?;
    let mut work = cx.get("work")?.unwrap_or(0);
    for effect in proposals.iter().flat_map(Proposal::effects) {
        if let Effect::Spawn(batch) = effect {
            work += batch.work.len();
        }
    }
    if work > max_work {
        abort!("the session would pass its max_work of {max_work}");
    }
    cx.set("work", work);
    for index in 0..proposals.len() {
        cx.accept(index);
    }
    Ok(())
}

flatrun_guest::reducer!(run);
