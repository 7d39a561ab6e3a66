//! A host that does no more than the kernel asks of it, as late as it may, and dies at any commit.

use fastrand::Rng;
use flatrun_kernel::context::unpaired;
use flatrun_kernel::state::Outgoing;

use super::audit::Audit;
use super::outcomes::Whims;
use crate::driver::*;

pub struct World {
    pub rng: Rng,
    pub now: u64,
    pub setup: Arc<Setup>,
    pub members: BTreeMap<String, Member>,
    /// By sender and target, each in order.
    pub wires: BTreeMap<(String, String), VecDeque<Packet>>,
    pub attempts: Vec<(String, Dispatch)>,
    pub draining: Vec<(String, Scope)>,
    /// By sender and target, the bodies that are posted and not yet admitted.
    pub posts: BTreeMap<(String, String), VecDeque<Json>>,
    pub whims: Whims,
    /// In a thousand commits.
    pub crashes: u32,
    pub closing: bool,
}

pub struct Member {
    /// None while it sleeps.
    pub session: Option<Session>,
    pub step: Option<Box<Step>>,
    /// Whether it has been given something since it last rested.
    pub stirred: bool,
    /// The latest time that it has been told.
    time: u64,
    /// What it owes others once its next commit is durable.
    replies: Vec<(String, Packet)>,
    pub unacknowledged: Vec<String>,
    pub store: Store,
    checkpoint: Vec<u8>,
    pub due: Option<u64>,
    /// The journal's fold.
    pub folded: State,
    pub audit: Audit,
}

pub enum Packet {
    Send(Vec<Outgoing>),
    Taken(usize),
    Open(Origin, Incoming),
    Report(u64, ChildReport, Option<Answer>),
    Control(Request),
}

