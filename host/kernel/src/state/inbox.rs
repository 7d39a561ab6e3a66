//! Messages from their admission to their answer.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use crate::program::Delivery;
use crate::record::{Admitted, StoredValue};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Inbox {
    /// By the `seq` of admission.
    pending: BTreeMap<u64, Pending>,
    /// Delivered, and not yet answered.
    delivered: BTreeSet<String>,
    /// The delivered messages that the next terminal answers.
    pub answering: Vec<String>,
    #[serde(skip)]
    index: Index,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Pending {
    pub at: u64,
    pub message: Admitted,
    /// Its body, if that is large.
    pub stored: Option<StoredValue>,
}

#[derive(Clone, Debug, Default)]
struct Index {
    by_id: HashMap<String, u64>,
    by_topic: BTreeSet<(String, u64)>,
    steers: BTreeSet<u64>,
    interrupts: usize,
}

impl Index {
    fn enter(&mut self, seq: u64, message: &Admitted) {
        self.by_id.insert(message.id.clone(), seq);
        self.by_topic.insert((message.topic.clone(), seq));
        self.steers.extend((message.delivery != Delivery::Queue).then_some(seq));
        self.interrupts += usize::from(message.delivery == Delivery::InterruptImmediate);
    }
}

impl Inbox {
    pub fn reindex(&mut self) {
        for (&seq, Pending { message, .. }) in &self.pending {
            self.index.enter(seq, message);
        }
    }

    pub fn admit(&mut self, seq: u64, pending: Pending) {
        self.index.enter(seq, &pending.message);
        self.pending.insert(seq, pending);
    }

    /// Takes a pending message out, with the `seq` of its admission.
    pub fn remove(&mut self, id: &str) -> Option<(u64, Pending)> {
        let seq = self.index.by_id.remove(id)?;
        let pending = self.pending.remove(&seq)?;
        let message = &pending.message;
        self.index.by_topic.remove(&(message.topic.clone(), seq));
        self.index.steers.remove(&seq);
        self.index.interrupts -= usize::from(message.delivery == Delivery::InterruptImmediate);
        Some((seq, pending))
    }

    pub fn deliver(&mut self, id: &str) -> Option<(u64, Pending)> {
        self.delivered.insert(id.to_owned());
        self.remove(id)
    }

    /// The messages that a terminal answers.
    pub fn answer(&mut self) -> Vec<String> {
        let answered = std::mem::take(&mut self.answering);
        for id in &answered {
            self.delivered.remove(id);
        }
        answered
    }

    /// Makes the next terminal answer a message that has been answered before.
    pub fn reopen(&mut self, id: String) {
        if !self.is_pending(&id) && self.delivered.insert(id.clone()) {
            self.answering.push(id);
        }
    }

    /// Ends one delivered message before the turn's terminal.
    pub fn answer_one(&mut self, id: &str) -> Option<()> {
        self.answering.remove(self.answering.iter().rposition(|each| each == id)?);
        self.delivered.remove(id).then_some(())
    }

    pub fn pending(&self, id: &str) -> Option<&Pending> {
        self.pending.get(self.index.by_id.get(id)?)
    }

    pub fn len(&self) -> usize {
        self.pending.len()
    }

    pub fn is_pending(&self, id: &str) -> bool {
        self.index.by_id.contains_key(id)
    }

    pub fn holds(&self, id: &str) -> bool {
        self.is_pending(id) || self.delivered.contains(id)
    }

    pub fn has_interrupt(&self) -> bool {
        self.index.interrupts > 0
    }

    pub fn iter(&self) -> impl Iterator<Item = (u64, &Admitted)> {
        self.pending.iter().map(|(&seq, pending)| (seq, &pending.message))
    }

    pub fn oldest_steer(&self) -> Option<&Admitted> {
        Some(&self.pending.get(self.index.steers.first()?)?.message)
    }

    pub fn oldest_on(&self, topic: &str) -> Option<&Pending> {
        let (found, seq) = self.index.by_topic.range((topic.to_owned(), 0)..).next()?;
        self.pending.get(seq).filter(|_| found == topic)
    }
}
