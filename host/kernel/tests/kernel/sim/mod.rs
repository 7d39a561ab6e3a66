//! Drives the kernel from a seed through all that can happen to a host, and audits every commit.
//!
//! `FLATRUN_SEEDS=from..to` picks the seeds. A failure prints its own, and with `FLATRUN_JOURNALS`
//! set, the journals too.

mod audit;
mod chaos;
mod history;
mod host;
mod outcomes;
mod places;
mod quiesce;
mod swaps;
mod tally;
mod wires;
mod writes;

use std::ops::Range;

use self::host::World;
use self::tally::Coverage;
use crate::mutate::{naming, seeds};

const SEEDS: &str = "FLATRUN_SEEDS";

pub fn each_seed<T>(usual: Range<u64>, mut run: impl FnMut(u64) -> T) -> Vec<T> {
    seeds(SEEDS, usual).map(|seed| naming(SEEDS, seed, || run(seed))).collect()
}

impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() && std::env::var_os("FLATRUN_JOURNALS").is_some() {
            self.members.iter().for_each(|(id, member)| eprintln!("== {id}\n{}", member.store.text));
        }
    }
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
    live(seed, false).members.values().map(|member| member.store.text.clone()).collect()
}

fn cover(usual: u64, wild: bool) {
    let mut coverage = Coverage::default();
    each_seed(0..usual, |seed| {
        let world = live(seed, wild);
        coverage.add(&world.tally, world.members.values().map(|member| &*member.store.text));
    });
    coverage.print();
    if coverage.seeds >= usual {
        assert!(coverage.records.len() >= 49, "some kind of record was never written");
        // Of 26. An overtaken run is rare enough to be missed by chance.
        assert!(coverage.events.len() >= 25, "some kind of trouble never came");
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
