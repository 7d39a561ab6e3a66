//! Whatever a session has been through, it can be replayed, forked and retried.

use flatrun_kernel::context::unpaired;
use flatrun_kernel::replay::Rewind;

use super::world::World;
use super::{each_seed, live};
use crate::driver::*;

impl World {
    pub fn retry(&mut self, id: &str) {
        let member = &self.disk.members[id];
        let turn = self.rng.bool().then(|| self.rng.u64(..=member.applied.turns() + 1));
        let finder = if self.rng.bool() { AbortFinder::new(turn) } else { AbortFinder::oldest(0, u64::MAX) };
        self.tally.count("retry");
        let command = member.store.find(finder);
        self.control(id, command);
    }
}

#[test]
fn a_journal_gives_back_all_that_each_run_was_given() {
    let mut calls = BTreeSet::new();
    let seeds = each_seed(0..160, |seed| {
        let world = live(seed, false);
        for (id, member) in world.members() {
            let (mut rewind, mut ran) = (Rewind::new(id, Vec::new()), world.whims.runs.iter());
            let mut unreplayed =
                member.store.lines.iter().filter(|it| matches!(it.record, Record::Run(_))).count();
            for line in &member.store.lines {
                for run in rewind.step_before(&line.record).into_iter().flat_map(|step| step.runs) {
                    let is_it = |(input, outcome): &(RunInput, Option<Outcome>)| {
                        let limits = (input.reads_transcript, input.program.memory_mb);
                        (&input.env, outcome, limits)
                            == (&run.env, &run.outcome, (run.reads_transcript, run.memory_mb))
                    };
                    let was_refused = run.is_foreign && run.fuel == 0;
                    assert!(was_refused || ran.any(is_it), "nothing ran as {run:#?}");
                    unreplayed -= 1;
                    calls.insert(match run.env.call {
                        Call::Mapper(_) => "mapper",
                        Call::Reducer { .. } => "reducer",
                        Call::Compact(fold) => fold.joined.map_or("strategy", |_| "strategy's join"),
                    });
                }
                calls.extend(matches!(line.record, Record::EventRetried(_)).then_some("retry"));
                rewind.apply(line.clone()).unwrap();
            }
            assert_eq!(unreplayed, 0);
        }
    });
    assert!(seeds.len() < 160 || calls.len() == 5, "{calls:?}");
}

#[test]
fn a_fork_between_any_turns_has_nothing_open_and_starts_nothing() {
    let restless = each_seed(0..80, |seed| {
        let (world, mut restless) = (live(seed, false), 0);
        for (id, member) in world.members().iter().filter(|(id, _)| !id.contains('~')) {
            let (mut copy, mut tables) = (State::new("fork"), Tables::default());
            for line in &member.store.lines {
                copy.apply(line.clone(), &mut tables).unwrap();
                if !matches!(line.record, Record::TurnEnded(_)) {
                    continue;
                }
                restless += usize::from(!copy.is_at_rest());
                let forked = Record::SessionForked { from: id.clone(), salt: 1, actor: "test".into() };
                let (fork, commit) = Session::fork(copy.clone(), Arc::clone(&world.setup), 0, forked);
                let status = fork.status();
                assert!(fork.is_at_rest() && status.obligations.is_empty() && status.approvals.is_empty());
                let cells = tables.cells.iter().chain(&commit.tables.cells).map(|each| each.cell.clone());
                assert_eq!((unpaired(&cells.collect::<Vec<_>>()), commit.tables.kv.len()), (None, 0));

                let mut driven = Session::resume(fork, Arc::clone(&world.setup), u64::MAX / 2, [0; 32]);
                assert!(matches!(driven.advance(), Next::Rest));
                let commit = driven.take_commit();
                assert!(commit.journal.is_empty() && commit.actions.is_empty(), "{commit:?}");
            }
        }
        restless
    });
    assert!(
        restless.len() < 80 || restless.iter().sum::<usize>() > 50,
        "few forks had anything to leave behind"
    );
}
