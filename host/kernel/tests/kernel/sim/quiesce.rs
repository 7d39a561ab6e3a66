//! Liveness: once trouble ceases, and all that sessions say they wait for comes, each gets idle.

use super::world::{Member, World};
use crate::driver::*;

const ROUNDS: usize = 20_000;

impl World {
    pub fn quiesce(&mut self) {
        (self.whims.calm, self.callers.is_calm, self.faults) = (true, true, 0);
        self.reached = Default::default();
        self.configure(|_| {});
        for host in 0..self.hosts.len() {
            if self.hosts[host].driver.is_closing() {
                self.shut_down(host);
            }
        }
        self.clock.set(self.now().max(self.last_back_off));
        self.settle_down();
        self.check_orphans();
        self.members().values().for_each(|member| member.audit.joins.check_fixes(&self.setup));
        // Then what has failed is retried, and must come to rest too.
        for era in 0..3 {
            if !self.grant_wishes(era * ROUNDS) {
                return;
            }
            let failed =
                self.members().iter().filter(|(_, member)| era < 2 && member.applied.failed().is_some());
            for id in Vec::from_iter(failed.map(|(id, _)| id.clone())) {
                self.retry(&id);
            }
            self.settle_down();
        }
        for (id, member) in self.members() {
            assert_eq!(
                member.applied.session_state(),
                SessionState::Idle,
                "every session comes to rest, but {id} is {:?}",
                member.applied.status()
            );
            assert_eq!(
                member.store.head.as_ref().and_then(|head| head.due),
                None,
                "every session comes to rest, but {id} is still due"
            );
            member.audit.finish();
        }
        assert!(self.posts.values().all(VecDeque::is_empty), "every post arrives");
        assert_eq!(self.callers.waiting, 0, "every caller gets a reply");
        assert!(self.hosts.iter().all(|host| host.driver.places.taken() == 0), "every place comes back");
    }

    /// Says whether they came to an end.
    fn grant_wishes(&mut self, first: usize) -> bool {
        for round in first..first + ROUNDS {
            if self.is_past_all_permits() && self.members().values().any(|it| it.applied.has_queued_work()) {
                return false;
            }
            // A wild outcome may name a queue that never comes, and then its work rightly goes on waiting.
            let work = self.members().values().flat_map(|member| member.audit.work.values());
            if work.filter_map(|it| it.minted.queue.as_ref()).any(|queue| self.setup.lacks_queue(&queue.name))
            {
                return false;
            }
            self.check_standstills();
            // A program may ask for billions of retries, and then it gets them.
            let mut work = self.members().values().flat_map(|member| member.audit.work.values());
            if work.any(|work| (100..work.minted.retries).contains(&work.attempts)) {
                return false;
            }
            if !self.grant_a_wish(round) {
                break;
            }
            self.settle_down();
        }
        true
    }

    /// Does all that needs no person, no executor and no time.
    pub fn settle_down(&mut self) {
        let mut quiet_rounds = 0;
        for _ in 0..10_000 {
            let (passes, mut moved) = (self.passes, self.finish_long_step() | self.make_delayed_call());
            for host in 0..self.hosts.len() {
                moved |= self.do_duties(host, 1);
                while self.work(host) {}
            }
            let has_unsent =
                self.hosts.iter().flat_map(|host| &host.shared).any(|(peers, _)| peers.has_unsent());
            // What one host does in a round, another may notice only in the next.
            quiet_rounds = if moved || has_unsent || self.passes > passes { 0 } else { quiet_rounds + 1 };
            if quiet_rounds == self.hosts.len().min(2) {
                return;
            }
        }
        panic!("the sessions never rest");
    }

    fn is_awaited(&self, child: &Member) -> bool {
        child.applied.origin().parent.as_ref().is_some_and(|parent| {
            let work = self.members()[&parent.session].audit.work.get(&parent.work);
            work.is_some_and(|work| work.running)
        })
    }

    /// Nothing goes on in a child whose work is over, but for a fold or a retry that a person asks of it.
    fn check_orphans(&self) {
        for (id, member) in self.members() {
            let retried =
                || member.store.lines.iter().any(|it| matches!(it.record, Record::FailuresRetried { .. }));
            let wanted = member.applied.origin().parent.is_none() || self.is_awaited(member) || retried();
            let is_quiet = member.audit.work.is_empty() || member.audit.is_folding();
            assert!(wanted || (is_quiet && member.applied.open_turn().is_none()), "{id} is an orphan");
        }
    }

    /// Whoever waits on a session is told why it stands still, unless it will go on by itself.
    fn check_standstills(&self) {
        let goes_on = !self.attempts.is_empty() || self.next_alarm().is_some() || self.has_offers();
        let mut open = self.members().values().flat_map(|member| member.audit.work.values());
        let is_a_queue_in_use = open.any(|work| work.running && work.minted.queue.is_some());
        for (id, member) in self.members() {
            let goes_on = goes_on
                || (is_a_queue_in_use && self.members().values().any(|it| it.applied.has_queued_work()));
            let Some(standstill) = self.look_at(id, Session::standstill) else { continue };
            match standstill {
                None => assert!(goes_on, "{id} says that it runs: {:?}", member.applied.status()),
                Some(Answer { status: AnswerStatus::Waiting, .. }) => {}
                Some(answer) => assert!(answer.condition.is_some(), "{id}: {answer:?}"),
            }
        }
    }

    fn next_alarm(&self) -> Option<u64> {
        let stored = |member: &Member| member.store.head.as_ref()?.due;
        self.members()
            .iter()
            .filter_map(|(id, it)| self.look_at(id, Session::alarm).unwrap_or_else(|| stored(it)))
            .chain(self.giver.next)
            .min()
    }

    /// Says whether anything was waited for. A child's questions are answered where its parent shows them.
    fn grant_a_wish(&mut self, round: usize) -> bool {
        if !self.attempts.is_empty() {
            self.end_attempt();
            return true;
        }
        if self.serve_as_worker() {
            return true;
        }
        if let Some(at) = self.next_alarm() {
            self.clock.set(self.now().max(at));
            return true;
        }
        for id in self.members().keys().cloned().collect::<Vec<_>>() {
            let member = &self.members()[&id];
            let Status { obligations, approvals, state, .. } = member.applied.status();
            // One in a queue may hold the room that its own session's running turn waits for.
            let is_at_rest = matches!(state, SessionState::Waiting | SessionState::Idle);
            let mut listeners =
                member.audit.work.values().filter(|work| work.running && work.minted.executor == "inbox");
            let listens = listeners.find(|work| is_at_rest || work.minted.queue.is_some());
            let holds_back =
                state == SessionState::Running && self.look_at(&id, Session::standstill).flatten().is_some();
            // A program's fault is for its parent's program, which is not sure to mend it.
            let is_shown_only_here = |question: &Question| {
                !self.is_awaited(member)
                    || (member.applied.own_program().is_some()
                        && question.condition.as_deref() == Some("need-fix"))
            };
            if let Some(question) = obligations.into_iter().chain(approvals).next().filter(is_shown_only_here)
            {
                self.answer(&id, question);
            } else if let Some(work) = listens {
                let topic = work.minted.input.read::<Value>().unwrap()["topic"].take();
                self.send(&id, format!("wish{round}"), topic.as_str());
            } else if holds_back {
                self.send(&id, format!("wish{round}"), Some("chat"));
            } else {
                continue;
            }
            return true;
        }
        false
    }
}
