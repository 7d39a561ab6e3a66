//! The part of a whole store's export that is of no session. Only a store without sessions takes it.

use flatrun_kernel::line::Line;
use flatrun_kernel::record::Record;

use crate::error::Result;
use crate::history::Task;
use crate::store::HOST;

/// What the exporting host had in its own journal, and the reducer that was confirmed there.
pub(super) struct HostPart {
    pub reducer: Option<String>,
    lines: Vec<Line>,
}

impl HostPart {
    pub fn new(reducer: Option<String>) -> Self {
        Self { reducer, lines: Vec::new() }
    }

    pub fn push(&mut self, line: Line) -> Result<(), String> {
        let is_a_hosts = matches!(
            line.record,
            Record::ProgramAdopted { .. }
                | Record::LoadFailed { .. }
                | Record::ReducerDecided { .. }
                | Record::ProgramsPublished { .. }
                | Record::SessionsImported { .. }
                | Record::SessionsDeleted { .. }
                | Record::ControlOutcome(_)
        );
        if !is_a_hosts || line.seq != self.lines.len() as u64 + 1 {
            return Err(format!("record {} of the host's own journal is out of place", line.seq));
        }
        self.lines.push(line);
        Ok(())
    }

    /// Leaves out those that the store has, as it does when it takes its own export back.
    pub fn into_news(self, task: &Task) -> Result<Vec<Record>> {
        let end = task.store().head(HOST)?.map_or(0, |head| head.seq).min(self.lines.len() as u64);
        let mut shared = 0;
        task.each_line(HOST, end, |_, line| {
            shared += usize::from(self.lines[shared] == line);
            Ok(())
        })?;
        Ok(self.lines.into_iter().skip(shared).map(|line| line.record).collect())
    }
}
