//! The sessions of one case, driven with no store, clock or executor.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use flatrun_kernel::attempt::Attempt;
use flatrun_kernel::context::StoredCell;
use flatrun_kernel::line;
use flatrun_kernel::record::{Origin, Record};
use flatrun_kernel::session::{Action, Dispatch, Next, Ran, Scope, Seat, Session};
use flatrun_kernel::setup::Setup;
use flatrun_kernel::setup::executor::ECHO;
use flatrun_kernel::state::{Id, State, Tables};
use flatrun_sandbox::{self as sandbox, Bounds};
use sha2::{Digest, Sha256};

use super::Bench;
use crate::runtime::Reads;

/// `lane_depth` ends most loops. This ends one that a timer keeps going through a long wait.
const MOST_RUNS: u32 = 100_000;

pub(super) struct World<'a> {
    pub bench: &'a Bench,
    setup: Arc<Setup>,
    pub now: u64,
    nodes: BTreeMap<String, Node>,
    /// Sessions that may have something to do.
    stirred: BTreeSet<String>,
    /// The records that hold large values, by session and number.
    large: BTreeMap<(String, u64), Record>,
    /// Attempts that wait for the case to seal them, oldest first, each with its session.
    pub started: Vec<(String, Dispatch)>,
    pub seen: Seen,
}

pub(super) struct Node {
    pub session: Session,
    /// All that it has committed.
    pub tables: Arc<Tables>,
}

/// What happened in one step.
#[derive(Default)]
pub(super) struct Seen {
    /// Each with its session.
    pub records: Vec<(String, Record)>,
    pub log: String,
    pub called: Option<Attempt>,
    runs: u32,
}

impl<'a> World<'a> {
    pub fn new(bench: &'a Bench, setup: Arc<Setup>, now: u64) -> Self {
        let (nodes, stirred, large, started, seen) = Default::default();
        Self { bench, setup, now, nodes, stirred, large, started, seen }
    }

    pub fn node(&mut self, id: &str) -> &mut Node {
        self.stirred.insert(id.to_owned());
        let node = self.nodes.entry(id.to_owned()).or_insert_with(|| Node {
            session: Session::resume(State::new(id), Arc::clone(&self.setup), self.now, key_of(id)),
            tables: Arc::default(),
        });
        node.session.set_time(self.now);
        node
    }

    /// With no salt, a case has the same seeds each time.
    pub fn origin(&self) -> Origin {
        Origin { cwd: self.bench.deployment.config.dir.display().to_string(), ..Origin::default() }
    }

    /// When the next alarm of any session is due.
    pub fn next_alarm(&self) -> Option<u64> {
        self.nodes.values().filter_map(|node| node.session.alarm()).min()
    }

    /// Moves the clock on, from one alarm to the next.
    pub fn wait(&mut self, ms: u64) -> Result<(), String> {
        let end = self.now.saturating_add(ms);
        loop {
            let alarms = self.nodes.iter().filter_map(|(id, node)| Some((node.session.alarm()?, id)));
            let Some((at, id)) = alarms.min().filter(|(at, _)| *at <= end) else { break };
            self.stirred.insert(id.clone());
            self.now = self.now.max(at);
            self.settle()?;
        }
        self.now = end;
        Ok(())
    }

    /// Drives every session until none can go on by itself.
    pub fn settle(&mut self) -> Result<(), String> {
        while let Some(id) = self.stirred.first().cloned() {
            let session = &mut self.node(&id).session;
            let mut next = session.advance();
            while matches!(next, Next::Rest) && !session.wanted_places().is_empty() {
                session
                    .wanted_places()
                    .iter()
                    .for_each(|(executor, count)| session.handle_places(executor, *count));
                next = session.advance();
            }
            if matches!(next, Next::Rest) {
                self.stirred.remove(&id);
            }
            self.commit(&id)?;
            match next {
                Next::Run(step) => {
                    let runs = step.run(|seat| self.run(&id, seat))?;
                    self.node(&id).session.handle_step(&step, runs);
                }
                Next::Boundary => {
                    let node = self.node(&id);
                    let live = node.live_cells();
                    node.session.handle_boundary(&[], live);
                }
                Next::Load(records) => {
                    for seq in records {
                        let record = self.large[&(id.clone(), seq)].clone();
                        self.node(&id).session.handle_loaded(seq, record).map_err(|why| why.to_string())?;
                    }
                }
                Next::Commit | Next::Rest => {}
            }
        }
        Ok(())
    }

