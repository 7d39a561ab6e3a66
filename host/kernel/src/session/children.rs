//! Between sessions: posts, and the tree of children.

use std::sync::Arc;

use super::dispatch::read_input;
use super::{Action, Command, Incoming, Refusal, Request, Session};
use crate::attempt::kind::{INVALID_INPUT, NOT_ALLOWED};
use crate::limits::{CHILD_DEPTH, CHILD_QUESTIONS};
use crate::names::{DEFAULT_TOPIC, child_id, is_identity, opening_id, post_id, root_of};
use crate::program::{Delivery, Failure, Seal};
use crate::record::{Lineage, Origin, Record};
use crate::report::{Answer, AnswerStatus, ChildReport, Question, SessionState};
use crate::setup::executor::SESSION;
use crate::setup::{Program, unconfigured};
use crate::shapes::SessionInput;
use crate::state::{Item, Outgoing, Phase, State};

/// The most posts that are sent to one target before it confirms them.
const POSTS_AT_ONCE: usize = 1000;
/// How much of the questions in a session with foreign code its parent shows at a time.
const FOREIGN_QUESTION_BYTES: usize = 64 * 1024;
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
                Outgoing::Source { source, depth } => self.replace_source(source, depth),
                Outgoing::News { seq, work, news, depth } => {
                    if !self.hear_program(sender, (work, seq), news, depth) {
                        return Ok(taken);
                    }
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
        let SessionInput { body, topic, .. } = read_input(SESSION, &item.minted.input)?;
        let (work, terms) = (item.minted.work, self.state.work.terms_of(item));
        let parent = Some(self.lineage(item)?);
        let origin = Origin { cwd: self.state.origin.cwd.clone(), parent, ..Origin::default() };
        let child = child_id(&self.state.id, work, attempt);
        let is_adopted =
            self.setup.mappers.iter().any(|mapper| mapper.replaceable && mapper.foreign.is_some());
        if is_adopted && item.phase != Phase::Started && root_of(&child) != root_of(&self.state.id) {
            let why = "the session's id is too long for a child's id to show whose adopted code it runs";
            return Err(Failure::new(INVALID_INPUT, why));
        }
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

    /// What holds the child of `item`: all that holds this session and the program that spawned it.
    fn lineage(&self, item: &Item) -> Result<Lineage, Failure> {
        let above = self.state.origin.parent.as_ref();
        let (mut allow, mut posts_to) =
            above.map(|it| (it.allow.clone(), it.posts_to.clone())).unwrap_or_default();
        if allow.len() >= CHILD_DEPTH {
            let why = format!("child sessions are at the limit of {CHILD_DEPTH} deep");
            return Err(Failure::new(NOT_ALLOWED, why));
        }
        let name = &self.state.work.terms_of(item).program;
        let gone = || Arc::new(Program { allow: Vec::new(), ..unconfigured(name) });
        let parent = self.setup.program(name).map_or_else(gone, Arc::clone);
        allow.push(parent.allow.clone());
        let foreign = self.state.work.terms_of(item).foreign.as_deref();
        posts_to.extend(foreign.and_then(|it| it.posts_to.clone()));
        let carried = item.minted.program.as_ref().and_then(|_| item.carried_program());
        let program = match (carried, item.phase) {
            // It was checked as it started, and must be opened again even if the config has changed since.
            (Some(carried), Phase::Started) => Some(self.program_for_child(&parent, carried)),
            (Some(carried), _) => Some(self.checked_program(&parent, carried)?),
            (None, _) => None,
        };
        let sender = self.state.work.sender_of(item);
        // Code that a session writes counts toward the person whom it serves, or else toward that session.
        let author = || match is_identity(sender) {
            true => sender.to_string(),
            false => format!("{SENDER_PREFIX}{}", root_of(&self.state.id)),
        };
        let owner = foreign.and_then(|it| it.owner.clone()).or_else(|| above?.owner.clone());
        Ok(Lineage {
            session: self.state.id.clone(),
            work: item.minted.work,
            allow,
            approved: self.state.approved.iter().cloned().collect(),
            sender: Some(Arc::clone(sender)),
            owner: owner.or_else(|| program.is_some().then(author)),
            posts_to,
            program: program.map(Box::new),
        })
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
        // The parent would not take a program's news after its answer.
        let has_news = self.state.own_program().is_some() && self.state.outbox.contains_key(&parent.session);
        let result = self.state.result.clone().filter(|_| !has_news);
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
        self.hide_program_fault(child, work, &mut report);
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
        // Its parent stores the whole report at each change. The rest are shown as these are answered.
        let mut bytes = 0;
        let has_room = |it: &Question| {
            let had_room = bytes < FOREIGN_QUESTION_BYTES || self.charges.is_empty();
            bytes += it.meta.as_str().len();
            had_room
        };
        let questions =
            self.open_questions().filter(is_answerable).take(CHILD_QUESTIONS).take_while(has_room).collect();
        let (state, by_model) = (self.session_state(), self.by_model.clone());
        ChildReport { state, questions, usage: self.usage, by_model }
    }
}