impl World {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut world = Self {
            now: 1_000_000,
            setup: Arc::new(setup(&["a"])),
            members: BTreeMap::new(),
            wires: BTreeMap::new(),
            attempts: Vec::new(),
            draining: Vec::new(),
            posts: BTreeMap::new(),
            whims: Whims::new(rng.fork()),
            crashes: rng.choice([0, 5, 20, 80]).unwrap(),
            closing: false,
            rng,
        };
        (0..8).for_each(|_| world.swap_setup());
        world
    }

    /// Takes the session up, from its checkpoint if it sleeps.
    pub fn wake(&mut self, id: &str) -> (&mut Session, &Store) {
        let member = self.members.entry(id.into()).or_insert_with(|| Member {
            session: None,
            step: None,
            stirred: false,
            time: 0,
            replies: Vec::new(),
            unacknowledged: Vec::new(),
            store: Store::default(),
            checkpoint: State::new(id).checkpoint(),
            due: None,
            folded: State::new(id),
            audit: Audit::default(),
        });
        let session = member.session.get_or_insert_with(|| {
            let state = State::from_checkpoint(&member.checkpoint).unwrap();
            member.time = 0;
            Session::resume(
                member.store.refold(state, &mut Tables::default()),
                Arc::clone(&self.setup),
                self.now,
            )
        });
        (member.stirred, member.time) = (true, member.time.max(self.now));
        session.set_time(self.now);
        session.set_setup(&self.setup);
        if self.closing {
            session.handle_shutdown(false);
        }
        (session, &member.store)
    }

    pub fn member(&mut self, id: &str) -> &mut Member {
        self.members.get_mut(id).unwrap()
    }

    /// Those that were given something, or have said that they are due.
    pub fn wanting(&self) -> Vec<String> {
        let wants = |member: &Member| match &member.session {
            Some(session) => {
                member.stirred || member.step.is_some() || session.alarm().is_some_and(|at| at <= self.now)
            }
            None => member.due.is_some_and(|at| at <= self.now),
        };
        self.members.iter().filter(|(_, member)| wants(member)).map(|(id, _)| id.clone()).collect()
    }

    /// Finishes the step that is out, advances, and mostly commits.
    pub fn drive(&mut self, id: &str) {
        self.wake(id);
        let member = self.members.get_mut(id).unwrap();
        let session = member.session.as_mut().unwrap();
        if let Some(step) = member.step.take_if(|_| self.rng.u8(..4) > 0) {
            let runs = step.run(|seat| Ok::<_, ()>(self.whims.run(seat, &member.audit.calls)));
            session.handle_step(&step, runs.unwrap());
        }
        let next = session.advance();
        let must_commit = matches!(next, Next::Commit | Next::Rest);
        match next {
            Next::Run(step) => {
                if let Some(stale) = member.step.replace(step) {
                    let seq = session.state().seq();
                    session.handle_step(
                        &stale,
                        stale.run(|seat| Ok::<_, ()>(self.whims.run(seat, &[]))).unwrap(),
                    );
                    assert_eq!(session.state().seq(), seq, "a step that was overtaken changes nothing");
                }
            }
            Next::Boundary => {
                let seq = session.state().seq();
                let stops =
                    (!self.whims.calm && self.rng.u8(..12) == 0).then(|| Priority::Stop(request(stop())));
                session
                    .handle_boundary(stops.as_slice(), member.store.live(session.state(), session.staged()));
                assert!(session.state().seq() > seq, "a boundary moves the fold on");
            }
            Next::Commit => assert!(session.uncommitted() > 0),
            Next::Rest => member.stirred = false,
        }
        if must_commit || self.rng.bool() {
            self.commit(id);
        }
    }

    pub fn commit(&mut self, id: &str) {
        let commit = self.member(id).session.as_mut().unwrap().take_commit();
        let dies = self.rng.u32(..1000) < self.crashes;
        // A write that fails, or is never synced, may yet be on the disk.
        if !commit.journal.is_empty() && (!dies || self.rng.bool()) {
            self.write(id, &commit);
        }
        if dies {
            return self.crash();
        }
        let member = self.member(id);
        for message in std::mem::take(&mut member.unacknowledged) {
            assert!(member.audit.has_admitted(&message), "what is acknowledged is written");
        }
        for (target, packet) in std::mem::take(&mut member.replies) {
            self.transmit(id, &target, packet);
        }
        commit.actions.into_iter().for_each(|action| self.perform(id, action));
        self.maybe_sleep(id);
    }

    fn write(&mut self, id: &str, commit: &Commit) {
        let member = self.members.get_mut(id).unwrap();
        member.store.write(commit);
        let mut tables = Tables::default();
        for line in &member.store.lines[commit.after as usize..] {
            member.audit.record(line, commit.after);
            member.folded.apply(line.clone(), &mut tables).unwrap();
            if self.rng.u8(..24) == 0 {
                member.checkpoint = member.folded.checkpoint();
                member.folded = State::from_checkpoint(&member.checkpoint).unwrap();
            }
            match &line.record {
                Record::MessagePosted { target, body, .. } => {
                    self.posts.entry((id.into(), target.clone())).or_default().push_back(body.clone());
                }
                Record::MessageAdmitted(message)
                    if line.seq > 2 || member.folded.origin().parent.is_none() =>
                {
                    if let Some(sender) = message.sender.strip_prefix("session:") {
                        let next =
                            self.posts.get_mut(&(sender.into(), id.into())).and_then(VecDeque::pop_front);
                        assert_eq!(next.as_ref(), Some(&message.body), "posts arrive once, and in order");
                    }
                }
                _ => {}
            }
        }
        member.audit.committed();
        let session = member.session.as_ref().unwrap();
        member.due = session.due();
        assert!(
            session.state().checkpoint() == member.folded.checkpoint(),
            "the state is the journal's fold"
        );
        assert_eq!(session.state().status(), member.folded.status());
        tables.blobs.clone_from(&commit.tables.blobs);
        assert_eq!(tables, *commit.tables, "the tables are the journal's fold");
        assert!(tables.attached.iter().all(|digest| member.store.tables.blobs.contains_key(digest)));
    }

    fn perform(&mut self, id: &str, action: Action) {
        let member = self.members.get_mut(id).unwrap();
        match action {
            Action::Start(dispatch) => {
                member.audit.dispatched(&dispatch);
                if let Some(cells) = dispatch.cells {
                    assert_eq!(unpaired(&member.store.context(&member.folded, cells)), None);
                }
                self.attempts.push((id.into(), dispatch));
            }
            Action::End(scope) => self.draining.push((id.into(), scope)),
            Action::Send { target, items } => self.transmit(id, &target, Packet::Send(items)),
            Action::OpenChild { child, origin, message } => {
                self.transmit(id, &child, Packet::Open(origin, message))
            }
            Action::Report { parent, work, report, result } => {
                self.transmit(id, &parent, Packet::Report(work, report, result));
            }
            Action::Answer { ids, .. } => ids.into_iter().for_each(|id| member.answered(Id::Message(id))),
            Action::Folded { ids, .. } => ids.into_iter().for_each(|id| member.answered(Id::Compact(id))),
            Action::DecideReducer { digest, confirmed, .. } => self.configure(|setup| {
                if setup.unconfirmed_reducer.take_if(|named| *named == digest).is_some() && confirmed {
                    setup.reducer = Some(Arc::new(Program { digest, ..Program::clone(&program(REDUCER)) }));
                }
            }),
        }
    }

    /// A session that says it can sleep must have nothing to do when it wakes before its alarm.
    fn maybe_sleep(&mut self, id: &str) {
        let member = self.members.get_mut(id).unwrap();
        let Some(session) = member.session.as_ref().filter(|session| session.can_sleep()) else { return };
        let mut woken = Session::resume(member.folded.clone(), Arc::clone(session.setup()), member.time);
        if session.alarm().is_none_or(|at| at > member.time) {
            let (next, Commit { journal, actions, .. }) = (woken.advance(), woken.take_commit());
            assert_eq!(str::from_utf8(&journal), Ok(""), "{id} slept on this");
            assert!(
                matches!(next, Next::Rest)
                    && actions.iter().all(|each| matches!(each, Action::Report { .. }))
            );
        }
        if self.rng.u8(..3) == 0 {
            (member.due, member.session, member.step) = (session.due(), None, None);
        }
    }

    pub fn configure(&mut self, change: impl FnOnce(&mut Setup)) {
        let mut setup = Setup::clone(&self.setup);
        change(&mut setup);
        self.setup = Arc::new(setup);
        self.members.values_mut().for_each(|member| member.stirred = true);
    }

    pub fn crash(&mut self) {
        for member in self.members.values_mut() {
            (member.session, member.step) = (None, None);
            (member.replies, member.unacknowledged) = Default::default();
        }
        (self.wires, self.attempts, self.draining, self.closing) = Default::default();
    }

    fn transmit(&mut self, from: &str, to: &str, packet: Packet) {
        self.wires.entry((from.into(), to.into())).or_default().push_back(packet);
    }

    /// Delivers the oldest packet of some wire.
    pub fn receive(&mut self) {
        let Some((from, to)) = self.rng.choice(self.wires.keys()).cloned() else { return };
        let packet = self.wires.get_mut(&(from.clone(), to.clone())).unwrap().pop_front().unwrap();
        self.wires.retain(|_, wire| !wire.is_empty());
        let (session, store) = self.wake(&to);
        let stored = |id: &str| store.ended(Id::Message(id.into()));
        match packet {
            Packet::Send(items) => {
                let taken = session.handle_posts(&from, items, Origin::default, |id| Ok::<_, ()>(stored(id)));
                self.member(&to).replies.push((from, Packet::Taken(taken.unwrap())));
            }
            Packet::Taken(count) => session.handle_taken(&from, count),
            Packet::Open(origin, message) => {
                let stored = stored(&message.id);
                session.handle_message(message, || origin, stored).unwrap();
            }
            Packet::Report(work, report, result) => session.handle_report(&from, work, report, result),
            Packet::Control(request) => self.control(&to, request.command),
        }
    }

    pub fn control(&mut self, id: &str, command: Command) {
        let (session, _) = self.wake(id);
        let seq = session.state().seq();
        let Handled { outcome, forward } = session.handle_control(&request(command));
        let written = session.state().seq() - seq;
        assert!(written == 1 || (written > 1 && outcome.status == ControlStatus::Accepted), "{outcome:?}");
        self.member(id).replies.extend(forward.map(|(child, request)| (child, Packet::Control(request))));
    }
}

impl Member {
    fn answered(&mut self, id: Id) {
        assert!(self.store.ended(id.clone()).is_some(), "an answer follows its record");
        assert!(self.audit.answered.insert(id), "nobody is answered twice");
    }
}