    fn commit(&mut self, id: &str) -> Result<(), String> {
        let Some(node) = self.nodes.get_mut(id) else { return Ok(()) };
        let commit = node.session.take_commit();
        let (all, new) = (Arc::make_mut(&mut node.tables), Arc::unwrap_or_clone(commit.tables));
        new.kv.into_iter().for_each(|(program, entries)| all.kv.entry(program).or_default().extend(entries));
        all.cells.extend(new.cells);
        all.ended.extend(new.ended);
        all.blobs.extend(new.blobs);
        for text in String::from_utf8_lossy(&commit.journal).lines() {
            let line = line::read(text).map_err(|why| format!("a record cannot be read back: {why}"))?;
            if new.values.contains_key(&line.seq) {
                self.large.insert((id.to_owned(), line.seq), line.record.clone());
            }
            match line.record {
                Record::Run(run) => self.seen.log.push_str(&run.log),
                record => self.seen.records.push((id.to_owned(), record)),
            }
        }
        commit.actions.into_iter().try_for_each(|action| self.perform(id, action))
    }

    fn perform(&mut self, id: &str, action: Action) -> Result<(), String> {
        match action {
            Action::Start(Dispatch { work, attempt, executor, input, .. }) if executor == ECHO => {
                self.node(id).session.handle_attempt(work, attempt, Attempt::Ok(input));
            }
            Action::Start(dispatch) => self.started.push((id.to_owned(), dispatch)),
            Action::End(scope) => {
                self.started.retain(|(session, Dispatch { work, attempt, .. })| {
                    session != id || scope != Scope::Attempt { work: *work, attempt: *attempt }
                });
                self.node(id).session.handle_drained(scope);
            }
            Action::Send { target, items } => {
                let (origin, sent) = (self.origin(), items.len());
                let Node { session, tables } = self.node(&target);
                let stored =
                    |message: &str| Ok::<_, String>(tables.ended.get(&Id::Message(message.into())).copied());
                if session.handle_posts(id, items, || origin.clone(), stored)? < sent {
                    return Err(format!("the inbox of `{target}` is full"));
                }
                self.node(id).session.handle_taken(&target, sent);
            }
            Action::OpenChild { child, origin, message } => {
                let Node { session, tables } = self.node(&child);
                let stored = tables.ended.get(&Id::Message(message.id.clone())).copied();
                session.handle_message(message, || origin, stored).map_err(|why| why.to_string())?;
            }
            Action::Report { parent, work, report, result } => {
                self.node(&parent).session.handle_report(id, work, report, result);
                self.node(id).session.handle_reported(true);
            }
            Action::Answer { .. } | Action::Folded { .. } | Action::DecideReducer { .. } => {}
        }
        Ok(())
    }

    fn run(&mut self, id: &str, seat: &Seat) -> Result<Ran, String> {
        self.seen.runs += 1;
        if self.seen.runs > MOST_RUNS {
            return Err(format!("the step passed the limit of {MOST_RUNS} runs"));
        }
        let Bench { deployer, deployment, store, .. } = self.bench;
        let code = deployment.components[&seat.program.digest].code(&deployer.sandbox)?;
        let reads = Reads {
            store: Arc::clone(store),
            staged: Arc::clone(&self.node(id).tables),
            session: id.into(),
            program: Arc::clone(&seat.program),
            cells: seat.env.views.cells,
            may_read_cells: seat.reads_transcript,
        };
        let bounds =
            Bounds { fuel: seat.fuel, memory_mb: seat.program.memory_mb, slice: false, cancel: None };
        match deployer.sandbox.run(code, &seat.env, Arc::new(reads), &bounds) {
            sandbox::Ran::Finished { outcome, fuel, log } => Ok(Ran { outcome: Some(outcome), fuel, log }),
            sandbox::Ran::OutOfFuel { log } => Ok(Ran { outcome: None, fuel: seat.fuel, log }),
            sandbox::Ran::Interrupted => Err("the run was interrupted".to_owned()),
            sandbox::Ran::StoreFailed(why) => Err(why),
        }
    }
}

/// The same each time, as the seeds are.
fn key_of(session: &str) -> [u8; 32] {
    Sha256::digest(session).into()
}

impl Node {
    /// The pinned cells, and all from the squeeze zone on.
    pub fn live_cells(&self) -> Vec<StoredCell> {
        let cutoff = self.session.state().cutoff();
        let is_live = |index| cutoff.is_none_or(|cut| index >= cut.squeeze || cut.pinned.contains(&index));
        self.tables.cells.iter().filter(|cell| is_live(cell.index)).cloned().collect()
    }
}
