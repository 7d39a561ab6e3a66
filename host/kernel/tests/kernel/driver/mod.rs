//! A host for tests: virtual time, programs as closures, and a store in memory.

mod inputs;
mod looks;
mod programs;
mod store;
mod words;

pub use std::collections::{BTreeMap, BTreeSet, VecDeque};
pub use std::sync::Arc;

pub use flatrun_kernel::attempt::Attempt;
pub use flatrun_kernel::cell::*;
pub use flatrun_kernel::condition::{Condition, Restart};
pub use flatrun_kernel::json::Json;
pub use flatrun_kernel::program::*;
pub use flatrun_kernel::record::{Origin, Record};
pub use flatrun_kernel::report::*;
pub use flatrun_kernel::session::*;
pub use flatrun_kernel::setup::*;
pub use flatrun_kernel::state::{Id, State, Tables};
pub use programs::*;
pub use serde_json::{Value, json};
pub use store::Store;
pub use words::*;

/// The session that a test is about.
pub const S: &str = "s";

/// With no outcome, the run spent its fuel.
type Code = Box<dyn Fn(&Seat) -> Option<Outcome>>;

pub struct Node {
    pub session: Session,
    pub store: Store,
}

/// Only `echo` seals by itself; a test finishes all other work.
pub struct Host {
    pub now: u64,
    setup: Arc<Setup>,
    /// By digest. Any other program is a puppet.
    code: BTreeMap<String, Code>,
    pub nodes: BTreeMap<String, Node>,
    pub runs: Vec<Seat>,
    /// Of each commit that held any, the kinds of its records.
    pub commits: Vec<Vec<String>>,
    pub actions: Vec<(String, Action)>,
    /// The context of each model call on the transcript.
    pub contexts: Vec<Vec<Cell>>,
    /// While set, what is told to end is not yet gone.
    pub lingers: bool,
    /// How many more places it gives. None comes back.
    pub places: u32,
    /// What waits at the next boundary.
    pub priority: Vec<Priority>,
    /// The host dies at the commit with this number: after writing it, or before.
    pub dies_at: Option<(usize, bool)>,
    sent: usize,
}

impl Host {
    pub fn new(mappers: &[&str]) -> Self {
        let mut host = Self {
            now: 1000,
            setup: Arc::new(setup(mappers)),
            code: BTreeMap::new(),
            nodes: BTreeMap::new(),
            runs: Vec::new(),
            commits: Vec::new(),
            actions: Vec::new(),
            contexts: Vec::new(),
            lingers: false,
            places: u32::MAX,
            priority: Vec::new(),
            dies_at: None,
            sent: 0,
        };
        host.code("broken", broken).code("agent", agent).code("summarize", summarize).node(S);
        host
    }

    pub fn code<T: Into<Option<Outcome>>>(
        &mut self,
        digest: &str,
        code: impl Fn(&Seat) -> T + 'static,
    ) -> &mut Self {
        self.code.insert(digest.into(), Box::new(move |seat| code(seat).into()));
        self
    }

    pub fn configure(&mut self, change: impl FnOnce(&mut Setup)) -> &mut Self {
        let mut setup = Setup::clone(&self.setup);
        change(&mut setup);
        self.setup = Arc::new(setup);
        self.run()
    }

    pub fn mapper(&mut self, at: usize, change: impl FnOnce(&mut Program)) -> &mut Self {
        self.configure(|setup| change(Arc::make_mut(&mut setup.mappers[at])))
    }

    /// Gives the mapper code that faults on every event but a message, or mends it.
    pub fn break_mapper(&mut self, at: usize, is_broken: bool) -> &mut Self {
        self.mapper(at, |it| it.digest = if is_broken { "broken".into() } else { it.name.clone() })
    }

    pub fn executor(&mut self, name: &str, change: impl FnOnce(&mut ExecutorRules)) -> &mut Self {
        self.configure(|setup| change(setup.executors.get_mut(name).unwrap()))
    }

    pub fn strategy(&mut self, digest: &str) -> &mut Self {
        self.configure(|setup| Arc::make_mut(&mut setup.strategy).digest = digest.into())
    }

    pub fn window(&mut self, tokens: u64) -> &mut Self {
        self.configure(|setup| setup.windows = [(String::new(), tokens)].into())
    }

    pub fn node(&mut self, id: &str) -> &mut Node {
        let fresh = || Session::resume(State::new(id), Arc::clone(&self.setup), self.now, [1; 32]);
        let node =
            self.nodes.entry(id.into()).or_insert_with(|| Node { session: fresh(), store: Store::default() });
        node.session.set_time(self.now);
        node.session.set_setup(&self.setup);
        node
    }

