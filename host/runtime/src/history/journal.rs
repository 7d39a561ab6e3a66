//! Reading a whole journal, a page at a time.

use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::line::{self, Line};
use flatrun_kernel::session::AbortFinder;
use flatrun_store::Head;

use super::Task;

pub(super) const PAGE: usize = 1 << 20;

pub(super) fn damaged(session: &str, cause: impl std::fmt::Display) -> Error {
    Error::damaged(format_args!("in `{session}`, {cause}"))
}

pub(super) fn missing(session: &str, seq: u64) -> Error {
    damaged(session, format_args!("record {seq} is missing"))
}

pub(super) fn read_line(session: &str, seq: u64, text: &str) -> Result<Line> {
    line::read(text).map_err(|why| damaged(session, format_args!("record {seq} cannot be read: {why}")))
}

impl Task {
    pub(super) fn head(&self, session: &str) -> Result<Head> {
        self.store().head(session)?.ok_or_else(|| Error::UnknownSession(session.to_owned()))
    }

    /// Calls `take` with the text of records 1 to `end`. Fails with `UnknownSession` if the session is
    /// deleted meanwhile.
    pub(super) fn each_text(
        &self,
        session: &str,
        end: u64,
        mut take: impl FnMut(&str) -> Result<()>,
    ) -> Result<()> {
        let (mut seq, mut opening) = (0, None);
        while seq < end {
            self.check_active()?;
            let page = self.store().journal(session, seq, PAGE)?;
            // The first record holds the session's salt, so it differs if the session has been deleted and
            // its id reused.
            let is_same = match &opening {
                Some(opening) => self.store().journal(session, 0, 0)?.first() == Some(opening),
                None => true,
            };
            if !is_same || (page.is_empty() && self.head(session)?.seq < end) {
                return Err(Error::UnknownSession(session.to_owned()));
            }
            let first = page.first().ok_or_else(|| missing(session, seq + 1))?;
            opening.get_or_insert_with(|| first.clone());
            for (text, _) in page.iter().zip(seq..end) {
                take(text)?;
                seq += 1;
            }
        }
        Ok(())
    }

    pub(super) fn each_line(
        &self,
        session: &str,
        end: u64,
        mut take: impl FnMut(&str, Line) -> Result<()>,
    ) -> Result<()> {
        let mut seq = 0;
        self.each_text(session, end, |text| {
            seq += 1;
            take(text, read_line(session, seq, text)?)
        })
    }
}

/// Feeds `finder` the records that it has not read yet.
pub fn find_aborts(task: &Task, session: &str, mut finder: AbortFinder) -> Result<AbortFinder> {
    let end = task.store().head(session)?.map_or(0, |head| head.seq);
    while finder.seq() < end {
        task.check_active()?;
        let page = task.store().journal(session, finder.seq(), PAGE)?;
        if page.is_empty() {
            task.head(session)?;
            return Err(missing(session, finder.seq() + 1));
        }
        for text in page {
            let line = line::read(&text).map_err(|why| damaged(session, why))?;
            finder.read(line).map_err(|misfit| damaged(session, misfit))?;
        }
    }
    Ok(finder)
}
