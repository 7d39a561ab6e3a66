//! Admits messages to the inbox, and takes them out to open a turn, to steer one, or to seal `inbox` work.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Session;
use super::children::SENDER_PREFIX;
use crate::cell::Attachment;
use crate::json::{self, Json};
use crate::limits::{ATTACHMENTS, JSON_DEPTH, PENDING_MESSAGES, VALUE};
use crate::names::{CHILD_MARK, check_name, check_session, is_identity};
use crate::program::{Delivery, Seal};
use crate::record::{Admitted, Origin, Record};
use crate::shapes::InboxSeal;
use crate::state::{Id, NO_MAPPER, Pending, Queued};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Incoming {
    pub id: String,
    pub sender: String,
    pub topic: String,
    pub body: Json,
    /// Each a media type and its bytes.
    pub attachments: Vec<(String, Vec<u8>)>,
    /// As its sender spelled it. Without one, the config's holds.
    pub delivery: Option<String>,
    pub depth: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admission {
    New,
    /// A message with this id has yet to be answered.
    Open,
    /// The record with this number ended a message with this id.
    Ended(u64),
}

/// Why a message was not taken. Nothing of it is stored.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    TooLarge(String),
    #[error(
        "`{given}` is not a delivery; use `queue`, `steer` or `interrupt_immediate`. The mode in force is `{in_force}`"
    )]
    UnknownDelivery { given: String, in_force: &'static str },
    #[error("the session already has the limit of {PENDING_MESSAGES} pending messages")]
    InboxFull,
    #[error("the message id `{0}` was taken with another topic, body or attachments; use a new id")]
    Conflict(String),
}

impl Incoming {
    /// The checks that need no state of the session.
    pub fn check(&self, session: &str) -> Result<(), Refusal> {
        let media_types = self.attachments.iter().map(|(media_type, _)| ("a media type", media_type));
        let names = [("a message id", &self.id), ("a topic", &self.topic)].into_iter().chain(media_types);
        let named = names.map(|(what, name)| check_name(what, name));
        named.chain([check_session(session)]).collect::<Result<(), _>>().map_err(Refusal::Invalid)?;
        let size = self.body.as_str().len();
        let attached: usize = self.attachments.iter().map(|(_, bytes)| bytes.len()).sum();
        let too_large = |what: String| Err(Refusal::TooLarge(what));
        if size > VALUE {
            too_large(format!("a message of {size} bytes is over the limit of {VALUE}"))
        } else if attached > VALUE {
            too_large(format!("attachments of {attached} bytes are over the limit of {VALUE}"))
        } else if self.attachments.len() > ATTACHMENTS {
            too_large(format!("a message has more than the limit of {ATTACHMENTS} attachments"))
        } else if json::too_deep(&self.body) {
            too_large(format!("the message is nested deeper than the limit of {JSON_DEPTH}"))
        } else {
            Ok(())
        }
    }

    /// The order of an object's keys does not count, since a sender that tries again may write it anew.
    fn fingerprint(&self) -> u64 {
        let sorted = self.body.read::<serde_json::Value>().map(|mut body| {
            body.sort_all_objects();
            Json::from(body)
        });
        let attachments =
            self.attachments.iter().map(|(media_type, bytes)| (media_type, crate::digest(bytes)));
        let content =
            Json::of(&(&self.topic, sorted.as_ref().unwrap_or(&self.body), Vec::from_iter(attachments)));
        // Few enough digits that any JSON reader keeps them.
        u64::from_str_radix(&crate::digest(content.as_str().as_bytes())[..13], 16).unwrap_or_default()
    }
}

impl Session {
    /// `origin` opens the session if it is new. `stored` is what the store's table of ended ids
    /// holds for this message.
    pub fn handle_message(
        &mut self,
        message: Incoming,
        origin: impl FnOnce() -> Origin,
        stored: Option<u64>,
    ) -> Result<Admission, Refusal> {
        let is_from_session = self.state.id.contains(CHILD_MARK) && message.sender.starts_with(SENDER_PREFIX);
        let admission = self.take_message(message, origin, stored, !is_from_session)?;
        if self.volatile.holds_messages && !matches!(admission, Admission::Ended(_)) {
            (self.volatile.holds_messages, self.volatile.rested) = (false, false);
        }
        Ok(admission)
    }