    pub fn session(&mut self) -> &mut Session {
        &mut self.node(S).session
    }

    /// Loses all that is not in the store, and starts again.
    pub fn crash(&mut self) -> &mut Self {
        self.reload();
        self.run()
    }

    fn reload(&mut self) {
        for (id, node) in &mut self.nodes {
            let state = node.store.refold(State::new(id), &mut Tables::default());
            node.session = Session::resume(state, Arc::clone(&self.setup), self.now, [2; 32]);
        }
    }

    /// Drives every session until none can go on.
    pub fn run(&mut self) -> &mut Self {
        for _ in 0..10_000 {
            let ids: Vec<String> = self.nodes.keys().cloned().collect();
            if ids.iter().filter(|id| self.drive(id)).count() == 0 {
                return self;
            }
        }
        panic!("the sessions never rest");
    }

    /// Says whether it gave any.
    fn give_places(&mut self, id: &str) -> bool {
        let session = &mut self.nodes.get_mut(id).unwrap().session;
        let mut gave = false;
        for (executor, wanted) in session.wanted_places() {
            let count = wanted.min(self.places);
            session.handle_places(&executor, count);
            (self.places, gave) = (self.places - count, gave || count > 0);
        }
        gave
    }

    /// One advance and one commit. Says whether anything happened.
    fn drive(&mut self, id: &str) -> bool {
        let mut next = self.node(id).session.advance();
        while matches!(next, Next::Rest) && self.give_places(id) {
            next = self.node(id).session.advance();
        }
        let Node { session, store } = self.nodes.get_mut(id).unwrap();
        match &next {
            Next::Run(step) => {
                let runs = step.run(|seat| {
                    self.runs.push(seat.clone());
                    let code = self.code.get(&seat.program.digest);
                    let outcome = code.map_or_else(|| Some(puppet(seat)), |code| code(seat));
                    Ok::<_, ()>(Ran { outcome, fuel: 1, log: String::new() })
                });
                session.handle_step(step, runs.unwrap());
            }
            Next::Boundary => {
                let live = store.live(session.state(), session.staged());
                session.handle_boundary(&std::mem::take(&mut self.priority), live);
            }
            Next::Load(records) => store.load(session, records),
            Next::Commit | Next::Rest => {}
        }
        let commit = session.take_commit();
        let wrote = !commit.journal.is_empty();
        let death = self.dies_at.take_if(|(at, _)| wrote && *at == self.commits.len());
        if wrote && death.is_none_or(|(_, written)| written) {
            store.write(&commit);
            let kinds = str::from_utf8(&commit.journal).unwrap().lines().map(|line| line.split('"').nth(7));
            self.commits.push(kinds.map(|kind| kind.unwrap().to_owned()).collect());
        }
        if death.is_some() {
            self.reload();
            return true;
        }
        let mut replied = false;
        for action in commit.actions {
            self.actions.push((id.into(), action.clone()));
            replied |= self.perform(id, action);
        }
        wrote || replied || !matches!(next, Next::Rest)
    }

    /// Says whether a session was given anything.
    fn perform(&mut self, id: &str, action: Action) -> bool {
        match action {
            Action::Start(Dispatch { work, attempt, executor, input, .. }) if executor == "echo" => {
                self.node(id).session.handle_attempt(work, attempt, Attempt::Ok(input));
            }
            Action::Start(Dispatch { cells: Some(cells), .. }) => {
                let Node { session, store } = &self.nodes[id];
                let context = store.context(session.state(), cells);
                assert_eq!(flatrun_kernel::context::unpaired(&context), None);
                self.contexts.push(context);
            }
            Action::End(scope) if !self.lingers => self.node(id).session.handle_drained(scope),
            Action::Send { target, items } => {
                let Node { session, store } = self.node(&target);
                let stored = |id: &str| Ok::<_, ()>(store.ended(Id::Message(id.into())));
                let taken = session.handle_posts(id, items, Origin::default, stored).unwrap();
                self.drive(&target);
                self.node(id).session.handle_taken(&target, taken);
                return taken > 0;
            }
            Action::OpenChild { child, origin, message } => {
                let Node { session, store } = self.node(&child);
                let stored = store.ended(Id::Message(message.id.clone()));
                session.handle_message(message, || origin, stored).unwrap();
            }
            Action::Report { parent, work, report, result } => {
                self.node(&parent).session.handle_report(id, work, report, result);
                self.node(id).session.handle_reported(true);
            }
            _ => return false,
        }
        true
    }
}

/// Asserts that a list of values, or anything else that is JSON, is the literal.
macro_rules! is {
    ($actual:expr, $($expected:tt)+) => { assert_eq!(json!($actual), json!($($expected)+)) };
}
pub(crate) use is;
