//! Lists the sessions that a task covers: all of them, or one session and its descendants.

use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::names::descendants_start;
use flatrun_kernel::record::{Lineage, Record};
use flatrun_store::{HOST, Head};

use super::Task;

const FIRST_PAGE: usize = 2;
pub(super) const PAGE: usize = 1000;

impl Task {
    /// Calls `visit` for `session` or, with `None`, for every session that is not deleted meanwhile.
    pub(super) fn each_session(
        &self,
        session: Option<&str>,
        mut visit: impl FnMut(&str) -> Result<()>,
    ) -> Result<()> {
        if let Some(session) = session {
            return visit(session);
        }
        self.each_page(|page| {
            page.iter().try_for_each(|(session, _)| match visit(session) {
                Err(Error::UnknownSession(_)) => Ok(()),
                visited => visited,
            })
        })
    }

    pub(super) fn each_page(&self, mut visit: impl FnMut(&[(String, Head)]) -> Result<()>) -> Result<()> {
        let mut after = HOST.to_owned();
        loop {
            self.check_active()?;
            let mut page = self.store().heads(&after, PAGE)?;
            visit(&page)?;
            let Some((last, _)) = page.pop() else { return Ok(()) };
            after = last;
        }
    }

    /// The session, followed by all its descendants.
    pub(super) fn family(&self, session: &str) -> Result<Vec<(String, Head)>> {
        let mut family = vec![(session.to_owned(), self.head(session)?)];
        let (start, is_theirs_alone) = descendants_start(session);
        // Reread from the start with a larger limit instead of paging, so that all heads are from one
        // instant.
        let mut limit = FIRST_PAGE;
        let below = loop {
            let mut heads = self.store().heads(&start, limit)?;
            heads.retain(|(id, _)| id.starts_with(&start));
            if heads.len() < limit {
                break heads;
            }
            limit *= 8;
        };
        for (id, head) in below {
            if is_theirs_alone || self.descends(&id, session)? {
                family.push((id, head));
            }
        }
        Ok(family)
    }

    pub(super) fn parent(&self, session: &str) -> Result<Option<Lineage>> {
        if !session.contains(flatrun_kernel::names::CHILD_MARK) {
            return Ok(None);
        }
        Ok(match self.store().record(session, 1)?.record {
            Record::SessionOpened(origin) => origin.parent,
            _ => None,
        })
    }

    /// Fails for a child session. A child cannot stand alone, since its parent holds its grants and the work
    /// that it answers.
    pub(super) fn refuse_child(&self, session: &str, verb: &str) -> Result<()> {
        let Some(Lineage { session: parent, .. }) = self.parent(session)? else { return Ok(()) };
        Err(Error::Conflict(format!("`{session}` is a child session; {verb} `{parent}` instead")))
    }

    fn descends(&self, session: &str, from: &str) -> Result<bool> {
        match self.parent(session)? {
            Some(parent) => Ok(parent.session == from || self.descends(&parent.session, from)?),
            None => Ok(false),
        }
    }
}
