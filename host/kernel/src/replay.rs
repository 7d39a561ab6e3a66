//! Rebuilds from a journal what each of its runs was given.

pub mod open;

use std::collections::VecDeque;
use std::sync::Arc;

use crate::context::{Floors, zones};
use crate::line::Line;
use crate::program::{Call, Env, Outcome};
use crate::record::{Record, Run};
use crate::session::FoldPlan;
use crate::setup::{STRATEGY, USUAL_MEMORY_MB};
use crate::state::{Misfit, State, Tables};

/// A run as it was.
#[derive(Clone, Debug)]
pub struct Recorded {
    pub seq: u64,
    pub program: String,
    pub digest: String,
    pub env: Env,
    pub fuel: u64,
    pub memory_mb: u64,
    pub reads_transcript: bool,
    pub is_foreign: bool,
    /// None if it spent its fuel.
    pub outcome: Option<Outcome>,
}

/// The runs on one event, a reducer's last, and the KV, cells and attachments that they could read.
pub struct RecordedStep {
    pub runs: Vec<Recorded>,
    pub tables: Arc<Tables>,
}

pub struct Rewind {
    state: State,
    tables: Arc<Tables>,
    /// The ids that the session will take at the forks that are still to be applied.
    ids: VecDeque<String>,
    plan: Option<FoldPlan>,
    runs: Vec<Recorded>,
}

impl Rewind {
    /// `forked_from` is the `from` of each `session-forked` in the journal, in order.
    pub fn new(id: &str, forked_from: Vec<String>) -> Self {
        let mut ids = VecDeque::from(forked_from);
        ids.push_back(id.to_owned());
        let state = State::new(&ids.pop_front().unwrap_or_default());
        Self { state, tables: Arc::default(), ids, plan: None, runs: Vec::new() }
    }

    /// The recorded step that has just ended, if `next` is the first record after it. Drop it before applying
    /// `next`.
    pub fn step_before(&mut self, next: &Record) -> Option<RecordedStep> {
        if self.runs.is_empty()
            || matches!(next, Record::Run(_) | Record::ProgramAdopted { .. } | Record::OwnerChanged { .. })
        {
            return None;
        }
        Some(RecordedStep { runs: std::mem::take(&mut self.runs), tables: Arc::clone(&self.tables) })
    }

    pub fn apply(&mut self, line: Line) -> Result<(), Misfit> {
        let misfit = Misfit(line.seq);
        match &line.record {
            Record::SessionForked { .. } => self.state.id = self.ids.pop_front().ok_or(misfit)?,
            Record::CompactionStarted { window, floors, .. } => {
                self.plan = Some(self.plan(&line, *window, *floors).ok_or(misfit)?)
            }
            Record::Run(run) => self.note(line.seq, run).ok_or(misfit)?,
            _ => {}
        }
        let tables = Arc::make_mut(&mut self.tables);
        tables.ended.clear();
        self.state.apply(line, tables)
    }

    fn plan(&self, started: &Line, window: Option<u64>, floors: Option<(u32, u32)>) -> Option<FoldPlan> {
        let (terms, cutoff, cells) =
            (&self.state.fold.as_ref()?.terms, self.state.cutoff(), &self.tables.cells);
        let pinned = cutoff.iter().flat_map(|cutoff| &cutoff.pinned);
        let mut live: Vec<_> =
            pinned.map(|&index| cells.get(index as usize).cloned()).collect::<Option<_>>()?;
        live.extend_from_slice(cells.get(cutoff.map_or(0, |cutoff| cutoff.squeeze as usize)..)?);
        let live = self.state.transcript.trimmed(live);
        let (keep_turns, keep_rounds) = floors.unwrap_or((terms.keep_turns, terms.keep_rounds));
        let zones = zones(cutoff, &live, Floors { keep_turns, keep_rounds, window })?;
        Some(FoldPlan { zones, live, window, started: started.seq, started_at: started.at })
    }

    fn note(&mut self, seq: u64, run: &Run) -> Option<()> {
        let state = &self.state;
        let (call, event) = if run.program == STRATEGY {
            let plan = self.plan.as_ref()?;
            let (call, event) = plan.next_run(state.fold.as_ref()?, state.cutoff());
            (call, (event, plan.started_at))
        } else {
            let head = state.lane.front().filter(|head| head.id == run.event)?;
            let event = head.filled(&self.tables.values)?;
            let call = match run.proposals.clone() {
                Some(proposals) => Call::Reducer { event, proposals },
                None => Call::Mapper(event),
            };
            (call, (head.id, head.at))
        };
        for (mapper, proposal) in self.runs.iter_mut().zip(run.proposals.iter().flatten()) {
            mapper.outcome = Some(proposal.outcome.clone());
        }
        let settings = state.adopted.get(&run.program)?.1.clone();
        self.runs.push(Recorded {
            seq,
            program: run.program.clone(),
            digest: run.digest.clone(),
            env: state.env(&run.program, settings, run.views.clone(), call, event),
            fuel: run.fuel,
            memory_mb: run.memory_mb.unwrap_or(USUAL_MEMORY_MB),
            reads_transcript: run.transcript,
            is_foreign: run.foreign,
            outcome: run.outcome.clone(),
        });
        Some(())
    }
}
