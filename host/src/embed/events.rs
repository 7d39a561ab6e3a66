//! Journal records, and a stream of them.

use std::collections::VecDeque;
use std::sync::Arc;

use flatrun_kernel::line::Header;
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;

use crate::error::{Error, Result};
use crate::runtime::{Live, Runtime};

const PAGE_BYTES: usize = 256 * 1024;

/// One record of a journal.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Record {
    /// Counts from 1, with no gap.
    pub seq: u64,
    /// Unix milliseconds.
    pub at: u64,
    /// Such as `turn-ended`. Later versions add kinds.
    pub kind: String,
    /// The whole record, these three fields included, as one line of JSON.
    pub json: String,
}

/// News of a session.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// A record is durable. None is skipped or repeated.
    Record(Record),
    /// Output of work that is still open. It is not stored, and a slow reader misses some.
    #[non_exhaustive]
    Progress {
        /// The work's id in the journal.
        work: u64,
        /// What it has streamed since its last progress.
        text: String,
    },
}

/// A journal as it grows. It holds its session back in no way.
///
/// ```
#[doc = include_str!("example.md")]
/// use flatrun::{Event, Message};
///
/// let session = host.session("ada");
/// let mut events = session.events(0)?;
/// session.submit(Message::new("hello")).await?;
/// let end = loop {
///     match events.next().await? {
///         Event::Progress { text, .. } => print!("{text}"),
///         Event::Record(record) if record.kind == "turn-ended" => break record,
///         _ => {}
///     }
/// };
/// let end: serde_json::Value = serde_json::from_str(&end.json)?;
/// assert_eq!(end["reply"], "You said: hello");
/// # Ok(host.close().await?)
/// # }
/// ```
pub struct Events {
    runtime: Arc<Runtime>,
    session: String,
    live: Receiver<Live>,
    read: VecDeque<Record>,
    given: u64,
    /// Records up to here come before the next news, which keeps progress in its place among them.
    known: u64,
}

impl Record {
    pub(crate) fn new(json: String) -> Result<Self> {
        let Header { seq, at, kind } = serde_json::from_str(&json).map_err(Error::damaged)?;
        Ok(Self { seq, at, kind: kind.to_owned(), json })
    }

    pub(super) async fn page(runtime: &Arc<Runtime>, session: &str, after: u64) -> Result<Vec<Self>> {
        let session = session.to_owned();
        runtime
            .blocking(move |runtime| {
                runtime.store.journal(&session, after, PAGE_BYTES)?.into_iter().map(Self::new).collect()
            })
            .await
    }
}

impl Events {
    pub(super) fn new(runtime: &Arc<Runtime>, session: &str, after: u64) -> Self {
        let live = runtime.feeds.subscribe(session);
        Self {
            runtime: Arc::clone(runtime),
            session: session.to_owned(),
            live,
            read: VecDeque::new(),
            given: after,
            known: u64::MAX,
        }
    }

    /// Waits for the next event. It ends with [`Error::Closing`], or [`Error::UnknownSession`] if the
    /// session is deleted. It may be dropped at any time with no event lost.
    pub async fn next(&mut self) -> Result<Event> {
        loop {
            if let Some(record) = self.read.pop_front_if(|record| record.seq <= self.known) {
                self.given = record.seq;
                return Ok(Event::Record(record));
            }
            if self.read.is_empty() && self.given < self.known {
                self.read = Record::page(&self.runtime, &self.session, self.given).await?.into();
                if self.read.is_empty() {
                    self.known = self.given;
                }
                continue;
            }
            tokio::select! {
                biased;
                news = self.live.recv() => match news {
                    Ok(Live::Committed(seq)) => self.known = self.known.max(seq),
                    Ok(Live::Progress { work, text }) => return Ok(Event::Progress { work, text: text.to_string() }),
                    Err(RecvError::Lagged(_)) => (self.live, self.known) = (self.live.resubscribe(), u64::MAX),
                    Err(RecvError::Closed) => return Err(Error::UnknownSession(self.session.clone())),
                },
                () = self.runtime.over.cancelled() => return Err(self.runtime.why_over()),
            }
        }
    }
}
