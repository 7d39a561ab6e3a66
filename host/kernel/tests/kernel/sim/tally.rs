//! What the seeds have covered.

use crate::driver::*;

/// Each name is counted often, and they are few.
#[derive(Default)]
pub struct Tally(Vec<(&'static str, u64)>);

impl Tally {
    pub fn count(&mut self, what: &'static str) {
        match self.0.iter_mut().find(|(name, _)| *name == what) {
            Some((_, count)) => *count += 1,
            None => self.0.push((what, 1)),
        }
    }
}

/// For each thing that happened, how often, and in how many seeds.
#[derive(Default)]
pub struct Coverage {
    pub seeds: u64,
    pub events: BTreeMap<String, (u64, u64)>,
    pub records: BTreeMap<String, (u64, u64)>,
}

impl Coverage {
    pub fn add<'a>(&mut self, tally: &Tally, journals: impl Iterator<Item = &'a str>) {
        self.seeds += 1;
        let mut kinds = BTreeMap::<&str, u64>::new();
        for line in journals.flat_map(str::lines) {
            *kinds.entry(line.split('"').nth(7).unwrap()).or_default() += 1;
        }
        add(&mut self.events, tally.0.iter().copied());
        add(&mut self.records, kinds.into_iter());
    }

    /// Lines of: the group, the count, the seeds that had any, the name.
    pub fn print(&self) {
        println!("{:8}{1:>12}{1:>10}", "seeds", self.seeds);
        for (group, counts) in [("event", &self.events), ("record", &self.records)] {
            for (name, (count, seeds)) in counts {
                println!("{group:8}{count:>12}{seeds:>10}  {name}");
            }
        }
    }
}

fn add<'a>(totals: &mut BTreeMap<String, (u64, u64)>, counts: impl Iterator<Item = (&'a str, u64)>) {
    for (name, count) in counts {
        let total = totals.entry(name.to_owned()).or_default();
        *total = (total.0 + count, total.1 + 1);
    }
}
