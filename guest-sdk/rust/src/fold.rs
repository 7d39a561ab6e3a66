//! What a compact strategy is asked to do.

use serde::de::DeserializeOwned;

use crate::{Cell, Continuation, Joined, Result};

/// A request for a card to stand in for older cells. `K` is the strategy's enum of continuations.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Fold<K = Continuation> {
    /// Why the host folds.
    pub reason: CompactReason,
    /// The cells that the card replaces.
    pub cells: Vec<Cell>,
    /// The whole context, as the model sees it now.
    pub full: Vec<Cell>,
    /// What whoever asked for the fold wants kept.
    pub focus: Option<String>,
    /// The size of `cells` by [`Cell::tokens`]. The card must be smaller.
    pub tokens: u64,
    /// The size that the card should stay under, to leave the model room.
    pub target_tokens: u64,
    /// Set when the strategy runs again with the results of work that it spawned.
    pub joined: Option<Joined<K>>,
}

/// Why the host folds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CompactReason {
    /// The context is near or past the model's window.
    Overflow,
    /// A program asked.
    Need,
    /// A person asked.
    User,
}

impl Fold {
    /// An overflow of `cells`, with a target of half their size, for a test to
    /// [`fold`](crate::testing::Session::fold).
    pub fn new(cells: impl IntoIterator<Item = Cell>) -> Self {
        let cells: Vec<Cell> = cells.into_iter().collect();
        let tokens = cells.iter().map(Cell::tokens).sum();
        let reason = CompactReason::Overflow;
        Self {
            reason,
            full: cells.clone(),
            cells,
            focus: None,
            tokens,
            target_tokens: tokens / 2,
            joined: None,
        }
    }

    pub(crate) fn parse<K: DeserializeOwned>(self) -> Result<Fold<K>> {
        let Self { reason, cells, full, focus, tokens, target_tokens, joined } = self;
        let joined = joined.map(Joined::parse).transpose()?;
        Ok(Fold { reason, cells, full, focus, tokens, target_tokens, joined })
    }
}
