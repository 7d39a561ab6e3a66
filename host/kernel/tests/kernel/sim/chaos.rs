//! What people, executors, the config and the clock do to a host.

use super::host::World;
use super::outcomes::{CALLS, ROOTS, TOPICS, bag, pick};
use crate::driver::*;

impl World {
    pub fn suffer(&mut self) {
        let troubles = bag(&mut self.rng, &[10, 2, 1, 8, 2, 2, 3, 2, 1]);
        let roots = &ROOTS[..self.rng.usize(1..=3)];
        for _ in 0..self.rng.u32(50..500) {
            match self.rng.u8(..20) {
                0..=9 => self.drive_one(),
                10 | 11 => self.receive(),
                12..=14 => self.end_attempt(),
                15 => self.drain_one(),
                _ => {
                    let root = pick(&mut self.rng, roots);
                    let trouble = pick(&mut self.rng, &troubles);
                    self.trouble(trouble, root);
                }
            }
        }
    }

    fn drive_one(&mut self) {
        if let Some(id) = self.rng.choice(self.wanting()) {
            self.drive(&id);
        }
    }

    pub fn drain_one(&mut self) {
        if !self.draining.is_empty() {
            let (id, scope) = self.draining.swap_remove(self.rng.usize(..self.draining.len()));
            self.wake(&id).0.handle_drained(scope);
        }
    }

    fn trouble(&mut self, trouble: usize, root: &str) {
        let known = self.members.iter().filter(|(_, member)| member.folded.seq() > 0);
        let known = self.rng.choice(known.map(|(id, _)| id.clone()).collect::<Vec<_>>());
        let number = self.rng.u32(..60);
        match (trouble, known) {
            (1, Some(id)) => {
                let turn = self.rng.bool().then(|| self.members[&id].folded.turns() + self.rng.u64(..2));
                self.control(&id, Command::Stop { turn, reason: None, hold: number < 8 && id == root });
            }
            (2, Some(id)) => {
                let pending = self.members[&id].folded.status().pending;
                let message = self.rng.choice(pending).map_or("none".into(), |message| message.id);
                self.control(&id, Command::Withdraw { id: message });
            }
            (3, Some(id)) => {
                let status = self.members[&id].folded.status();
                if let Some(question) = self.rng.choice([status.obligations, status.approvals].concat()) {
                    self.answer(&id, question);
                }
            }
            (4, Some(id)) => {
                let stored = self.members[&id].store.ended(Id::Compact(number.to_string()));
                self.control(&id, Command::Compact { id: number.to_string(), focus: None, stored });
            }
            (5, _) => self.swap_setup(),
            (6, _) => {
                self.now = self.now.saturating_add_signed(pick(&mut self.rng, &[10, 50, 300, 5000, -400]))
            }
            (7, Some(id)) => {
                let (session, _) = self.wake(&id);
                session.awaited().into_iter().for_each(|(question, ..)| session.handle_ready(question));
            }
            (8, _) if number < 20 => self.shut_down(),
            _ => {
                let topic = pick(&mut self.rng, &TOPICS);
                self.send(root, format!("m{number}"), topic);
            }
        }
    }

    pub fn send(&mut self, session: &str, id: String, topic: &str) {
        let delivery =
            pick(&mut self.rng, &[None, Some("queue"), Some("steer"), Some("interrupt_immediate")]);
        let body = json!("word ".repeat(self.rng.usize(..30)));
        let attachments =
            vec![("text/plain".into(), vec![self.rng.u8(..)]); usize::from(self.rng.u8(..10) == 0)];
        let message =
            Incoming { delivery: delivery.map(Into::into), attachments, ..message(&id, topic, body) };
        let (woken, store) = self.wake(session);
        woken.handle_message(message, Origin::default, store.ended(Id::Message(id.clone()))).unwrap();
        self.member(session).unacknowledged.push(id);
    }

    pub fn answer(&mut self, session: &str, question: Question) {
        let id = Some(question.id).filter(|_| self.whims.calm || self.rng.u8(..4) > 0);
        let command = match self.rng.choice(question.restarts) {
            Some(restart) if restart == "manual-resume" && self.rng.bool() => {
                Command::Resume { id, fuel: Some(9) }
            }
            Some(restart) => {
                Command::Settle { id, restart, payload: "payload".into(), secrets: names(&["key"]) }
            }
            None if self.rng.u8(..4) == 0 => Command::Deny { id, reason: None },
            None => Command::Approve { id, always: self.rng.u8(..6) == 0 },
        };
        self.control(session, command);
    }

