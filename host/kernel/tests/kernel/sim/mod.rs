//! Takes the real driver from a seed through all that can happen to one host or several, and audits every commit.
//!
//! `FLATRUN_SEEDS=from..to` picks the seeds. A failure prints its own, and with `FLATRUN_JOURNALS`
//! set, the journals too.

mod audit;
mod callers;
mod chaos;
mod disk;
mod environment;
mod history;
mod hosts;
mod moves;
mod outcomes;
mod programs;
mod queues;
mod quiesce;
mod swaps;
mod tally;
mod workers;
mod world;
mod writes;

use std::ops::Range;

use self::tally::Coverage;
use self::world::World;
use crate::mutate::{naming, seeds};

const SEEDS: &str = "FLATRUN_SEEDS";

pub fn each_seed<T>(usual: Range<u64>, mut run: impl FnMut(u64) -> T) -> Vec<T> {
    seeds(SEEDS, usual).map(|seed| naming(SEEDS, seed, || run(seed))).collect()
}

fn live(seed: u64, wild: bool) -> World {
    let mut world = World::new(seed);
    world.whims.wild = wild;
    world.suffer();
    world.quiesce();
    world
}

/// Every line that a seed writes.
pub fn journals(seed: u64) -> Vec<String> {
    live(seed, false).members().values().map(|member| member.store.text.clone()).collect()
}

fn cover(usual: u64, wild: bool) {
    let mut coverage = Coverage::default();
    each_seed(0..usual, |seed| {
        let world = live(seed, wild);
        coverage.add(&world.tally, world.members().values().map(|member| &*member.store.text));
    });
    coverage.print();
    if coverage.seeds >= usual {
        assert!(coverage.records.len() >= 50, "some kind of record was never written");
        // Of 33. An overtaken run is rare enough to be missed by chance.
        assert!(coverage.events.len() >= 32, "some kind of trouble never came");
    }
}

#[test]
fn the_laws_hold_whatever_happens() {
    cover(300, false);
}

#[test]
fn any_outcome_is_disposed_within_the_laws() {
    cover(200, true);
}
