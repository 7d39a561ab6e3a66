//! What a session counts toward the bounds of those whose code it runs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{State, Tables};
use crate::foreign::Charge;

/// What each record counts for. A commit that is much larger than that says so in a record.
pub(crate) const RECORD_BYTES: u64 = 160;
/// A session's bytes are rounded up to a multiple of this, so that its row seldom changes.
const STEP: u64 = 16 * 1024;
/// In place of a program's name, for the owner that a child has from its parent.
pub(super) const INHERITED: &str = "";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Charges {
    /// By program.
    owners: BTreeMap<String, String>,
    /// By owner. One whose code is gone keeps the bytes that it had.
    totals: BTreeMap<String, Charge>,
}

fn rounded(charge: Charge) -> Charge {
    Charge { bytes: charge.bytes.div_ceil(STEP).saturating_mul(STEP), ..charge }
}

impl Charges {
    pub fn is_empty(&self) -> bool {
        self.totals.is_empty()
    }

    pub fn owner_of(&self, program: &str) -> Option<&str> {
        self.owners.get(program).map(String::as_str)
    }

    /// Those whom the session's records count against now.
    pub fn owners(&self) -> impl Iterator<Item = &str> {
        self.owners.values().map(String::as_str)
    }

    pub(super) fn set_owner(&mut self, program: String, owner: Option<String>) {
        match owner {
            Some(owner) => {
                self.totals.entry(owner.clone()).or_default();
                self.owners.insert(program, owner)
            }
            None => self.owners.remove(&program),
        };
    }
}

impl State {
    /// By owner, as its rows have them.
    pub fn charges(&self) -> impl Iterator<Item = (&str, Charge)> {
        self.charges.totals.iter().map(|(owner, charge)| (owner.as_str(), rounded(*charge)))
    }

    pub(super) fn charge(&mut self, bytes: u64, tables: &mut Tables) {
        let (Charges { owners, totals }, open) =
            (&mut self.charges, (self.work.len() + self.outgoing) as u64);
        for (owner, total) in totals {
            let before = rounded(*total);
            *total = match owners.values().any(|it| it == owner) {
                true => Charge { bytes: total.bytes.saturating_add(bytes), open },
                false => Charge { open: 0, ..*total },
            };
            if rounded(*total) != before {
                tables.queued.insert(Charge::row_key(owner), Some(rounded(*total).row_value(&self.id)));
            }
        }
    }
}
