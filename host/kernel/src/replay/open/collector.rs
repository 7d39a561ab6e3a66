//! Finds the samples in one journal.

use std::collections::{BTreeMap, HashMap};

use super::samples::{Samples, WorkKind};
use crate::json::Json;
use crate::line::Line;
use crate::program::{Outcome, Seal};
use crate::record::{BatchTerms, Record, Run};
use crate::shapes::AskSeal;

type Seals = BTreeMap<WorkKind, Seal>;

/// It keeps no state of the session, so it is cheap to run on many.
pub struct SampleCollector {
    session: String,
    samples: Samples,
    /// The program and label of the newest batch, whose work is minted right after it.
    continuation: Option<(String, String)>,
    /// If that batch is restored, the index that each of its items had.
    indexes: Vec<u32>,
    /// Open work, with its batch.
    work: HashMap<u64, (u64, WorkKind)>,
    questions: HashMap<String, WorkKind>,
    /// By batch, then by event: seals that no run has taken yet.
    sealed: HashMap<u64, Seals>,
    joined: HashMap<u64, Seals>,
}

impl SampleCollector {
    pub fn new(session: &str) -> Self {
        let (samples, continuation, indexes, work, questions, sealed, joined) = Default::default();
        Self { session: session.to_owned(), samples, continuation, indexes, work, questions, sealed, joined }
    }

    pub fn read(&mut self, Line { seq, record, .. }: &Line) {
        match record {
            Record::BatchOpened(terms) => self.open(terms, Vec::new()),
            Record::BatchRestored(restored) => self.open(&restored.terms, restored.indexes.clone()),
            Record::WorkMinted(minted) => {
                let index = u32::try_from(minted.work.saturating_sub(minted.batch + 1)).unwrap_or(u32::MAX);
                let index = self.indexes.get(index as usize).copied().unwrap_or(index);
                let work_kind = (self.continuation.as_ref())
                    .and_then(|(program, label)| WorkKind::of_work(program, label, minted, index));
                self.work.extend(work_kind.map(|work_kind| (minted.work, (minted.batch, work_kind))));
            }
            Record::WorkSealed { work, seal, .. } => {
                if let Some((batch, work_kind)) = self.work.remove(work) {
                    self.keep(&work_kind, seal, false);
                    self.sealed.entry(batch).or_default().insert(work_kind, seal.clone());
                }
            }
            Record::BatchJoined { batch } => {
                self.joined.extend(self.sealed.remove(batch).map(|seals| (*seq, seals)));
            }
            Record::BatchClosed { batch } => drop(self.sealed.remove(batch)),
            Record::ConditionRaised { id, condition, holder, .. } => {
                self.questions.extend(WorkKind::of_question(*condition, holder).map(|it| (id.clone(), it)));
            }
            Record::ConditionSettled { id, restart, payload, .. } => {
                if let Some(work_kind) = self.questions.remove(id) {
                    let seal = Seal::Ok(Json::of(&AskSeal { restart: *restart, payload: payload.clone() }));
                    self.keep(&work_kind, &seal, false);
                    self.joined.insert(*seq, Seals::from([(work_kind, seal)]));
                }
            }
            Record::Run(run) if is_handled(run) => {
                for (work_kind, seal) in self.joined.remove(&run.event).unwrap_or_default() {
                    self.keep(&work_kind, &seal, true);
                }
            }
            _ => {}
        }
    }

    pub fn finish(self) -> Samples {
        self.samples
    }

    fn open(&mut self, terms: &BatchTerms, indexes: Vec<u32>) {
        self.continuation = terms.after.as_ref().map(|after| (terms.program.clone(), after.label.clone()));
        self.indexes = indexes;
    }

    fn keep(&mut self, work_kind: &WorkKind, seal: &Seal, is_handled: bool) {
        self.samples.add(work_kind, &self.session, seal, is_handled);
    }
}

fn is_handled(run: &Run) -> bool {
    let mut proposed = run.proposals.iter().flatten().map(|proposal| &proposal.outcome);
    let is_sound = |outcome: &Outcome| matches!(outcome, Outcome::Done(_) | Outcome::Control(_));
    run.outcome.as_ref().is_some_and(is_sound) && proposed.all(is_sound)
}
