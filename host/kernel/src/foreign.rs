//! Foreign code is a program that the config does not name: a caller has brought it, or a session has written it.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::queues::starting_with;
pub use crate::setup::Foreign;

/// The fault of foreign code that spends its fuel. A pause would hold the session's other programs too.
pub const SPENT_ITS_FUEL: &str = "the program spent its fuel";
/// Starts the key of a [`Charge`]'s row, which is stored among the rows of [`crate::queues`].
pub(crate) const CHARGE_ROW: char = 'o';

/// What the sessions that run an owner's code have stored and keep open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Charge {
    pub bytes: u64,
    /// Unsealed work, and posts that are not yet taken.
    pub open: u64,
}

/// The bounds that an owner has reached, each with its size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reached {
    pub stored_mb: Option<u64>,
    pub open_work: Option<u64>,
}

/// The most that one owner may be charged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OwnerBounds {
    pub stored_mb: u64,
    pub open_work: u64,
}

impl OwnerBounds {
    pub fn reached_by(self, Charge { bytes, open }: Charge) -> Reached {
        Reached {
            stored_mb: (bytes >> 20 >= self.stored_mb).then_some(self.stored_mb),
            open_work: (open >= self.open_work).then_some(self.open_work),
        }
    }
}

impl Reached {
    pub fn why_it_cannot_store(self, owner: &str) -> Option<String> {
        self.stored_mb.map(|mb| format!("`{owner}` has stored its limit of {mb} MiB (`token_stored_mb`)"))
    }

    pub fn why_it_cannot_spawn(self, owner: &str) -> Option<String> {
        self.open_work
            .map(|most| format!("`{owner}` has its limit of {most} pieces of work open (`token_open_work`)"))
    }
}

impl Charge {
    pub(crate) fn row_key(owner: &str) -> String {
        format!("{CHARGE_ROW}{owner}\0")
    }

    pub(crate) fn row_value(self, session: &str) -> String {
        format!("{}\0{}\0{session}", self.bytes, self.open)
    }

    /// The rows of all of the owner's sessions.
    pub fn rows_of(owner: &str) -> Range<Vec<u8>> {
        starting_with(&Self::row_key(owner))
    }

    /// A row's session and its charge.
    pub fn read(row: &[u8]) -> Option<(&str, Self)> {
        let mut parts = str::from_utf8(row).ok()?.splitn(4, '\0').skip(1);
        let charge = Self { bytes: parts.next()?.parse().ok()?, open: parts.next()?.parse().ok()? };
        Some((parts.next()?, charge))
    }
}

impl std::ops::Add for Charge {
    type Output = Self;

    fn add(self, more: Self) -> Self {
        Self { bytes: self.bytes.saturating_add(more.bytes), open: self.open.saturating_add(more.open) }
    }
}
