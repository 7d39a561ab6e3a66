//! Searches other sessions for recorded seals with which to try an open continuation.

use std::collections::BTreeSet;

use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::line;
use flatrun_kernel::replay::open::{SampleCollector, Samples, WorkKind};

use super::sessions::Sessions;
use crate::history::Task;

/// The search reads only as many sessions as it needs and keeps the samples that it meets, so it reads no
/// journal twice.
pub(super) struct SampleSearch {
    samples: Samples,
    sessions: Sessions,
}

impl SampleSearch {
    pub fn new(sessions: Sessions) -> Self {
        Self { samples: Samples::default(), sessions }
    }

    /// Searches until all of `wanted` is found or no session is left. Returns all samples found so far.
    pub fn find(&mut self, task: &Task, mut wanted: BTreeSet<WorkKind>) -> Result<&Samples> {
        loop {
            wanted.retain(|work_kind| !self.samples.has_best(work_kind));
            if wanted.is_empty() {
                return Ok(&self.samples);
            }
            let Some((session, head)) = self.sessions.next(task)? else { return Ok(&self.samples) };
            let mut collector = SampleCollector::new(&session);
            // Skip unreadable records. The replay of that session reports them.
            let read = task.each_text(&session, head.seq, |text| {
                line::read(text).iter().for_each(|line| collector.read(line));
                Ok(())
            });
            match read {
                Ok(()) => self.samples.absorb(collector.finish(), &wanted),
                Err(Error::UnknownSession(_)) => {}
                Err(error) => return Err(error),
            }
        }
    }
}
