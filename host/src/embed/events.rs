//! Journal records, and a stream of them.

use std::collections::VecDeque;
use std::sync::Arc;

use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::line::Header;
use flatrun_kernel::session::Said;
use flatrun_runtime::runtime::{FeedUpdate, Runtime};
use flatrun_store::HOST;
use tokio::sync::OwnedSemaphorePermit;
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;

use super::Host;

const PAGE_BYTES: usize = 256 * 1024;
/// There may be thousands of followers, and each holds a page.
const FOLLOWED_PAGE_BYTES: usize = 32 * 1024;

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
    /// What a model thinks before it answers. Like progress it is not stored, and it is no part of the answer.
    #[non_exhaustive]
    Reasoning {
        /// The model work's id in the journal.
        work: u64,
        /// What it has streamed since its last reasoning.
        text: String,
    },
}

/// What a session's feed says next.
pub(super) enum News {
    /// There may be more records.
    Committed,
    Event(Event),
    Said(Said),
    /// The reader was too slow for some text.
    Missed,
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
    live: Receiver<FeedUpdate>,
    read: VecDeque<Record>,
    /// The last record that was returned.
    given: u64,
    /// Records up to this one are returned before the next news is read, which keeps progress in order with them.
    known: u64,
    shares_budget: bool,
    /// Its share of the budget. It is kept until the caller asks for more after the page's last record.
    permit: Option<OwnedSemaphorePermit>,
}

impl Host {
    /// A page of the host's own journal after record `after`. An empty page is the end.
    pub async fn log(&self, after: u64) -> Result<Vec<Record>> {
        self.reachable()?;
        Record::page(self.runtime(), HOST, after).await
    }

    /// The host's own journal after record `after`, as it grows.
    pub fn events(&self, after: u64) -> Events {
        Events::new(self.runtime(), HOST, after)
    }

    /// Whether the memory for [`Events::with_shared_budget`] is used up, so that some readers wait for it.
    pub fn is_event_budget_spent(&self) -> bool {
        self.runtime().feeds.pages.is_full()
    }
}

impl Record {
    /// Reads one line of a journal, such as the HTTP API gives.
    pub fn parse(json: String) -> Result<Self> {
        let Header { seq, at, kind } = serde_json::from_str(&json).map_err(Error::damaged)?;
        Ok(Self { seq, at, kind: kind.to_owned(), json })
    }

    pub(super) async fn page(runtime: &Arc<Runtime>, session: &str, after: u64) -> Result<Vec<Self>> {
        Self::page_of(runtime, session, after, PAGE_BYTES).await
    }

    async fn page_of(runtime: &Arc<Runtime>, session: &str, after: u64, bytes: usize) -> Result<Vec<Self>> {
        let session = session.to_owned();
        runtime
            .blocking(move |runtime| {
                runtime.store.journal(&session, after, bytes)?.into_iter().map(Self::parse).collect()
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
            shares_budget: false,
            permit: None,
        }
    }

    /// Counts the large records that it buffers against one memory budget for the whole host, as a
    /// server with many followers should. A reader that stalls then holds up the others, so drop it.
    #[must_use]
    pub fn with_shared_budget(self) -> Self {
        Self { shares_budget: true, ..self }
    }

    async fn read_page(&mut self) -> Result<()> {
        let read = || Record::page_of(&self.runtime, &self.session, self.given, FOLLOWED_PAGE_BYTES);
        let size = |page: &Vec<Record>| page.iter().map(|record| record.json.len()).sum();
        let (page, permit) = match self.shares_budget {
            true => self.runtime.feeds.pages.read(read, size).await?,
            false => (read().await?, None),
        };
        (self.read, self.permit) = (page.into(), permit);
        Ok(())
    }

    /// Waits for the next event. It ends with [`Error::Closing`], or [`Error::UnknownSession`] if the
    /// session is deleted. It may be dropped at any time with no event lost.
    pub async fn next(&mut self) -> Result<Event> {
        loop {
            if let Some(record) = self.next_stored().await? {
                return Ok(Event::Record(record));
            }
            if let News::Event(event) = self.news().await? {
                return Ok(event);
            }
        }
    }

    /// The next of the records that are known to be stored.
    pub(super) async fn next_stored(&mut self) -> Result<Option<Record>> {
        loop {
            if let Some(record) = self.read.pop_front_if(|record| record.seq <= self.known) {
                self.given = record.seq;
                return Ok(Some(record));
            }
            self.permit.take_if(|_| self.read.is_empty());
            if !self.read.is_empty() || self.given >= self.known {
                return Ok(None);
            }
            self.read_page().await?;
            if self.read.is_empty() {
                self.known = self.given;
            }
        }
    }

    /// Has `next_stored` go on to the end of the journal, whatever the news has told of so far.
    pub(super) fn look_again(&mut self) {
        self.known = u64::MAX;
    }

    pub(super) async fn news(&mut self) -> Result<News> {
        let update = tokio::select! {
            biased;
            update = self.live.recv() => update,
            () = self.runtime.over().cancelled() => return Err(self.runtime.why_over()),
        };
        let news = match update {
            Ok(FeedUpdate::Committed(seq)) => {
                self.known = self.known.max(seq);
                Some(News::Committed)
            }
            Ok(FeedUpdate::Progress { work, text, is_reasoning }) => text.get().map(|text| {
                News::Event(if is_reasoning {
                    Event::Reasoning { work, text }
                } else {
                    Event::Progress { work, text }
                })
            }),
            Ok(FeedUpdate::Said { since, piece, is_whole, text }) => {
                text.get().map(|text| News::Said(Said { since, piece, is_whole, text }))
            }
            Ok(FeedUpdate::TurnEnded { .. } | FeedUpdate::Missed) => None,
            Err(RecvError::Lagged(_)) => {
                (self.live, self.known) = (self.live.resubscribe(), u64::MAX);
                None
            }
            Err(RecvError::Closed) => return Err(Error::UnknownSession(self.session.clone())),
        };
        Ok(news.unwrap_or(News::Missed))
    }
}
