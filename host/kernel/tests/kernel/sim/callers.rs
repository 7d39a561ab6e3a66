//! People who send messages and controls, and what they may be told.

use flatrun_kernel::error::{Error, Result};
use parking_lot::Mutex;

use super::disk::FAULT;
use super::world::Member;
use crate::driver::*;

/// A check of one reply against the session as it is stored.
type Check = Box<dyn FnOnce(Option<&Member>) + Send>;

#[derive(Default)]
pub struct Callers {
    /// Each with its session.
    replies: Arc<Mutex<Vec<(String, Check)>>>,
    pub waiting: usize,
    controls: usize,
    /// Once it is set, no request that is sent may fail.
    pub is_calm: bool,
}

impl Callers {
    fn reply<T: Send + 'static>(
        &mut self,
        session: &str,
        check: impl FnOnce(T, &Member) + Send + 'static,
    ) -> Reply<T> {
        self.waiting += 1;
        let (replies, session, is_calm) = (Arc::clone(&self.replies), session.to_owned(), self.is_calm);
        Reply::new(move |result: Option<Result<T>>| {
            let check = move |member: Option<&Member>| match result {
                Some(Ok(value)) => check(value, member.unwrap()),
                Some(Err(error)) => {
                    let is_expected =
                        matches!(error, Error::Closing | Error::Unavailable(_) | Error::Conflict(_))
                            || error.to_string().contains("token_stored_mb");
                    assert!(
                        !is_calm && (is_expected || error.to_string() == FAULT),
                        "a sound request is taken: {error}"
                    );
                }
                None => assert!(!is_calm, "every caller gets a reply"),
            };
            replies.lock().push((session, Box::new(check)));
        })
    }

    pub fn message(&mut self, session: &str, message: Incoming, awaits_answer: bool) -> Mail {
        let (id, same_id) = (message.id.clone(), message.id.clone());
        let admitted = self.reply(session, move |_, member| {
            assert!(member.audit.has_admitted(&id), "what is acknowledged is written");
        });
        let check_answer = |answer: Answer, member: &Member| {
            use AnswerStatus::*;
            let stands_still = matches!(answer.status, Waiting | Blocked | Paused);
            assert!(
                stands_still || member.store.ended(Id::Message(same_id)).is_some(),
                "an answer follows its record"
            );
        };
        Mail::Message {
            message,
            cwd: None,
            admitted,
            answer: awaits_answer.then(|| self.reply(session, check_answer)),
        }
    }

    /// Each control has an actor of its own, by which its record is found.
    pub fn control(&mut self, session: &str, command: Command) -> Mail {
        self.controls += 1;
        let request = Request { actor: format!("person{}", self.controls), command };
        let reply = self.reply(session, |told: ControlOutcome, member| {
            let written = member.store.lines.iter().rev().any(|line| match &line.record {
                Record::ControlOutcome(it) => {
                    *it == told || (it.actor == told.actor && it.outcome == FORWARDED)
                }
                _ => false,
            });
            assert!(written, "what is acknowledged is written: {told:?}");
        });
        Mail::Control { request, reply }
    }

    /// Called before each commit too, so that a reply which did not wait for its commit is caught.
    pub fn check_replies(&mut self, members: &BTreeMap<String, Member>) {
        for (session, check) in std::mem::take(&mut *self.replies.lock()) {
            self.waiting -= 1;
            check(members.get(&session));
        }
    }
}
