//! A journal's events, across any change of holder.

use anyhow::{Result, bail};
use eventsource_stream::Eventsource;
use flatrun::{Error, Json, Record};
use futures_util::StreamExt;
use futures_util::stream::LocalBoxStream;

use super::link::{Link, Route};
use crate::api::wire::Progress;

/// A [`flatrun::Event`], as a client reads it from the HTTP API.
pub(crate) enum Event {
    Record(Record),
    Progress { work: u64, text: String },
    Reasoning { work: u64, text: String },
}

/// How far a journal has been read.
struct Place {
    seq: u64,
    /// The record there, once it has been seen.
    record: Option<String>,
}

impl Place {
    /// A stream also ends when its session is deleted, and one made under the same id has another journal.
    async fn check(&mut self, link: &Link, session: &str) -> Result<()> {
        let Some(before) = self.seq.checked_sub(1) else { return Ok(()) };
        let page: Vec<Json> =
            link.get(Route::session(session)?.then("log").with("after", Some(before))).await?;
        match page.first().map(Json::as_str) {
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
    let next = move |(mut stream, mut place): (Option<LocalBoxStream<'a, _>>, Place)| async move {
        loop {
            let events = match &mut stream {
                Some(events) => events,
                None => {
                    let route = session.map_or_else(
                        || Ok(Route::host("events")),
                        |id| Route::session(id).map(|route| route.then("events")),
                    )?;
                    let opened = link.open(&route.with("after", Some(place.seq))).await?;
                    // After it is open, so that a deletion either shows here or ends the stream.
                    if let Some(session) = session {
                        place.check(link, session).await?;
                    }
                    stream.insert(opened.bytes_stream().eventsource().boxed_local())
                }
            };
            match events.next().await {
                Some(Ok(eventsource_stream::Event { event, data, .. })) if event == "record" => {
                    let record = Record::parse(data)?;
                    let place = Place { seq: record.seq, record: Some(record.json.clone()) };
                    return Ok(Some((Event::Record(record), (stream, place))));
                }
                Some(Ok(eventsource_stream::Event { event, data, .. })) if event == "progress" => {
                    let Progress { work, text } = serde_json::from_str(&data)?;
                    return Ok(Some((Event::Progress { work, text }, (stream, place))));
                }
                Some(Ok(eventsource_stream::Event { event, data, .. })) if event == "reasoning" => {
                    let Progress { work, text } = serde_json::from_str(&data)?;
                    return Ok(Some((Event::Reasoning { work, text }, (stream, place))));
                }
                Some(Ok(_newer_kind)) => {}
                Some(Err(_)) | None => {
                    // A host that has failed ends each stream at once.
                    tokio::time::sleep(std::time::Duration::from_millis(20)).await;
                    stream = None;
                }
            }
        }
    };
    futures_util::stream::try_unfold((None, Place { seq: after, record: None }), next).boxed_local()
}