    /// Word of an attempt may come after it was told to end, and may come twice.
    pub fn end_attempt(&mut self) {
        let Some(at) = self.rng.choice(0..self.attempts.len()) else { return };
        let (id, Dispatch { work, attempt, executor, .. }) = self.attempts[at].clone();
        if !self.whims.calm && self.rng.u8(..4) == 0 {
            return self.wake(&id).0.handle_speech(work, attempt, "so far ");
        }
        if self.rng.u8(..8) > 0 {
            self.attempts.swap_remove(at);
        }
        let result = match self.rng.u8(if self.whims.calm { 6..24 } else { 0..24 }) {
            0 => Attempt::failed("error", "boom"),
            1 | 2 => Attempt::failed("context-overflow", "too long"),
            3 => Attempt::Transient {
                failure: Failure::new("error", "429"),
                wait_ms: self.rng.bool().then_some(0),
            },
            4 => Attempt::NeedCredential { secret: "key".into() },
            5 => Attempt::NeedAttach { model: None, why: "down".into() },
            _ if executor == "model" => {
                let calls = CALLS[..self.rng.usize(..=3)].iter();
                let calls: Vec<_> =
                    calls.map(|id| call(id, pick(&mut self.rng, &["shell", "read"]))).collect();
                let usage = json!({ "input_tokens": self.rng.u32(..300), "output_tokens": 1 });
                Attempt::Ok(json!({ "text": "said", "calls": calls, "usage": usage }).into())
            }
            _ => Attempt::Ok("x".repeat(pick(&mut self.rng, &[1, 100, 100, 700])).as_str().into()),
        };
        self.wake(&id).0.handle_attempt(work, attempt, result);
    }

    pub fn swap_setup(&mut self) {
        let rng = &mut self.rng.fork();
        let version = |name: &str, number: u8| Program {
            digest: format!("{name}{number}"),
            ..Program::clone(&program(name))
        };
        self.configure(|setup| match rng.u8(..10) {
            0 | 1 => {
                let a = Program { topics: Some(names(&["chat"])), ..version("a", rng.u8(..2)) };
                let b = Program {
                    topics: Some(names(&["chat", "side"])),
                    signals: names(&["*"]),
                    ..version("b", 0)
                };
                let weak = Program { allow: Vec::new(), ..version("weak", 0) };
                let kept =
                    [(a, 9), (b, 4), (weak, 2)].into_iter().filter(|(_, tenths)| rng.u8(..10) < *tenths);
                setup.mappers = kept.map(|(program, _)| Arc::new(program)).collect();
            }
            2 if rng.bool() => setup.unconfirmed_reducer = Some(format!("new{}", rng.u64(..))),
            2 => {
                setup.unconfirmed_reducer = None;
                setup.reducer = rng.bool().then(|| Arc::new(version(REDUCER, rng.u8(..2))));
            }
            3 => {
                setup.compact =
                    CompactRules { trigger: 0.7, keep_turns: rng.u32(..3), keep_rounds: rng.u32(..3) }
            }
            4 => setup.windows = rng.bool().then(|| (String::new(), rng.u64(100..900))).into_iter().collect(),
            5 => {
                (setup.lane_depth, setup.delivery) =
                    (pick(rng, &[2, 6, 100]), pick(rng, &[Delivery::Queue, Delivery::Steer]))
            }
            6 => {
                let conditions = [Condition::NeedCompact, Condition::NeedElicit, Condition::NeedCredential];
                let chosen = conditions.map(|each| rng.bool().then(|| (each, pick(rng, each.restarts()))));
                setup.restarts = chosen.into_iter().flatten().collect();
            }
            _ => {
                let name = pick(rng, &["shell", "shell", "read", "model", "ask", "session"]);
                let rules = setup.executors.get_mut(name).unwrap();
                rules.approval = pick(
                    rng,
                    &[
                        Approval::Allow,
                        Approval::Allow,
                        Approval::Allow,
                        Approval::Ask,
                        Approval::Ask,
                        Approval::Deny,
                    ],
                );
                rules.limit = pick(rng, &[None, Some(1), Some(2)]);
                (rules.transient_retries, rules.regeneratable) = (rng.u32(..3), rng.bool());
            }
        });
    }

    /// Started work gets a while to seal, and then another host takes over.
    fn shut_down(&mut self) {
        self.closing = true;
        let awake = self.members.iter().filter(|(_, member)| member.session.is_some());
        let awake: Vec<String> = awake.map(|(id, _)| id.clone()).collect();
        for _ in 0..self.rng.u8(..6) {
            self.end_attempt();
            self.drive_one();
        }
        for id in awake {
            self.wake(&id).0.handle_cut_short("signal", "SIGTERM");
            self.commit(&id);
        }
        self.crash();
    }
}
