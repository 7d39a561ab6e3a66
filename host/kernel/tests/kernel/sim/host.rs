//! A host that does no more than the kernel asks of it, as late as it may, and dies at any commit.

use fastrand::Rng;
use flatrun_kernel::context::unpaired;
use flatrun_kernel::places::Places;

use super::audit::Audit;
use super::outcomes::Whims;
use super::tally::Tally;
use super::wires::Packet;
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
    /// By executor.
    pub places: BTreeMap<String, Places<String>>,
    /// The audits of children that are yet to be opened.
    unborn: BTreeMap<String, Audit>,
    pub whims: Whims,
    /// In a thousand commits.
    pub crashes: u32,
    pub closing: bool,
    /// The whole state is compared with the fold at one commit in this many.
    pub scrutiny: u8,
    pub tally: Tally,
}

pub struct Member {
    /// None while it sleeps.
    pub session: Option<Session>,
    pub step: Option<Box<Step>>,
    /// Whether it has been given something since it last rested.
    pub stirred: bool,
    /// What it owes others once its next commit is durable.
    pub replies: Vec<(String, Packet)>,
    pub unacknowledged: Vec<String>,
    /// The outcomes of controls that it will acknowledge with them, each with its `seq`.
    outcomes: Vec<(u64, ControlOutcome)>,
    /// Each config that it has been given, with its newest record then.
    setups: Vec<(u64, Arc<Setup>)>,
    /// The executor of each place that it has been given since its last commit.
    pub unused_places: Vec<String>,
    /// Each with the work and attempt that holds it.
    pub used_places: Vec<(u64, u32, String)>,
    pub store: Store,
    pub checkpoint: Vec<u8>,
    pub due: Option<u64>,
    /// The journal's fold.
    pub folded: State,
    pub audit: Audit,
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
            places: BTreeMap::new(),
            unborn: BTreeMap::new(),
            whims: Whims::new(rng.fork()),
            crashes: rng.choice([0, 5, 20, 80]).unwrap(),
            closing: false,
            scrutiny: rng.choice([1, 8, 16, 16, 16, 16, 16, 16]).unwrap(),
            tally: Tally::default(),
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
            replies: Vec::new(),
            unacknowledged: Vec::new(),
            outcomes: Vec::new(),
            setups: Vec::new(),
            unused_places: Vec::new(),
            used_places: Vec::new(),
            store: Store::default(),
            checkpoint: State::new(id).checkpoint(),
            due: None,
            folded: State::new(id),
            audit: self.unborn.remove(id).unwrap_or_default(),
        });
        if member.session.is_none() || !member.has_setup(&self.setup) {
            let seq = member.session.as_ref().map_or(&member.folded, Session::state).seq();
            member.setups.retain(|(from, _)| *from < seq);
            member.setups.push((seq, Arc::clone(&self.setup)));
        }
        let session = member.session.get_or_insert_with(|| {
            let state = State::from_checkpoint(&member.checkpoint).unwrap();
            self.tally.count("load");
            let (state, entropy) =
                (member.store.refold(state, &mut Tables::default()), [(); 32].map(|()| self.rng.u8(..)));
            let take_up = if member.due == Some(0) { Session::resume } else { Session::wake };
            take_up(state, Arc::clone(&self.setup), self.now, entropy)
        });
        member.stirred = true;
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
            None => {
                let may_be_fixed = member.folded.needs_fix() && !member.has_setup(&self.setup);
                may_be_fixed || member.due.is_some_and(|at| at <= self.now)
            }
        };
        self.members.iter().filter(|(_, member)| wants(member)).map(|(id, _)| id.clone()).collect()
    }

    /// Finishes the step that is out, advances, and mostly commits.
    pub fn drive(&mut self, id: &str) {
        self.tally.count("advance");
        self.wake(id);
        let member = self.members.get_mut(id).unwrap();
        let session = member.session.as_mut().unwrap();
        if let Some(step) = member.step.take_if(|_| self.rng.u8(..4) > 0) {
            let runs = step.run(|seat| Ok::<_, ()>(self.whims.run(seat, &member.audit.calls)));
            session.handle_step(&step, runs.unwrap());
        }
        let mut next = session.advance();
        while matches!(next, Next::Rest) && self.ask_for_places(id) {
            next = self.member(id).session.as_mut().unwrap().advance();
        }
        let member = self.members.get_mut(id).unwrap();
        let session = member.session.as_mut().unwrap();
        let must_commit = matches!(next, Next::Commit | Next::Rest);
        match next {
            Next::Run(step) => {
                if let Some(stale) = member.step.replace(step) {
                    self.tally.count("overtaken run");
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
                let mut waiting = Vec::new();
                if !self.whims.calm && self.rng.u8(..12) == 0 {
                    self.tally.count("stop at a boundary");
                    waiting.push(Priority::Stop(request(stop())));
                }
                if !self.whims.calm && self.rng.u8(..40) == 0 {
                    self.tally.count("shutdown at a boundary");
                    waiting.push(Priority::Shutdown);
                }
                session.handle_boundary(&waiting, member.store.live(session.state(), session.staged()));
                assert!(session.state().seq() > seq, "a boundary moves the fold on");
                if waiting.contains(&Priority::Shutdown) {
                    self.commit(id);
                    return self.crash();
                }
            }
            Next::Load(records) => {
                self.tally.count("large value");
                member.store.load(session, &records);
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
        let lands = !dies || self.rng.bool();
        if lands && !commit.journal.is_empty() {
            self.write(id, &commit);
        }
        if dies {
            self.tally.count(match (commit.journal.is_empty(), lands) {
                (true, _) => "crash between writes",
                (false, true) => "failed write that landed",
                (false, false) => "lost write",
            });
            return self.crash();
        }
        let member = self.member(id);
        for message in std::mem::take(&mut member.unacknowledged) {
            assert!(member.audit.has_admitted(&message), "what is acknowledged is written");
        }
        for (seq, outcome) in std::mem::take(&mut member.outcomes) {
            let written = &member.store.lines[seq as usize - 1].record;
            assert_eq!(*written, Record::ControlOutcome(outcome), "what is acknowledged is written");
        }
        for (target, packet) in std::mem::take(&mut member.replies) {
            self.transmit(id, &target, packet);
        }
        commit.actions.into_iter().for_each(|action| self.perform(id, action));
        self.release_places(id);
        self.maybe_sleep(id);
    }

    fn perform(&mut self, id: &str, action: Action) {
        let member = self.members.get_mut(id).unwrap();
        match action {
            Action::Start(dispatch) => {
                member.audit.dispatched(&dispatch);
                if let Some(cells) = dispatch.cells {
                    assert_eq!(unpaired(&member.store.context(&member.folded, cells)), None);
                }
                self.take_place(id, &dispatch);
                self.attempts.push((id.into(), dispatch));
            }
            Action::End(scope) => self.draining.push((id.into(), scope)),
            Action::Send { target, items } => self.transmit(id, &target, Packet::Send(items)),
            Action::OpenChild { child, origin, message } => {
                let audit = member.audit.child(origin.parent.as_ref().unwrap().work);
                self.unborn.insert(child.clone(), audit);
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
        let time = member.folded.at();
        let mut woken = Session::wake(member.folded.clone(), Arc::clone(session.setup()), time, [0; 32]);
        if session.alarm().is_none_or(|at| at > time) {
            let (next, Commit { journal, actions, .. }) = (woken.advance(), woken.take_commit());
            assert_eq!(str::from_utf8(&journal), Ok(""), "{id} slept on this");
            assert!(matches!(next, Next::Rest) && actions.is_empty() && woken.wanted_places().is_empty());
        }
        if self.rng.u8(..3) == 0 {
            (member.due, member.session, member.step) = (session.due(), None, None);
        }
    }

    pub fn crash(&mut self) {
        for member in self.members.values_mut() {
            (member.session, member.step) = (None, None);
            (member.replies, member.unacknowledged, member.outcomes) = Default::default();
            (member.unused_places, member.used_places) = Default::default();
            // A host that starts looks at every session that is held.
            member.setups.clear();
        }
        (self.wires, self.draining, self.places, self.closing) = Default::default();
        // The worst that a late seal can be: word of an attempt from before the crash.
        self.attempts.retain(|_| self.rng.u8(..4) == 0);
    }

    pub fn control(&mut self, id: &str, command: Command) {
        let (session, _) = self.wake(id);
        let seq = session.state().seq();
        let Handled { outcome, forward } = session.handle_control(&request(command));
        let written = session.state().seq() - seq;
        assert!(written == 1 || (written > 1 && outcome.status == ControlStatus::Accepted), "{outcome:?}");
        self.member(id).outcomes.push((seq + 1, outcome));
        self.member(id).replies.extend(forward.map(|(child, request)| (child, Packet::Control(request))));
    }
}

impl Member {
    /// The config under which it wrote this record.
    pub fn setup_at(&self, seq: u64) -> &Arc<Setup> {
        &self.setups.iter().rfind(|(from, _)| *from < seq).unwrap().1
    }

    fn has_setup(&self, setup: &Arc<Setup>) -> bool {
        self.setups.last().is_some_and(|(_, last)| Arc::ptr_eq(last, setup))
    }

    fn answered(&mut self, id: Id) {
        assert!(self.store.ended(id.clone()).is_some(), "an answer follows its record");
        assert!(self.audit.answered.insert(id), "nobody is answered twice");
    }
}
