//! The notices that a session's transcript gains while a command waits, such as that an image was left out.

use std::time::Duration;

use anyhow::Result;
use flatrun::Status;
use flatrun::journal::{self, Cell, Condition, Record};

use crate::cli::link::{Link, Route};
use crate::cli::output::Output;

/// Waits until a stop has ended the session's work, or a little longer than the host itself waits for that.
pub(in crate::cli) async fn until_drained(link: &Link, session: &str) {
    const POLL: Duration = Duration::from_millis(20);
    let barrier = Condition::NeedInterruptSettle.name();
    let is_draining = |status: Status| {
        status.obligations.iter().any(|it| it.condition.as_deref() == Some(barrier) && it.session == session)
    };
    let drained = async {
        while link.status(session).await.is_ok_and(is_draining) {
            tokio::time::sleep(POLL).await;
        }
    };
    drop(tokio::time::timeout(Duration::from_secs(8), drained).await);
}

pub(in crate::cli) struct Notices<'a> {
    link: &'a Link,
    session: &'a str,
    /// The session's newest record before the messages.
    after: u64,
}

impl<'a> Notices<'a> {
    pub async fn from_now(link: &'a Link, session: &'a str) -> Result<Self> {
        // Ignore an error. A new session has no status, and any other error comes again when the message is sent.
        let after = link.get::<Status>(Route::session(session)?).await.map_or(0, |status| status.seq);
        Ok(Self { link, session, after })
    }

    /// Waits until a stop has ended the session's processes, since only then is the notice that names them added.
    pub async fn print_after_stop(self, out: Output) {
        until_drained(self.link, self.session).await;
        self.print(out).await;
    }

    /// Prints them to stderr. A failure is only a warning, so that the caller still prints its answer.
    pub async fn print(self, out: Output) {
        if let Err(error) = self.try_print(out).await {
            out.complain("warning", &format!("cannot read the session's notices: {error}"));
        }
    }

    async fn try_print(mut self, out: Output) -> Result<()> {
        let status = self.link.status(self.session).await?;
        // A session with no conversation may have a long journal, which is not worth reading for this.
        while status.context_tokens > 0 && self.after < status.seq {
            let page = self.link.log(self.session, self.after).await?;
            if page.is_empty() {
                break;
            }
            self.after += page.len() as u64;
            for line in page.iter().filter_map(|record| journal::read(record.as_str()).ok()) {
                if let Record::CellAppended { cell: Cell::Notice(text), .. } = line.record {
                    out.complain("notice", &text);
                }
            }
        }
        Ok(())
    }
}
