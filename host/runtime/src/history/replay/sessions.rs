//! Lists the sessions that a replay may read.

use std::collections::VecDeque;

use flatrun_kernel::adoptions::Change;
use flatrun_kernel::error::Result;
use flatrun_kernel::names::descendants_start;
use flatrun_store::Head;

use crate::history::Task;
use crate::history::family::PAGE;

const FIRST_PAGE: usize = 16;

/// All sessions, or those that a change matches, in order of id.
pub(super) struct Sessions {
    change: Option<Change>,
    /// The one id that may come before those which start with `start` and are longer.
    first: Option<String>,
    start: String,
    page: VecDeque<(String, Head)>,
    /// The id after which the next page starts, or `None` after the last page.
    after: Option<String>,
}

impl Sessions {
    pub fn new(change: Option<&Change>) -> Self {
        let first = change.map(|change| change.fixed_start().to_owned()).filter(|id| !id.is_empty());
        let start = match change {
            Some(Change { sessions: id, .. }) if !id.contains('*') => descendants_start(id).0,
            _ => first.clone().unwrap_or_default(),
        };
        Self { change: change.cloned(), first, after: Some(start.clone()), start, page: VecDeque::new() }
    }

    pub fn next(&mut self, task: &Task) -> Result<Option<(String, Head)>> {
        if let Some(first) = self.first.take() {
            self.page.extend(task.store().head(&first)?.map(|head| (first, head)));
        }
        loop {
            while let Some((id, head)) = self.page.pop_front() {
                if self.change.as_ref().is_none_or(|change| change.matches(&id)) {
                    return Ok(Some((id, head)));
                }
            }
            let Some(after) = self.after.take() else { return Ok(None) };
            task.check_active()?;
            self.page =
                task.store().heads(&after, if after == self.start { FIRST_PAGE } else { PAGE })?.into();
            self.page.retain(|(id, _)| id.starts_with(&self.start));
            self.after = self.page.back().map(|(last, _)| last.clone());
        }
    }
}
