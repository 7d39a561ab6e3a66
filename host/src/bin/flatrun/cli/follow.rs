//! Follows a journal's events, and reconnects when the store's holder changes.

use anyhow::{Result, bail};
use eventsource_stream::Eventsource;
use flatrun::{Error, Json, Record};
use futures_util::StreamExt;
use futures_util::stream::LocalBoxStream;

use super::link::{Link, Route};
use flatrun::http::wire::Progress;

/// A [`flatrun::Event`], as a client reads it from the HTTP API.
pub(super) enum Event {
    Record(Record),
    Progress(Progress),
    Reasoning(Progress),
}

/// How far a journal has been read.
struct Position {
    seq: u64,
    /// The record there, once it has been seen.
    record: Option<String>,
}

impl Position {
    /// Fails if the record at this position is gone or differs. Then the session was deleted, and perhaps
    /// made again under the same id.
    async fn check(&mut self, link: &Link, session: &str) -> Result<()> {
        let Some(before) = self.seq.checked_sub(1) else { return Ok(()) };
        match link.log(session, before).await?.first().map(Json::as_str) {
            Some(found) if self.record.get_or_insert_with(|| found.to_owned()) == found => Ok(()),
            _ => bail!(Error::UnknownSession(session.to_owned())),
        }
    }
}

/// The events after record `after`, of a session or of the host. It ends only with an error,
/// which is that of an unknown session if the session is deleted.
pub(super) fn follow<'a>(
    link: &'a Link,
    session: Option<&'a str>,
    after: u64,
) -> LocalBoxStream<'a, Result<Event>> {
    let next = move |(mut stream, mut position): (Option<LocalBoxStream<'a, _>>, Position)| async move {
        loop {
            let events = match &mut stream {
                Some(events) => events,
                None => {
                    let route = Route::of(session, "events")?.with("after", Some(position.seq));
                    let opened = link.open(&route).await?;
                    // Check after opening, so that a deletion either shows here or ends the stream.
                    if let Some(session) = session {
                        position.check(link, session).await?;
                    }
                    stream.insert(opened.bytes_stream().eventsource().boxed_local())
                }
            };
            let Some(Ok(sent)) = events.next().await else {
                // Pause before reconnecting, since a host that has failed ends each stream at once.
                tokio::time::sleep(std::time::Duration::from_millis(20)).await;
                stream = None;
                continue;
            };
            let event = match sent.event.as_str() {
                "record" => {
                    let record = Record::parse(sent.data)?;
                    position = Position { seq: record.seq, record: Some(record.json.clone()) };
                    Event::Record(record)
                }
                "progress" => Event::Progress(serde_json::from_str(&sent.data)?),
                "reasoning" => Event::Reasoning(serde_json::from_str(&sent.data)?),
                _newer_kind => continue,
            };
            return Ok(Some((event, (stream, position))));
        }
    };
    futures_util::stream::try_unfold((None, Position { seq: after, record: None }), next).boxed_local()
}
