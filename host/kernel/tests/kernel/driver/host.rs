//! The host's driver in virtual time. Between two inputs, a test has each session to itself.

use flatrun_kernel::driver::{
    Actor, Callback, Driver, Environment, Permits, Place, Run, SingleHost, Storage, VirtualClock,
};
use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::stored::Write;

use super::*;

/// With no outcome, the run spent its fuel.
type Code = Box<dyn Fn(&RunInput) -> Option<Outcome>>;

pub struct Node {
    /// It is lent to the driver while that runs.
    pub session: Session,
    pub store: Store,
}

impl AsRef<Store> for Node {
    fn as_ref(&self) -> &Store {
        &self.store
    }
}

/// Only `echo` seals by itself; a test finishes all other work.
pub struct Host {
    pub now: u64,
    pub driver: Arc<Driver<()>>,
    clock: Arc<VirtualClock>,
    setup: Arc<Setup>,
    permits: Permits,
    /// When a rate next lets work start.
    pub next_permit: Option<u64>,
    /// By digest. Any other program is a puppet.
    code: BTreeMap<String, Code>,
    pub nodes: Stores<Node>,
    pub runs: Vec<RunInput>,
    /// Of each commit that held any, the kinds of its records.
    pub commits: Vec<Vec<String>>,
    pub actions: Vec<(String, Action)>,
    /// The context of each model call on the transcript.
    pub contexts: Vec<Vec<Cell>>,
    /// What those who follow a session were told, other than commits.
    pub updates: Vec<Update>,
    /// While set, what is told to end is not yet gone.
    pub lingers: bool,
    pub(super) lingering: Vec<Callback>,
    /// The places that no session can have, each with its executor.
    occupied: Vec<(String, Place)>,
    pub(super) secrets: Vec<String>,
    /// A session that cannot be loaded.
    pub damaged: Option<&'static str>,
    /// The host dies at the commit with this number: after writing it, or before.
    pub dies_at: Option<(usize, bool)>,
    restarts: u8,
    pub(super) sent: usize,
}

impl Host {
    pub fn new(mappers: &[&str]) -> Self {
        let clock = Arc::new(VirtualClock::default());
        let mut host = Self {
            now: 1000,
            driver: Driver::new(clock.clone(), Arc::new(SingleHost::default())),
            clock,
            setup: Arc::new(setup(mappers)),
            permits: Permits::default(),
            next_permit: None,
            code: BTreeMap::new(),
            nodes: Stores::default(),
            runs: Vec::new(),
            commits: Vec::new(),
            actions: Vec::new(),
            contexts: Vec::new(),
            updates: Vec::new(),
            lingers: false,
            lingering: Vec::new(),
            occupied: Vec::new(),
            secrets: Vec::new(),
            damaged: None,
            dies_at: None,
            restarts: 0,
            sent: 0,
        };
        host.code("broken", broken).code("agent", agent).code("summarize", summarize).node(S);
        host
    }

    pub fn code<T: Into<Option<Outcome>>>(
        &mut self,
        digest: &str,
        code: impl Fn(&RunInput) -> T + 'static,
    ) -> &mut Self {
        self.code.insert(digest.into(), Box::new(move |input| code(input).into()));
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

    /// Takes every place under the executor's limit, as other sessions might.
    pub fn occupy(&mut self, executor: &str) -> &mut Self {
        self.take_places(executor, self.setup.executors[executor].limit.unwrap());
        self
    }

    fn take_places(&mut self, executor: &str, count: u32) {
        let limit = (executor, self.setup.executors[executor].limit.unwrap());
        let places = self.driver.places.ask(limit, &("".into(), executor.into()), count);
        self.occupied.extend(places.into_iter().map(|place| (executor.to_owned(), place)));
    }

    /// Frees the place that was occupied last.
    pub fn free_place(&mut self) -> &mut Self {
        self.drive(|host| drop(host.occupied.pop()))
    }

    pub fn node(&mut self, id: &str) -> &mut Node {
        if !self.nodes.contains_key(id) {
            self.add_node(id);
            self.run();
        }
        let node = self.nodes.get_mut(id).unwrap();
        node.session.set_time(self.now);
        node.session.set_setup(&self.setup);
        node
    }

    fn add_node(&mut self, id: &str) {
        let stand_in = || Session::resume(State::new(id), Arc::clone(&self.setup), 0, [0; 32]);
        self.nodes.entry(id.into()).or_insert_with(|| Node { session: stand_in(), store: Store::default() });
    }

    pub fn session(&mut self) -> &mut Session {
        &mut self.node(S).session
    }

    /// Loses all that is not in the store, and starts again.
    pub fn crash(&mut self) -> &mut Self {
        self.drive(|host| host.driver.abort())
    }

    /// Drives every session until none can go on.
    pub fn run(&mut self) -> &mut Self {
        self.drive(|_| ())
    }

    pub fn post(&mut self, session: &str, mail: Mail) -> &mut Self {
        self.drive(|host| host.driver.post(session, mail))
    }

    pub(super) fn drive(&mut self, input: impl FnOnce(&mut Self)) -> &mut Self {
        self.clock.set(self.now);
        self.swap_sessions();
        input(self);
        self.nodes.keys().for_each(|id| self.driver.post(id, Mail::Wake));
        loop {
            // The waits between tries at a full inbox pass at once, until a try changes nothing.
            let commits = self.commits.len();
            self.clock.take_delayed().into_iter().for_each(|call| call());
            Arc::clone(&self.driver).work_until_idle(self);
            if self.driver.is_over() {
                self.restart();
                continue;
            }
            let round = self.permits.give(&self.driver, &self.nodes, &self.setup).unwrap();
            self.next_permit = round.next;
            if self.commits.len() == commits && round.given == 0 {
                break;
            }
        }
        self.swap_sessions();
        self
    }

    fn swap_sessions(&mut self) {
        for (id, node) in self.nodes.iter_mut() {
            self.driver.scheduler.visit(id, |actor| std::mem::swap(&mut actor.session, &mut node.session));
        }
    }

    fn restart(&mut self) {
        // The driver turns a panic in a commit into a failure of the host.
        let failure = self.driver.placement.failure();
        assert!(failure.as_ref().is_none_or(|why| why.to_string() == DEATH), "{failure:?}");
        self.driver = Driver::new(self.clock.clone(), Arc::new(SingleHost::default()));
        self.driver.open_to_workers();
        (self.restarts, self.permits) = (self.restarts + 1, Permits::default());
        std::mem::take(&mut self.occupied).iter().for_each(|(executor, _)| self.take_places(executor, 1));
        self.nodes.keys().for_each(|id| self.driver.post(id, Mail::Wake));
    }

    fn end_soon(&mut self, then: Callback) {
        if self.lingers { self.lingering.push(then) } else { then() }
    }
}

const DEATH: &str = "the test killed the host";

impl Environment for Host {
    type Local = ();

