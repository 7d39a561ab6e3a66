//! Between sessions: posts, and the tree of children.

use super::dispatch::read_input;
use super::{Action, Command, Incoming, Refusal, Request, Session};
use crate::attempt::kind::{INVALID_INPUT, NOT_ALLOWED};
use crate::limits::{CHILD_DEPTH, CHILD_QUESTIONS};
use crate::names::{DEFAULT_TOPIC, child_id, opening_id, post_id};
use crate::program::{Delivery, Failure, Seal};
use crate::record::{Lineage, Origin, Record};
use crate::report::{Answer, AnswerStatus, ChildReport, Question, SessionState};
use crate::setup::executor::SESSION;
use crate::shapes::SessionInput;
use crate::state::{Item, Outgoing, State};

/// The most posts that are sent to one target before it confirms them.
const POSTS_AT_ONCE: usize = 1000;
/// Comes before a session's id, where it is a sender or an actor.
pub(super) const SENDER_PREFIX: &str = "session:";

impl Session {
    pub(super) fn send_outbox(&mut self) {
        for target in std::mem::take(&mut self.volatile.unsent) {
            if let Some(waiting) = self.state.outbox.get(&target)
                && self.volatile.sending.insert(target.clone())
            {
                let items = waiting.iter().take(POSTS_AT_ONCE).cloned().collect();
                self.actions.push(Action::Send { target, items });
            }
        }
    }

    /// Takes another session's posts and stops in order, up to one that the inbox has no room for,
    /// and says how many. `stored` looks a message up in the store's table of ended ids.
    pub fn handle_posts<E>(
        &mut self,
        sender: &str,
        items: Vec<Outgoing>,
        origin: impl Fn() -> Origin,
        stored: impl Fn(&str) -> Result<Option<u64>, E>,
    ) -> Result<usize, E> {
        let (sent, actor) = (items.len(), format!("{SENDER_PREFIX}{sender}"));
        for (taken, item) in items.into_iter().enumerate() {
            match item {
                Outgoing::Post { seq, mark, topic, body, depth } => {
                    let (id, sender) = (post_id(sender, seq, mark), actor.clone());
                    let stored = stored(&id)?;
                    // Posts are always queued, since a steer could overtake the posts before it.
                    let delivery = Some(Delivery::Queue.name().to_owned());
                    let message =
                        Incoming { id, sender, topic, body, attachments: Vec::new(), delivery, depth };
                    if self.take_message(message, &origin, stored, false) == Err(Refusal::InboxFull) {
                        return Ok(taken);
                    }
                }
                Outgoing::Stop { reason } => {
                    // If the parent's message is still pending, withdraw it, since a stop leaves pending
                    // messages alone.
                    let command = match self.state.parents_message() {
                        None => continue,
                        Some(id) if self.state.inbox.is_pending(&id) => Command::Withdraw { id },
                        Some(_) => Command::Stop { turn: None, reason: Some(reason), hold: false },
                    };
                    self.handle_control(&Request { actor: actor.clone(), command });
                }
            }
        }
        Ok(sent)
    }

    /// `target` has durably taken the first `count` of what was sent to it.
    pub fn handle_taken(&mut self, target: &str, count: usize) {
        self.volatile.unsent.insert(target.to_owned());
        if self.volatile.sending.remove(target) && count > 0 {
            self.record(Record::PostsTaken { target: target.to_owned(), count });
        }
    }

    pub(super) fn child_opening(&self, item: &Item, attempt: u32) -> Result<Action, Failure> {
        let SessionInput { body, topic } = read_input(SESSION, &item.minted.input)?;
        let (work, terms) = (item.minted.work, self.state.work.terms_of(item));
        let mut allow =
            self.state.origin.parent.as_ref().map(|parent| parent.allow.clone()).unwrap_or_default();
        if allow.len() >= CHILD_DEPTH {
            let why = format!("child sessions are at the limit of {CHILD_DEPTH} deep");
            return Err(Failure::new(NOT_ALLOWED, why));
        }
        let program = self.setup.program(&terms.program);
        allow.push(program.map(|program| program.allow.clone()).unwrap_or_default());
        let approved = self.state.approved.iter().cloned().collect();
        let sender = Some(self.state.work.sender_of(item).clone());
        let parent = Some(Lineage { session: self.state.id.clone(), work, allow, approved, sender });
        let origin = Origin { cwd: self.state.origin.cwd.clone(), parent, ..Origin::default() };
        let child = child_id(&self.state.id, work, attempt);
        let message = Incoming {
            id: opening_id(&self.state.id, work),
            sender: format!("{SENDER_PREFIX}{}", self.state.id),
            topic: topic.unwrap_or_else(|| DEFAULT_TOPIC.to_owned()),
            body,
            attachments: Vec::new(),
            delivery: Some(Delivery::Queue.name().to_owned()),
            depth: terms.depth,
        };
        message.check(&child).map_err(|why| Failure::new(INVALID_INPUT, why.to_string()))?;
        Ok(Action::OpenChild { child, origin, message })
    }

    pub fn has_children(&self) -> bool {
        self.state.work.children().next().is_some()
    }

