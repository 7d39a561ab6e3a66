//! A session's state, from its checkpoint and the few records after it.

use flatrun_kernel::context::{Cutoff, StoredCell};
use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::line::{self, Line};
use flatrun_kernel::state::{State, Tables};

use super::{Checkpoints, Store};

const PAGE: usize = 1 << 20;

impl dyn Store {
    /// A session that does not exist has a state with no records.
    pub fn load(&self, session: &str) -> Result<(State, Checkpoints)> {
        let checkpoint = self.checkpoint(session)?.unwrap_or_default();
        // A checkpoint is only a cache: where there is none that this version reads, the journal serves.
        let mut state = State::from_checkpoint(&checkpoint).unwrap_or_else(|_| State::new(session));
        let mut checkpoints = Checkpoints { last: checkpoint.len(), tail: 0 };
        let newest = self.head(session)?.map_or(0, |head| head.seq);
        while state.seq() < newest {
            let lines = self.journal(session, state.seq(), PAGE)?;
            if lines.is_empty() {
                return Err(Error::damaged(format_args!("`{session}` lacks record {}", state.seq() + 1)));
            }
            let mut unwanted = Tables::default();
            for text in &lines {
                let damaged =
                    |cause: &dyn std::fmt::Display| Error::damaged(format_args!("in `{session}`, {cause}"));
                let line = line::read(text).map_err(|cause| damaged(&cause))?;
                state.apply(line, &mut unwanted).map_err(|cause| damaged(&cause))?;
                checkpoints.tail += text.len();
            }
        }
        Ok((state, checkpoints))
    }

    /// The text of one record.
    pub fn line(&self, session: &str, seq: u64) -> Result<String> {
        let lines = self.journal(session, seq.saturating_sub(1), 0)?;
        lines.into_iter().next().ok_or_else(|| Error::damaged(format_args!("`{session}` lacks record {seq}")))
    }

    pub fn record(&self, session: &str, seq: u64) -> Result<Line> {
        line::read(&self.line(session, seq)?).map_err(Error::damaged)
    }

    /// The cells that the cutoff has not folded away, up to index `end`.
    pub fn live_cells(&self, session: &str, cutoff: Option<&Cutoff>, end: u64) -> Result<Vec<StoredCell>> {
        let mut cells = Vec::new();
        for &pinned in cutoff.iter().flat_map(|cutoff| &cutoff.pinned) {
            cells.extend(self.cells(session, pinned..pinned + 1)?);
        }
        cells.extend(self.cells(session, cutoff.map_or(0, |cutoff| cutoff.squeeze)..end)?);
        Ok(cells)
    }
}
