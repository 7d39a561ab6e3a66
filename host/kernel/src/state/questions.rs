//! Open obligations and approvals.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::condition::{Condition, Restart};
use crate::json::Json;
use crate::record::Holder;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Questions {
    open: BTreeMap<u64, Asked>,
    /// The few questions that can stop the lane. Every step looks at them.
    #[serde(skip)]
    blockers: BTreeSet<u64>,
    /// The questions that a program raised, or caused with a fault.
    #[serde(skip)]
    raised: BTreeSet<u64>,
    /// The questions that the host settles by itself, once a secret or a model is available.
    #[serde(skip)]
    watched: BTreeSet<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Asked {
    /// An approval has none.
    pub condition: Option<Condition>,
    pub meta: Json,
    pub holder: Holder,
    pub at: u64,
}

impl Asked {
    pub fn restarts(&self) -> &'static [Restart] {
        self.condition.map_or(&[], |condition| Self::restarts_of(condition, &self.holder))
    }

    pub fn is_blocker(&self) -> bool {
        matches!(self.holder, Holder::Lane | Holder::Reducer { .. } | Holder::Fault { .. })
            || self.condition == Some(Condition::NeedInterruptSettle)
    }

    /// The question about a new reducer takes only a yes or a no.
    pub fn restarts_of(condition: Condition, holder: &Holder) -> &'static [Restart] {
        match holder {
            Holder::Reducer { .. } => &[Restart::Confirm, Restart::Reject],
            _ => condition.restarts(),
        }
    }
}

impl Questions {
    pub fn reindex(&mut self) {
        for (id, asked) in std::mem::take(&mut self.open) {
            self.insert(id, asked);
        }
    }

    pub fn insert(&mut self, id: u64, asked: Asked) {
        self.blockers.extend(asked.is_blocker().then_some(id));
        self.raised
            .extend(matches!(asked.holder, Holder::Program { .. } | Holder::Fault { .. }).then_some(id));
        let watched = matches!(asked.condition, Some(Condition::NeedCredential | Condition::NeedAttach));
        self.watched.extend(watched.then_some(id));
        self.open.insert(id, asked);
    }

    pub fn remove(&mut self, id: &str) -> Option<Asked> {
        let id = id.parse().ok()?;
        self.blockers.remove(&id);
        self.raised.remove(&id);
        self.watched.remove(&id);
        self.open.remove(&id)
    }

    pub fn get(&self, id: u64) -> Option<&Asked> {
        self.open.get(&id)
    }

    pub fn iter(&self) -> impl Iterator<Item = (u64, &Asked)> {
        self.open.iter().map(|(&id, asked)| (id, asked))
    }

    /// The questions that are not about one piece of work.
    pub fn not_about_work(&self) -> impl Iterator<Item = (u64, &Asked)> {
        self.blockers.union(&self.raised).map(|id| (*id, &self.open[id]))
    }

    pub fn blockers(&self) -> impl Iterator<Item = (u64, &Asked)> {
        self.blockers.iter().map(|id| (*id, &self.open[id]))
    }

    pub fn watched(&self) -> impl Iterator<Item = (u64, &Asked)> {
        self.watched.iter().map(|id| (*id, &self.open[id]))
    }

    pub fn holding(&self, condition: Condition) -> Option<u64> {
        self.blockers().find(|(_, asked)| asked.condition == Some(condition)).map(|(id, _)| id)
    }

    /// Each `need-fix`, with its program.
    pub fn faults(&self) -> impl Iterator<Item = (u64, &String)> {
        self.blockers().filter_map(|(id, asked)| match &asked.holder {
            Holder::Fault { program, .. } => Some((id, program)),
            _ => None,
        })
    }

    /// Whether every event waits for a fix. Work goes on.
    pub fn hold_events(&self) -> bool {
        self.blockers().any(|(_, asked)| matches!(asked.holder, Holder::Fault { stops_lane: true, .. }))
    }

    /// Whether no event may run, and no work may start.
    pub fn hold_lane(&self) -> bool {
        self.blockers().any(|(_, asked)| match asked.holder {
            Holder::Lane | Holder::Reducer { blocks: true, .. } => true,
            _ => asked.condition == Some(Condition::NeedInterruptSettle),
        })
    }

    pub fn hold_lane_for_reducer(&self) -> bool {
        self.blockers().any(|(_, asked)| matches!(asked.holder, Holder::Reducer { blocks: true, .. }))
    }

    /// Whether a program waits for a settlement.
    pub fn hold_turn(&self) -> bool {
        !self.raised.is_empty()
    }
}