    /// Refuses a message whose id was taken with other content. `stored` is what the table of ended ids holds
    /// for its [`Id::Content`].
    pub fn check_repeat(&self, message: &Incoming, stored: Option<u64>) -> Result<(), Refusal> {
        match self.ended(&Id::Content(message.id.clone()), stored) {
            Some(first) if first != message.fingerprint() => Err(Refusal::Conflict(message.id.clone())),
            _ => Ok(()),
        }
    }

    /// As `handle_message`, but it does not lift the hold after a signal, since a post is not from a person.
    pub(super) fn take_message(
        &mut self,
        message: Incoming,
        origin: impl FnOnce() -> Origin,
        stored: Option<u64>,
        has_given_id: bool,
    ) -> Result<Admission, Refusal> {
        message.check(&self.state.id)?;
        let delivery = match &message.delivery {
            None => self.setup.delivery,
            Some(given) => Delivery::named(given).ok_or_else(|| Refusal::UnknownDelivery {
                given: given.clone(),
                in_force: self.setup.delivery.name(),
            })?,
        };
        // A child's parent repeats its message when it has lost track, so it gets a fresh report.
        self.volatile.reported = None;
        // This is checked before the ended ids, since a retried message has ended once and is open again.
        if self.state.inbox.holds(&message.id) {
            return Ok(Admission::Open);
        }
        if let Some(seq) = self.ended(&Id::Message(message.id.clone()), stored) {
            return Ok(Admission::Ended(seq));
        }
        if self.state.inbox.len() >= PENDING_MESSAGES {
            return Err(Refusal::InboxFull);
        }
        let full = self
            .setup
            .mappers
            .iter()
            .filter(|it| it.takes(&message.topic))
            .find_map(|it| self.why_it_cannot_store(it));
        if let Some(why) = full.filter(|_| is_identity(&message.sender)) {
            return Err(Refusal::TooLarge(why));
        }
        if self.state.seq == 0 {
            let origin = origin();
            if origin.parent.is_none() && self.state.id.contains(CHILD_MARK) {
                return Err(Refusal::Invalid(format!(
                    "`{CHILD_MARK}` in a session id is kept for child sessions"
                )));
            }
            self.open(origin);
        }
        let fingerprint = has_given_id.then(|| message.fingerprint());
        self.admit(message, delivery, fingerprint);
        Ok(Admission::New)
    }

    pub(super) fn ended(&self, id: &Id, stored: Option<u64>) -> Option<u64> {
        self.tables.ended.get(id).copied().or(stored)
    }

    fn admit(&mut self, message: Incoming, delivery: Delivery, fingerprint: Option<u64>) {
        let Incoming { id, sender, topic, body, attachments, depth, .. } = message;
        let blobs = &mut Arc::make_mut(&mut self.tables).blobs;
        let attachments = attachments.into_iter().map(|(media_type, bytes)| {
            let digest = crate::digest(&bytes);
            blobs.insert(digest.clone(), bytes);
            Attachment::new(media_type, digest)
        });
        let attachments = attachments.collect();
        // A message that only `inbox` work will take cannot steer or interrupt a turn.
        let for_work =
            self.setup.lead_for(&topic).is_none() || self.state.work.oldest_listener(&topic).is_some();
        let delivery = if for_work || !self.may_join_turn(&sender) { Delivery::Queue } else { delivery };
        self.volatile.topics.insert(topic.clone());
        let admitted = Admitted { id, sender, topic, body, attachments, delivery, depth, fingerprint };
        self.record(Record::MessageAdmitted(admitted));
        if delivery == Delivery::InterruptImmediate {
            self.interrupt();
        }
    }

    /// A turn's work is done in the name of whoever began it, so an end user can steer only their own. A pending
    /// steer may open the next turn.
    fn may_join_turn(&self, sender: &str) -> bool {
        !is_identity(sender)
            || (self.state.turn.as_ref().is_none_or(|turn| *turn.sender == *sender)
                && self.state.inbox.oldest_steer().is_none_or(|steer| steer.sender == sender))
    }

