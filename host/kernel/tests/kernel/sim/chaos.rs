//! What people, executors, the config and the clock do to the hosts.

use fastrand::Rng;
use flatrun_kernel::driver::{Cause, Leases, Resource};

use super::outcomes::{CALLS, ROOTS, TOPICS, bag};
use super::programs::NAMES;
use super::world::World;
use crate::driver::*;
use crate::mutate::pick;

const DAY: i64 = 86_400_000;

impl World {
    pub fn suffer(&mut self) {
        let troubles = bag(&mut self.rng, &[10, 2, 1, 8, 2, 3, 3, 2, 1, 3, 1]);
        let roots = &ROOTS[..self.rng.usize(1..=3)];
        // Most faults show within a few turns, and some only in a session with a past.
        let steps = match self.rng.u32(..400) {
            0 => self.rng.u32(1000..3000),
            1..=20 => self.rng.u32(300..800),
            _ => self.rng.u32(40..160),
        };
        for step in 0..steps {
            self.tally.count("step");
            let host = self.rng.usize(..self.hosts.len());
            match self.rng.u8(..20) {
                0..=7 => self.work_on_any_host(),
                8..=10 => _ = self.do_duties(host, 2),
                11 if self.hosts[host].driver.is_closing() => self.shut_down(host),
                11 | 12 => _ = self.finish_long_step() | self.make_delayed_call(),
                13 if self.act_as_worker() => {}
                13..=15 => self.end_attempt(),
                _ => {
                    let root = pick(&mut self.rng, roots);
                    let trouble = pick(&mut self.rng, &troubles);
                    let number = self.rng.u32(..60);
                    self.trouble(trouble, root, number, step / 500);
                }
            }
        }
    }

    fn work_on_any_host(&mut self) {
        let (first, count) = (self.rng.usize(..self.hosts.len()), self.hosts.len());
        (first..first + count).any(|host| self.work(host % count));
    }

    pub fn control(&mut self, id: &str, command: Command) {
        let mail = self.callers.control(id, command);
        self.post(id, mail);
    }

    /// Ids are few in each `era`, so that many come twice.
    fn trouble(&mut self, trouble: usize, root: &str, number: u32, era: u32) {
        let known = self.disk.members.iter().filter(|(_, member)| member.applied.seq() > 0);
        let known = self.rng.choice(known.map(|(id, _)| id).collect::<Vec<_>>()).cloned();
        let name = format!("m{}", number + 50 * era);
        match (trouble, known) {
            (1, Some(id)) => {
                self.tally.count("stop");
                let turn =
                    self.rng.bool().then(|| self.disk.members[&id].applied.turns() + self.rng.u64(..2));
                self.control(&id, Command::Stop { turn, reason: None, hold: number < 8 && id == root });
            }
            (2, Some(id)) => {
                let pending = self.members()[&id].applied.status().pending;
                let message = self.rng.choice(pending).map_or("none".into(), |message| message.id);
                self.control(&id, Command::Withdraw { id: message });
            }
            (3, Some(id)) => {
                let status = self.members()[&id].applied.status();
                if let Some(question) = self.rng.choice([status.obligations, status.approvals].concat()) {
                    self.answer(&id, question);
                }
            }
            (4, Some(id)) => {
                self.control(&id, Command::Compact { id: name, focus: None, stored: None });
            }
            (5, _) => {
                self.tally.count("swap");
                self.swap_setup();
            }
            (6, _) => {
                let jump = pick(&mut self.rng, &[10, 10, 50, 50, 300, 5000, 5000, -400, -400, DAY, -DAY]);
                self.tally.count(if jump > 0 { "clock jump" } else { "clock jump back" });
                self.clock.set(self.now().saturating_add_signed(jump));
            }
            (7, Some(id)) => {
                let mailboxes = self.hosts.iter().flat_map(|host| host.driver.scheduler.find(|_| true));
                for mailbox in mailboxes.filter(|mailbox| *mailbox.id == id) {
                    for resource in [Resource::Secret(Some("key".into())), Resource::Model(String::new())] {
                        mailbox.post(Mail::Ready { resource, is_there: true });
                    }
                }
            }
            (8, _) if number < 20 => self.shut_down(number as usize % self.hosts.len()),
            (10, _) if number < 30 => self.lose_host(number as usize % self.hosts.len()),
            (9, Some(id)) if number < 6 => self.control(&id, Command::Dismiss),
            (9, Some(id)) if number < 30 => {
                self.control(&id, Command::EndProgram { name: NAMES[number as usize % 2].into() })
            }
            (8 | 9, Some(id)) => self.retry(&id),
            _ => self.send(root, name, None),
        }
    }

