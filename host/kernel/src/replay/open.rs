//! The events that a session's open continuations may yet be run on.

use super::Rewind;
use crate::state::State;

impl Rewind {
    /// As the records so far have made it.
    pub fn state(&self) -> &State {
        &self.state
    }
}