    /// Sends every child its opening again, which loads it. A child takes the message only once, and reports
    /// again.
    pub fn reopen_children(&mut self) {
        self.volatile.unreported = self.state.work.children().map(|item| item.minted.work).collect();
        self.reopen_unheard_children();
    }

    /// As `reopen_children`, for one child.
    pub fn reopen_child(&mut self, child: &str, work: u64) {
        let Some(item) = self.state.work.item(work).filter(|_| self.is_live_child(child, work)) else {
            return;
        };
        self.actions.extend(self.child_opening(item, item.attempts).ok());
        self.volatile.unreported.insert(work);
    }

    /// Sends the openings again after they may have been lost, but only to children that have not reported
    /// since.
    pub fn reopen_unheard_children(&mut self) {
        let children = self.volatile.unreported.iter().filter_map(|work| self.state.work.item(*work));
        let openings = children.filter_map(|item| self.child_opening(item, item.attempts).ok());
        self.actions.extend(openings.collect::<Vec<_>>());
    }

    pub(super) fn report_to_parent(&mut self) {
        let Some(parent) = &self.state.origin.parent else { return };
        let result = self.state.result.clone();
        if result.is_some() && self.volatile.reported.as_ref().is_some_and(|(_, answered)| *answered) {
            return;
        }
        let mut report = self.state.child_report();
        if self.turn_awaits_unheard_workers() {
            report.state = SessionState::Waiting;
        }
        let news = Some((report.clone(), result.is_some()));
        if self.volatile.reported != news {
            // Two reports in flight may arrive out of order. That does no harm if the later one has the final
            // answer.
            self.volatile.reports_overlap = self.volatile.reports_in_flight > 0 && result.is_none();
            (self.volatile.reported, self.volatile.reports_in_flight) =
                (news, self.volatile.reports_in_flight + 1);
            let (parent, work) = (parent.session.clone(), parent.work);
            self.actions.push(Action::Report { parent, work, report, result });
        }
    }

    /// The reply to [`Action::Report`]. The child stays due until the parent has stored its report, so the
    /// parent can sleep meanwhile.
    pub fn handle_reported(&mut self, is_stored: bool) {
        self.volatile.reports_in_flight = self.volatile.reports_in_flight.saturating_sub(1);
        if !is_stored || (self.volatile.reports_in_flight == 0 && self.volatile.reports_overlap) {
            self.volatile.reported = None;
        }
    }

    pub(super) fn is_live_child(&self, child: &str, work: u64) -> bool {
        self.state.work.item(work).is_some_and(|item| {
            self.attempt_is_live(work, item.attempts)
                && child == child_id(&self.state.id, work, item.attempts)
        })
    }

    pub fn handle_report(&mut self, child: &str, work: u64, mut report: ChildReport, result: Option<Answer>) {
        let Some(item) = self.state.work.item(work).filter(|_| self.is_live_child(child, work)) else {
            return;
        };
        self.volatile.unreported.remove(&work);
        let running = ChildReport { state: SessionState::Running, ..ChildReport::default() };
        let known = item.child.clone().unwrap_or(running);
        // Reports may arrive out of order. Never lower the totals, or the next report would count some usage
        // twice.
        report.usage.add(known.usage.since(report.usage));
        report.by_model.raise_to(&known.by_model);
        if known.usage != report.usage
            || known.by_model != report.by_model
            || (result.is_none() && known != report)
        {
            self.record(Record::ChildReported { work, report });
        }
        let Some(Answer { status, reply, reason, .. }) = result else { return };
        let kind = match status {
            AnswerStatus::Done => return self.seal(work, Seal::Ok(reply.unwrap_or_default()), None),
            AnswerStatus::Stopped => "stopped",
            AnswerStatus::Rejected => "rejected",
            _ => "aborted",
        };
        let failure = Failure::new(kind, reason.unwrap_or_default());
        // Only an abort is retried. Retrying a stopped child would undo a person's stop.
        if status == AnswerStatus::Aborted {
            self.fail(work, failure, 0, None)
        } else {
            self.seal(work, Seal::Failed(failure), None)
        }
    }
}

impl Outgoing {
    pub(crate) fn is_stop(&self) -> bool {
        matches!(self, Self::Stop { .. })
    }
}

impl State {
    /// Whether the child has yet to confirm a stop that was sent to it.
    pub(crate) fn is_stopping_child(&self, child: &str) -> bool {
        self.outbox.get(child).is_some_and(|waiting| waiting.iter().any(Outgoing::is_stop))
    }

    pub(crate) fn stopping_children(&self) -> Vec<String> {
        self.outbox.keys().filter(|target| self.is_stopping_child(target)).cloned().collect()
    }

    pub(super) fn child_report(&self) -> ChildReport {
        let is_answerable = |it: &Question| it.condition.is_none() || !it.restarts.is_empty();
        let questions = self.open_questions().filter(is_answerable).take(CHILD_QUESTIONS).collect();
        let (state, by_model) = (self.session_state(), self.by_model.clone());
        ChildReport { state, questions, usage: self.usage, by_model }
    }
}
