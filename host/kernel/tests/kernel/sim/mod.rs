//! Drives the kernel from a seed through all that can happen to a host, and audits every commit.
//!
//! `FLATRUN_SEEDS=from..to` picks the seeds. A failure prints its own, and with `FLATRUN_JOURNALS`
//! set, the journals too.

mod audit;
mod chaos;
mod host;
mod outcomes;
mod quiesce;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use self::host::World;
use crate::driver::*;

pub fn each_seed<T>(usual: Range<u64>, mut run: impl FnMut(u64) -> T) -> Vec<T> {
    let seeds = std::env::var("FLATRUN_SEEDS").map_or(usual, |seeds| {
        let (from, to) = seeds.split_once("..").expect("FLATRUN_SEEDS is from..to");
        from.parse().unwrap()..to.parse().unwrap()
    });
    let told = seeds.map(|seed| {
        catch_unwind(AssertUnwindSafe(|| run(seed))).unwrap_or_else(|panic| {
            eprintln!("failed with FLATRUN_SEEDS={seed}..{}", seed + 1);
            resume_unwind(panic)
        })
    });
    told.collect()
}

impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() && std::env::var_os("FLATRUN_JOURNALS").is_some() {
            self.members.iter().for_each(|(id, member)| eprintln!("== {id}\n{}", member.store.text));
        }
    }
}

#[test]
fn the_laws_hold_whatever_happens() {
    let mut kinds = BTreeMap::<String, u64>::new();
    let seeds = each_seed(0..60, |seed| {
        let mut world = World::new(seed);
        world.suffer();
        world.quiesce();
        for line in world.members.values().flat_map(|member| member.store.text.lines()) {
            *kinds.entry(line.split('"').nth(7).unwrap().to_owned()).or_default() += 1;
        }
    });
    assert!(seeds.len() < 60 || kinds.len() >= 42, "some kind of record was never written: {kinds:#?}");
}
