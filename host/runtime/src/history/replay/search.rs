//! Searches other sessions for recorded seals with which to try an open continuation.

use std::collections::{BTreeSet, VecDeque};

use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::line;
use flatrun_kernel::replay::open::{SampleCollector, Samples, WorkKind};
use flatrun_store::{HOST, Head};

use crate::history::Task;
use crate::history::family::PAGE;

/// The search reads only as many sessions as it needs and keeps the samples that it meets, so it reads no
/// journal twice.
pub(super) struct SampleSearch {
    samples: Samples,
    page: VecDeque<(String, Head)>,
    /// The session id after which the next page starts, or `None` after the last page.
    after: Option<String>,
}

impl Default for SampleSearch {
    fn default() -> Self {
        Self { samples: Samples::default(), page: VecDeque::new(), after: Some(HOST.to_owned()) }
    }
}

impl SampleSearch {
    /// Searches until all of `wanted` is found or no session is left. Returns all samples found so far.
    pub fn find(&mut self, task: &Task, mut wanted: BTreeSet<WorkKind>) -> Result<&Samples> {
        loop {
            wanted.retain(|work_kind| !self.samples.has_best(work_kind));
            if wanted.is_empty() {
                return Ok(&self.samples);
            }
            let Some((session, head)) = self.next_session(task)? else { return Ok(&self.samples) };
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

    fn next_session(&mut self, task: &Task) -> Result<Option<(String, Head)>> {
        if let Some(after) = self.after.as_ref().filter(|_| self.page.is_empty()) {
            self.page = task.store().heads(after, PAGE)?.into();
            self.after = self.page.back().map(|(last, _)| last.clone());
        }
        Ok(self.page.pop_front())
    }
}