    fn storage(&self) -> &dyn Storage {
        &self.nodes
    }

    fn commit(&mut self, group: &[(Box<Actor<()>>, Write)]) -> Result<()> {
        let [(_, write)] = group else { panic!("one thread makes no groups") };
        let has_records = !write.journal.is_empty();
        let death = self.dies_at.take_if(|(at, _)| has_records && *at == self.commits.len());
        if death.is_none_or(|(_, is_written)| is_written) {
            self.nodes.get_mut(&write.session).unwrap().store.write(write);
            let kinds = str::from_utf8(&write.journal).unwrap().lines().map(|line| line.split('"').nth(7));
            self.commits.extend(has_records.then(|| kinds.map(|kind| kind.unwrap().to_owned()).collect()));
        }
        assert!(self.commits.len() < 100_000, "the sessions never rest");
        death.map_or(Ok(()), |_| Err(Error::Store(DEATH.into())))
    }

    fn open(&mut self, session: &Arc<str>) -> Result<()> {
        self.add_node(session);
        self.damaged.filter(|id| **id == **session).map_or(Ok(()), |_| Err(Error::damaged("for a test")))
    }

    fn setup(&mut self, (): &mut ()) -> Result<Arc<Setup>> {
        Ok(Arc::clone(&self.setup))
    }

    fn entropy(&mut self, _: &str) -> [u8; 32] {
        [1 + self.restarts; 32]
    }

    fn salt(&mut self) -> u64 {
        0
    }

    fn run(&mut self, _: &mut Actor<()>, step: Box<Step>) -> Result<Run> {
        let runs = step.run(|input| {
            self.runs.push(input.clone());
            let code = self.code.get(&input.program.digest);
            let outcome = code.map_or_else(|| Some(puppet(input)), |code| code(input));
            Ok::<_, Error>(Ran { outcome, fuel: 1, log: String::new() })
        })?;
        Ok(Run::Done(step, runs))
    }

    fn publish(&mut self, _: &str, update: &dyn Fn() -> Update) {
        self.updates.push(update());
    }

    /// So that a test can kill the host between any two steps.
    fn must_yield(&mut self) -> bool {
        true
    }

    fn start(&mut self, actor: &mut Actor<()>, dispatch: Dispatch) -> Result<Option<Attempt>> {
        if let Some(cells) = dispatch.cells {
            let context = self.nodes[&**actor.id()].store.context(actor.session.state(), cells);
            assert_eq!(flatrun_kernel::context::unpaired(&context), None);
            self.contexts.push(context);
        }
        Ok(None)
    }

    fn end_attempt(&mut self, _: &mut Actor<()>, _: u64, _: u32, then: Callback) {
        self.end_soon(then);
    }

    fn end_processes(&mut self, _: &Arc<str>, then: Box<dyn FnOnce(Vec<String>) + Send>) {
        self.end_soon(Box::new(|| then(Vec::new())));
    }

    fn secrets(&self, (): &()) -> Vec<String> {
        self.secrets.clone()
    }

    fn gave_up(&mut self, session: &str, error: &Error, _: u64) {
        assert_eq!(self.damaged, Some(session), "it was given up: {error}");
    }

    fn committed(&mut self, actor: &Actor<()>, actions: &[Action]) {
        self.actions.extend(actions.iter().map(|action| (actor.id().to_string(), action.clone())));
    }
}
