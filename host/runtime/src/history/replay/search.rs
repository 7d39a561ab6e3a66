//! Looks through the store's sessions for seals to borrow.

use std::collections::{BTreeSet, VecDeque};

use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::line;
use flatrun_kernel::replay::open::{SampleCollector, Samples, WorkKind};
use flatrun_store::{HOST, Head};

use crate::history::Task;
use crate::history::family::PAGE;

/// It reads only as far as it must, and keeps what it passes. So a replay reads no journal for it twice.
pub(super) struct Search {
    samples: Samples,
    page: VecDeque<(String, Head)>,
    /// The id that the next page follows. None after the last.
    after: Option<String>,
}

impl Default for Search {
    fn default() -> Self {
        Self { samples: Samples::default(), page: VecDeque::new(), after: Some(HOST.to_owned()) }
    }
}

impl Search {
    /// What it has once `wanted` is all found, or no session is left.
    pub fn find(&mut self, task: &Task, mut wanted: BTreeSet<WorkKind>) -> Result<&Samples> {
        loop {
            wanted.retain(|work_kind| !self.samples.has_best(work_kind));
            if wanted.is_empty() {
                return Ok(&self.samples);
            }
            let Some((session, head)) = self.next_session(task)? else { return Ok(&self.samples) };
            let mut collector = SampleCollector::new(&session);
            // A record that cannot be read is for that session's own replay to report.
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

    fn next_session(&mut self, task: &Task) -> Result<Option<(String, Head)>> {
        if let Some(after) = self.after.as_ref().filter(|_| self.page.is_empty()) {
            self.page = task.store().heads(after, PAGE)?.into();
            self.after = self.page.back().map(|(last, _)| last.clone());
        }
        Ok(self.page.pop_front())
    }
}