    pub fn send(&mut self, session: &str, id: String, topic: Option<&str>) {
        let delivery =
            pick(&mut self.rng, &[None, Some("queue"), Some("steer"), Some("interrupt_immediate")]);
        // A repeated id mostly comes with the same content, and is otherwise refused.
        let content = &mut Rng::with_seed(
            id.bytes().fold(self.rng.u64(..8) / 7, |sum, byte| sum * 31 + u64::from(byte)),
        );
        let topic = topic.unwrap_or_else(|| pick(content, &TOPICS));
        let body = json!("word ".repeat(if content.u8(..16) == 0 { 1000 } else { content.usize(..30) }));
        let attachments =
            vec![("text/plain".into(), vec![content.u8(..)]); usize::from(content.u8(..10) == 0)];
        let message =
            Incoming { delivery: delivery.map(Into::into), attachments, ..message(&id, topic, body) };
        let is_new = self.members().get(session).is_none_or(|member| !member.audit.has_admitted(&id));
        self.tally.count(match delivery {
            _ if !is_new => "repeated message",
            Some("steer") => "steer",
            Some("interrupt_immediate") => "interrupt",
            _ => "message",
        });
        let mail = self.callers.message(session, message, self.rng.u8(..4) == 0);
        self.post(session, mail);
    }

    pub fn answer(&mut self, session: &str, question: Question) {
        let id = Some(question.id).filter(|_| self.whims.calm || self.rng.u8(..4) > 0);
        let command = match self.rng.choice(question.restarts) {
            Some(restart) if restart == "manual-resume" && self.rng.bool() => {
                Command::Resume { id, fuel: Some(9) }
            }
            Some(restart) => Command::Settle {
                id,
                restart,
                payload: "payload".into(),
                secrets: names(&["key"]),
                by_end_user: false,
            },
            None if self.rng.u8(..4) == 0 => Command::Deny { id, reason: None },
            None => Command::Approve { id, always: self.rng.u8(..6) == 0 },
        };
        self.control(session, command);
    }

    /// Word of an attempt may come after it was told to end, and may come twice.
    pub fn end_attempt(&mut self) {
        let Some(at) = self.rng.choice(0..self.attempts.len()) else { return };
        let (mailbox, Dispatch { work, attempt, executor, .. }) = self.attempts[at].clone();
        if !self.whims.calm && self.rng.u8(..4) == 0 {
            return mailbox.post(Mail::Speech { work, attempt, text: "So far. ".into() });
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
        self.note_end(&mailbox.id, work, attempt);
        let mail = Mail::Attempted { work, attempt, result, seen: None };
        if mailbox.is_closed() { self.post(&mailbox.id, mail) } else { mailbox.post(mail) }
    }

    /// Started work gets a while to seal, and then another host takes over.
    pub fn shut_down(&mut self, host: usize) {
        self.tally.count("shutdown");
        let driver = Arc::clone(&self.hosts[host].driver);
        driver.begin_closing(self.rng.bool());
        for _ in 0..self.rng.u8(..6) {
            self.end_attempt();
            self.work(host);
            driver.hand_over();
            self.do_duties(host, 2);
        }
        driver
            .scheduler
            .post_to_all(|| Mail::CutShort(Cause { actor: "signal".into(), reason: "SIGTERM".into() }));
        while self.rng.u8(..8) > 0 && self.work(host) {}
        self.crash(host);
    }

    /// Its process dies, or it is cut off until its lease has run out.
    fn lose_host(&mut self, host: usize) {
        match self.hosts[host].shared.as_ref().filter(|_| self.rng.bool()) {
            Some((_, lease)) => {
                self.tally.count("lapsed lease");
                lease.retire();
            }
            None => {
                self.tally.count("crash between writes");
                self.crash(host);
            }
        }
    }
}
