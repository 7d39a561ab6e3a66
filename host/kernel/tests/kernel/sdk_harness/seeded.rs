//! Random outcomes and inputs. `FLATRUN_SEEDS=from..to` picks the seeds.

use fastrand::Rng;

use super::pair::Pair;
use super::{barrier, question};
use crate::driver::*;
use crate::mutate::{naming, pick, seeds};

const LABELS: [&str; 3] = ["a", "b", "c"];
const TOPICS: [&str; 2] = ["chat", "paid"];
const CALLS: [&str; 2] = ["x", "y"];

fn any_work(rng: &mut Rng) -> Work {
    // From so wide a range, no two alarms are due at once. The harness can be given only one seal at a time.
    let ms = rng.u64(1..1 << 36);
    match rng.u8(..8) {
        0 | 1 => timer(ms),
        2 | 3 => inbox(pick(rng, &TOPICS)),
        4 => Work { timeout_ms: Some(ms), ..shell() },
        _ => shell(),
    }
}

fn any_batch(rng: &mut Rng) -> Batch {
    let work = Vec::from_iter((0..rng.usize(..5)).map(|_| any_work(rng)));
    let first = Join::First(rng.u32(1..=work.len().max(1) as u32));
    let background = rng.u8(..4) == 0;
    // When background work with no continuation takes a message, the host answers it in a turn with no run.
    // The harness does not count such turns.
    let takes_messages = background && work.iter().any(|work| work.executor == "inbox");
    let after = then(pick(rng, &LABELS), done([])).filter(|_| takes_messages || rng.u8(..6) > 0);
    let limit = pick(rng, &[None, None, None, Some(1), Some(2)]);
    Batch { work, join: pick(rng, &[Join::All, Join::Each, first]), after, limit, background }
}

fn any_effects(rng: &mut Rng) -> Vec<Effect> {
    let effect = match rng.u8(..20) {
        0..7 => Effect::Spawn(any_batch(rng)),
        7 | 8 => Effect::Cancel(pick(rng, &LABELS).into()),
        9 => set(pick(rng, &LABELS), rng.u32(..100)),
        10 => Effect::KvDelete(pick(rng, &LABELS).into()),
        11 => post("other", json!(1)),
        12 | 13 => emit(pick(rng, &LABELS)),
        14 | 15 => reply(pick(rng, &LABELS)),
        16 | 17 => {
            let cells =
                [user("hi"), said("", &CALLS), result("y", "mine", false), Cell::Notice("note".into())];
            Effect::Append(pick(rng, &cells))
        }
        _ => {
            let mut batch = Batch { background: false, ..any_batch(rng) };
            batch.work.iter_mut().zip(CALLS).for_each(|(work, call)| work.call_id = Some(call.into()));
            return vec![Effect::Append(said("", &CALLS)), Effect::Spawn(batch)];
        }
    };
    vec![effect]
}

fn any_outcome(rng: &mut Rng) -> Outcome {
    let after = then("settled", done([])).filter(|_| rng.bool());
    match rng.u8(..24) {
        0 => abort("no"),
        1 => fault("a bug"),
        2 => barrier(after),
        3 | 4 => question(after),
        _ => done((0..rng.usize(..4)).flat_map(|_| any_effects(rng))),
    }
}

fn any_input(rng: &mut Rng, pair: &mut Pair) {
    let open = pair.host().status().open_work;
    let running = open.iter().enumerate().filter(|(_, work)| work.executor == "shell" && work.attempts > 0);
    let running = rng.choice(Vec::from_iter(running.map(|(index, _)| index)));
    match (rng.u8(..12), running) {
        (0..3, Some(index)) => pair.finish(index),
        (3, Some(index)) => pair.end(index, Attempt::failed("error", "it broke")),
        (4..6, _) if open.iter().any(|work| work.due.is_some()) => pair.ring(),
        (6, _) if pair.held().is_some() => pair.settle(pick(rng, &["retry", "abort-turn"])),
        (7, _) => pair.deploy(),
        (8 | 9, _) if pair.raised().is_some() => pair.settle(pick(rng, &["confirm", "reject", "answer"])),
        _ if pair.can_send() => pair.send(pick(rng, &TOPICS)),
        _ => pair,
    };
}

#[test]
fn the_harness_and_the_driver_agree_on_any_history() {
    for seed in seeds("FLATRUN_SEEDS", 0..100) {
        naming("FLATRUN_SEEDS", seed, || {
            let (rng, mut pair) = (&mut Rng::with_seed(seed), Pair::new());
            for _ in 0..30 {
                pair.will([(); 4].map(|()| any_outcome(rng)));
                any_input(rng, &mut pair);
            }
        });
    }
}
