//! Runs a session's open continuations on both the new code and the code in force, and compares the outcomes.

use std::sync::Arc;

use flatrun_kernel::error::Result;
use flatrun_kernel::program::Outcome;
use flatrun_kernel::replay::Rewind;
use flatrun_kernel::replay::open::{Arrival, Judged, Open, SampleSources, Samples, Terms, Ways};
use flatrun_kernel::session::RunInput;
use flatrun_kernel::state::Tables;

use super::changes::{change, fails_as_before, failure_summary, means_the_same};
use super::code::Run;
use super::findings::{ExampleSource, Location};
use super::past::PastSnapshot;
use super::{FindingKind, Replay};

/// A session after its last record.
struct ReplayedSession<'a> {
    session: &'a str,
    rewind: Rewind,
    terms: Terms,
}

/// The tables that the code in force reads, and those that the new code reads. Each side sees only its own
/// writes.
type Sides = [Arc<Tables>; 2];

impl Replay<'_> {
    pub(super) fn try_open(
        &mut self,
        session: &str,
        rewind: Rewind,
        own: Samples,
        terms: Terms,
    ) -> Result<()> {
        let mut all = rewind.open();
        all.retain(|open| open.programs(&self.after).iter().any(|it| self.on_trial.contains(&it.name)));
        let mut sides = [rewind.tables(), rewind.tables()];
        let mut current = ReplayedSession { session, rewind, terms };
        for (at, open) in all.iter().enumerate() {
            self.task.check_active()?;
            if self.has_seen_enough()? {
                break;
            }
            let mut wants = current.rewind.wants(open);
            wants.retain(|work_kind| !own.has_best(work_kind));
            let others = self.search.find(self.task, wants)?;
            let Ways { ways, lacking } =
                current.rewind.ways(open, &SampleSources { own: &own, others }, &terms);
            let mut kinds = Vec::new();
            for way in ways {
                // A queued event runs before the later continuations, so they must see its writes.
                let is_followed = open.is_queued() && at + 1 < all.len();
                let sides = if is_followed { &mut sides } else { &mut sides.clone() };
                self.try_way(&mut current, (open, &way), (sides, is_followed), &mut kinds)?;
            }
            if let Some(why) = lacking {
                let program = open.program.as_deref().unwrap_or_default();
                self.findings.add(&location(session, open, program), (FindingKind::Untried, why), None);
                kinds.push(FindingKind::Untried);
            }
            let count = self.found.open.get_or_insert_default();
            count.found += 1;
            count.untried += u64::from(kinds.contains(&FindingKind::Untried));
            count.failing += u64::from(kinds.iter().any(|kind| kind.is_failure()));
        }
        Ok(())
    }

    /// Runs the events of one way in order, and adds the kind of each finding to `kinds`.
    fn try_way(
        &mut self,
        current: &mut ReplayedSession,
        (open, way): (&Open, &[Arrival]),
        (sides, is_followed): (&mut Sides, bool),
        kinds: &mut Vec<FindingKind>,
    ) -> Result<()> {
        for (at, arrival) in way.iter().enumerate() {
            let is_followed = is_followed || at + 1 < way.len();
            let [before, after] = self.run_both(current, (open, arrival), (sides, is_followed))?;
            for Judged { program, outcome: after } in &after {
                let before = before.iter().find(|run| run.program == *program).map(|run| &run.outcome);
                let Some(found) = finding(before, after, (open, arrival)) else { continue };
                if !kinds.contains(&found.0) {
                    kinds.push(found.0);
                }
                let (turn, way) = (current.rewind.turn(), Some(arrival.words.as_str()));
                let source = ExampleSource { turn, event: Some(&arrival.event), way, before, after };
                self.findings.add(&location(current.session, open, program), found, Some(&source));
            }
            // A join that faults or spends its fuel is held, so the later joins would not run.
            if after.iter().any(|run| matches!(run.outcome, None | Some(Outcome::Fault(_)))) {
                break;
            }
        }
        Ok(())
    }

    fn run_both(
        &mut self,
        ReplayedSession { session, rewind, terms }: &mut ReplayedSession,
        (open, arrival): (&Open, &Arrival),
        ([before, after], is_followed): (&mut Sides, bool),
    ) -> Result<[Vec<Judged>; 2]> {
        let (code, store) = (&mut self.code, &self.task.runtime.store);
        let mut run = |RunInput { program, env, fuel, reads_transcript, .. }: &RunInput,
                       tables: &Arc<Tables>| {
            let past = PastSnapshot {
                store: Arc::clone(store),
                tables: Arc::clone(tables),
                program: program.name.clone(),
                may_read_cells: *reads_transcript,
                borrowed: arrival.attached.clone(),
            };
            code.run(
                session,
                Run {
                    digest: &program.digest,
                    is_foreign: program.foreign.is_some(),
                    env,
                    past,
                    fuel: *fuel,
                    memory_mb: program.memory_mb,
                },
            )
        };
        Ok([
            rewind.run_open((&self.before, terms), (open, arrival), (before, is_followed), &mut run)?,
            rewind.run_open((&self.after, terms), (open, arrival), (after, is_followed), &mut run)?,
        ])
    }
}

fn location<'a>(session: &'a str, open: &'a Open, program: &'a str) -> Location<'a> {
    Location { session, seq: open.seq, is_open: true, program, on: open.subject.0, label: &open.subject.1 }
}

/// `before` is `None` if no code in force would run on the event.
fn finding(
    before: Option<&Option<Outcome>>,
    after: &Option<Outcome>,
    (open, arrival): (&Open, &Arrival),
) -> Option<(FindingKind, String)> {
    match before {
        Some(before) if fails_as_before(before, after) => Some(match arrival.is_known {
            true => (FindingKind::Unmended, failure_summary(after)),
            // The borrowed or made-up seal may be wrong for this work, so the failure says nothing about the
            // new code.
            false => (
                FindingKind::Untried,
                format!("the code in force fails on it too: {}", failure_summary(after)),
            ),
        }),
        Some(before) => (!means_the_same(before, after)).then(|| change(Some(before), after)),
        None => {
            Some(change(None, after)).filter(|(kind, _)| *kind != FindingKind::Mended || open.is_queued())
        }
    }
}