    /// Opens a turn on a pending steer, else on whichever message or background join is oldest.
    pub(super) fn open_turn(&mut self) {
        let turn = self.state.turns + 1;
        let (steer, oldest) = (self.state.inbox.oldest_steer(), self.state.inbox.iter().next());
        let is_first = |join: &&Queued| steer.is_none() && oldest.is_none_or(|(seq, _)| join.id < seq);
        if let Some(join) = self.state.later.front().filter(is_first) {
            let (lead, event) = (join.program.clone().unwrap_or_default(), Some(join.id));
            self.record(Record::TurnStarted { turn, lead, event });
        } else if let Some(message) = steer.or(oldest.map(|(_, message)| message)) {
            let (id, topic) = (message.id.clone(), message.topic.clone());
            // A parent's stop cannot reach a child that has answered, so only a person may start another turn
            // in it.
            if self.state.result.is_some() && message.sender.starts_with(SENDER_PREFIX) {
                let reason = "the child session has answered its parent".to_owned();
                self.record(Record::MessageRejected { sender: self.sender_of_pending(&id), id, reason });
            } else if let Some(lead) = self.lead_or_reject(&id, &topic) {
                self.record(Record::TurnStarted { turn, lead, event: None });
                self.record(Record::MessageDelivered { id, opens_turn: true, work: None });
                self.volatile.may_steer = true;
            }
        }
    }

    /// Whether a turn is open and not bound to abort, and the program that would answer the next steer is not held.
    pub(super) fn takes_steers(&self) -> bool {
        let is_held = |steer: &Admitted| {
            self.setup.reducer.is_some()
                || self.setup.lead_for(&steer.topic).is_some_and(|lead| self.state.held.has(&lead.name))
        };
        self.state.turn.as_ref().is_some_and(|turn| turn.aborted.is_none())
            && !(self.state.needs_fix() && self.state.inbox.oldest_steer().is_some_and(is_held))
    }

    /// One at a time, so that a stop leaves those that have not run in the inbox.
    pub(super) fn deliver_steer(&mut self) -> bool {
        let Some(message) = self.state.inbox.oldest_steer().filter(|_| self.takes_steers()) else {
            return false;
        };
        let (id, topic) = (message.id.clone(), message.topic.clone());
        if self.lead_or_reject(&id, &topic).is_some() {
            self.record(Record::MessageDelivered { id, opens_turn: false, work: None });
        }
        true
    }

    fn lead_or_reject(&mut self, id: &str, topic: &str) -> Option<String> {
        let lead = self.setup.lead_for(topic).map(|lead| lead.name.clone());
        if lead.is_none() {
            let reason = format!("{NO_MAPPER} `{topic}`, and no work waits on it");
            self.record(Record::MessageRejected {
                id: id.to_owned(),
                sender: self.sender_of_pending(id),
                reason,
            });
        }
        lead
    }

    pub(super) fn sender_of_pending(&self, id: &str) -> String {
        self.state.inbox.pending(id).map(|pending| pending.message.sender.clone()).unwrap_or_default()
    }

    pub(super) fn match_inbox(&mut self) {
        if !self.is_folding() {
            for topic in std::mem::take(&mut self.volatile.topics) {
                while self.hand_to_listener(&topic) {}
            }
        }
    }

    pub(super) fn hand_to_listener(&mut self, topic: &str) -> bool {
        let (Some(work), Some(pending)) =
            (self.state.work.oldest_listener(topic), self.state.inbox.oldest_on(topic))
        else {
            return false;
        };
        let Pending { message, stored, .. } = pending.clone();
        if !self.load(stored.as_slice()) {
            self.volatile.topics.insert(message.topic);
            self.volatile.awaits_body = true;
            return false;
        }
        let loaded = stored.and_then(|stored| self.volatile.loaded.remove(&stored.record));
        let Admitted { id, sender, topic, body, attachments, depth, .. } = &message;
        let body = loaded.as_ref().unwrap_or(body);
        let seal = Seal::Ok(Json::of(&InboxSeal { id, sender, topic, body, attachments }));
        let depth = *depth;
        self.record(Record::MessageDelivered { id: id.clone(), opens_turn: false, work: Some(work) });
        self.seal(work, seal, Some(depth));
        true
    }
}
