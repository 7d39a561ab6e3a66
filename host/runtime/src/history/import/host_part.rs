//! The part of a whole-store export that belongs to no session. It is imported only into a store that has no
//! sessions.

use std::collections::{BTreeMap, HashMap};

use flatrun_kernel::error::Result;
use flatrun_kernel::json::Json;
use flatrun_kernel::line::Line;
use flatrun_kernel::record::Record;
use flatrun_kernel::schedule::Progress;
use flatrun_store::HOST;

use crate::history::Task;

/// What the exporting host had in its own journal, the reducer that was confirmed there, and how far its schedules had come.
pub(super) struct HostPart {
    pub reducer: Option<String>,
    pub schedules: BTreeMap<String, Progress>,
    pub lines: Vec<Line>,
}

impl HostPart {
    pub fn push(&mut self, line: Line) -> Result<(), String> {
        let is_host_record = matches!(
            line.record,
            Record::ProgramAdopted { .. }
                | Record::LoadFailed { .. }
                | Record::ReducerDecided { .. }
                | Record::ProgramsPublished { .. }
                | Record::CodeAdopted { .. }
                | Record::TokenRevoked { .. }
                | Record::WorkerDeclared { .. }
                | Record::SessionsImported { .. }
                | Record::SessionsDeleted { .. }
                | Record::ControlOutcome(_)
        );
        if !is_host_record || line.seq != self.lines.len() as u64 + 1 {
            return Err(format!("record {} of the host's own journal is out of place", line.seq));
        }
        self.lines.push(line);
        Ok(())
    }

    /// Returns the lines that this store lacks. The store has some already if the deployment has been here
    /// before. An import changes only a line's `seq`, so lines are matched by time and record.
    pub fn into_new_lines(mut self, task: &Task) -> Result<Vec<Line>> {
        let identity = |line: &Line| (line.at, Json::of(&line.record).as_str().to_owned());
        let mut stored = HashMap::<_, usize>::new();
        task.each_line(HOST, task.store().head(HOST)?.map_or(0, |head| head.seq), |_, line| {
            *stored.entry(identity(&line)).or_default() += 1;
            Ok(())
        })?;
        self.lines.retain(|line| {
            stored.get_mut(&identity(line)).filter(|count| **count > 0).map(|count| *count -= 1).is_none()
        });
        Ok(self.lines)
    }
}
