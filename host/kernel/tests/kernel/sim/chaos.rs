//! What people, executors, the config and the clock do to a host.

use super::host::World;
use super::outcomes::{CALLS, ROOTS, TOPICS, bag};
use crate::driver::*;
use crate::mutate::pick;

const DAY: i64 = 86_400_000;

impl World {
    pub fn suffer(&mut self) {
        let troubles = bag(&mut self.rng, &[10, 2, 1, 8, 2, 3, 3, 2, 1, 3]);
        let roots = &ROOTS[..self.rng.usize(1..=3)];
        // Most faults show within a few turns, and some only in a session with a past.
        let steps = match self.rng.u32(..400) {
            0 => self.rng.u32(1000..3000),
            1..=20 => self.rng.u32(300..800),
            _ => self.rng.u32(40..160),
        };
        for step in 0..steps {
            self.tally.count("step");
            match self.rng.u8(..20) {
                0..=9 => self.drive_one(),
                10 | 11 => self.receive(),
                12..=14 => self.end_attempt(),
                15 if self.hand_out_place() => {}
                15 => self.drain_one(),
                _ => {
                    let root = pick(&mut self.rng, roots);
                    let trouble = pick(&mut self.rng, &troubles);
                    let number = self.rng.u32(..60);
                    self.trouble(trouble, root, number, step / 500);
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

    /// Ids are few in each `era`, so that many come twice.
    fn trouble(&mut self, trouble: usize, root: &str, number: u32, era: u32) {
        let known = self.members.iter().filter(|(_, member)| member.folded.seq() > 0);
        let known = self.rng.choice(known.map(|(id, _)| id).collect::<Vec<_>>()).cloned();
        let name = format!("m{}", number + 50 * era);
        match (trouble, known) {
            (1, Some(id)) => {
                self.tally.count("stop");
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
                let stored = self.members[&id].store.ended(Id::Compact(name.clone()));
                self.control(&id, Command::Compact { id: name, focus: None, stored });
            }
            (5, _) => {
                self.tally.count("swap");
                self.swap_setup();
            }
            (6, _) => {
                let jump = pick(&mut self.rng, &[10, 10, 50, 50, 300, 5000, 5000, -400, -400, DAY, -DAY]);
                self.tally.count(if jump > 0 { "clock jump" } else { "clock jump back" });
                self.now = self.now.saturating_add_signed(jump);
            }
            (7, Some(id)) => {
                let (session, _) = self.wake(&id);
                session.awaited().into_iter().for_each(|(question, ..)| session.handle_ready(question));
            }
            (8, _) if number < 20 => self.shut_down(),
            (9, Some(id)) if number < 6 => self.control(&id, Command::Dismiss),
            (8 | 9, Some(id)) => self.retry(&id),
            _ => {
                let topic = pick(&mut self.rng, &TOPICS);
                self.send(root, name, topic);
            }
        }
    }

    pub fn send(&mut self, session: &str, id: String, topic: &str) {
        let delivery =
            pick(&mut self.rng, &[None, Some("queue"), Some("steer"), Some("interrupt_immediate")]);
        let body = json!("word ".repeat(if self.rng.u8(..16) == 0 { 1000 } else { self.rng.usize(..30) }));
        let attachments =
            vec![("text/plain".into(), vec![self.rng.u8(..)]); usize::from(self.rng.u8(..10) == 0)];
        let message =
            Incoming { delivery: delivery.map(Into::into), attachments, ..message(&id, topic, body) };
        let (woken, store) = self.wake(session);
        let stored = store.ended(Id::Message(id.clone()));
        let admission = woken.handle_message(message, Origin::default, stored).unwrap();
        self.tally.count(match (admission, delivery) {
            (Admission::New, Some("steer")) => "steer",
            (Admission::New, Some("interrupt_immediate")) => "interrupt",
            (Admission::New, _) => "message",
            _ => "repeated message",
        });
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
        } else {
            self.tally.count("repeated seal");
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
                Attempt::Ok(self.whims.bend(json!({ "text": "said", "calls": calls, "usage": usage })).into())
            }
            7..=12 if executor == "http" => {
                Attempt::Ok(json!({ "status": 503, "headers": { "retry-after": "2" } }).into())
            }
            7..=9 if executor == "shell" => Attempt::Ok(json!({ "exit": 1 }).into()),
            6 => Attempt::Attached(Json::null(), vec![("image/png".into(), vec![self.rng.u8(..)])]),
            _ => Attempt::Ok("x".repeat(pick(&mut self.rng, &[1, 100, 100, 700, 5000])).as_str().into()),
        };
        let is_late = self.members[&id].audit.is_over(work, attempt);
        let (session, _) = self.wake(&id);
        let seq = session.state().seq();
        session.handle_attempt(work, attempt, result);
        if is_late {
            assert_eq!(session.state().seq(), seq, "a late seal changes nothing");
            self.tally.count("late seal");
        }
    }

    /// Started work gets a while to seal, and then another host takes over.
    fn shut_down(&mut self) {
        self.tally.count("shutdown");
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
