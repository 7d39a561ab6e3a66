//! A journal's events, across any change of holder.

use anyhow::Result;
use eventsource_stream::Eventsource;
use futures_util::StreamExt;
use futures_util::stream::LocalBoxStream;

use super::link::{Link, Route};
use crate::api::wire::Progress;
use crate::{Event, Record};

/// The events after record `after`, of a session or of the host. It ends only with an error.
pub(super) fn follow<'a>(
    link: &'a Link,
    session: Option<&'a str>,
    after: u64,
) -> LocalBoxStream<'a, Result<Event>> {
    let next = move |(mut stream, after): (Option<LocalBoxStream<'a, _>>, u64)| async move {
        loop {
            let events = match &mut stream {
                Some(events) => events,
                None => {
                    let route = session.map_or_else(
                        || Ok(Route::host("events")),
                        |id| Route::session(id).map(|route| route.then("events")),
                    )?;
                    stream.insert(
                        link.open(&route.with("after", Some(after)))
                            .await?
                            .bytes_stream()
                            .eventsource()
                            .boxed_local(),
                    )
                }
            };
            match events.next().await {
                Some(Ok(eventsource_stream::Event { event, data, .. })) if event == "record" => {
                    let record = Record::new(data)?;
                    let seq = record.seq;
                    return Ok(Some((Event::Record(record), (stream, seq))));
                }
                Some(Ok(eventsource_stream::Event { event, data, .. })) if event == "progress" => {
                    let Progress { work, text } = serde_json::from_str(&data)?;
                    return Ok(Some((Event::Progress { work, text }, (stream, after))));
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
    futures_util::stream::try_unfold((None, after), next).boxed_local()
}
