//! Reads the body of a model server's answer: a stream of events, or one whole document.

use std::ops::ControlFlow;
use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use eventsource_stream::{Event, EventStreamError, Eventsource};
use flatrun_kernel::attempt::Attempt;
use flatrun_kernel::json::mend_text;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use reqwest::Response;
use serde_json::Value;
use tokio::time::timeout;

use super::Fallible;
use super::answer::too_large;
use super::classify::{ErrorClassifier, transient};
use super::error_body::{is_error, quote};

const BODY_MIB: usize = 64;
const EVENT_MIB: usize = 4;
/// How long a stream gets to close after its last event, so that the connection can be used again.
const LINGER: Duration = Duration::from_millis(100);
/// The length of `\ud83d`.
const ESCAPE: usize = 6;

/// How a body that reported no error ended.
pub(super) enum BodyEnd {
    Closed,
    /// The connection broke, or an event was malformed.
    Broken(Attempt),
    /// It was one JSON document, and no stream.
    Whole(Value),
}

/// Passes each event to `take` until it returns `Break`. The first character tells a stream from a document,
/// since servers get the content type wrong in both directions.
pub(super) async fn read(
    response: Response,
    classifier: &ErrorClassifier<'_>,
    take: impl FnMut(&Value) -> Fallible<ControlFlow<()>>,
) -> Fallible<BodyEnd> {
    let mut pieces = pin!(text_of_body(response, classifier).fuse());
    let mut text = String::new();
    while text.is_empty()
        && let Some(piece) = pieces.try_next().await?
    {
        text.push_str(piece.trim_start());
    }
    if !text.starts_with(['{', '[', '<']) {
        return read_events(stream::iter([Ok(text)]).chain(pieces), classifier, take).await;
    }
    while let Some(piece) = pieces.try_next().await? {
        text.push_str(&piece);
    }
    match serde_json::from_str(&mend_text(&text)) {
        Ok(json) if is_error(&json) => Err(classifier.reported(&text)),
        Ok(json) => Ok(BodyEnd::Whole(json)),
        Err(error) if error.is_eof() => {
            Err(transient(format!("{} sent only part of its answer", classifier.origin)))
        }
        Err(_) => Err(classifier.no_answer(&text)),
    }
}

/// The body piece by piece, with U+FFFD for bytes that are not UTF-8.
fn text_of_body(
    response: Response,
    classifier: &ErrorClassifier<'_>,
) -> impl Stream<Item = Fallible<String>> {
    let start = Some((response, encoding_rs::UTF_8.new_decoder_with_bom_removal(), 0));
    stream::try_unfold(start, move |state| async move {
        let Some((mut response, mut decoder, before)) = state else { return Ok(None) };
        let chunk = classifier.receive(response.chunk()).await?;
        let bytes = chunk.as_deref().unwrap_or_default();
        let size = before + bytes.len();
        if size > BODY_MIB << 20 {
            return Err(too_large(&format!("{BODY_MIB} MiB in one stream")));
        }
        let mut text = String::with_capacity(decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
        let _has_room_for_all = decoder.decode_to_string(bytes, &mut text, chunk.is_none());
        Ok(Some((text, chunk.is_some().then_some((response, decoder, size)))))
    })
}

async fn read_events(
    pieces: impl Stream<Item = Fallible<String>>,
    classifier: &ErrorClassifier<'_>,
    mut take: impl FnMut(&Value) -> Fallible<ControlFlow<()>>,
) -> Fallible<BodyEnd> {
    let in_event = AtomicUsize::new(0);
    let pieces = pieces.map(|piece| {
        let piece = piece?;
        if in_event.fetch_add(piece.len(), Relaxed) > EVENT_MIB << 20 {
            return Err(too_large(&format!("{EVENT_MIB} MiB in one event")));
        }
        Ok(piece)
    });
    // The parser panics on a BOM at the very start, and drops a last event with no blank line after it.
    let blank_line = || stream::iter([Ok("\n\n".to_owned())]);
    let events = blank_line().chain(pieces).chain(blank_line()).eventsource();
    let mut events = pin!(events.inspect(|_| in_event.store(0, Relaxed)).peekable());

    while let Some(event) = events.next().await {
        let mut event = match event {
            Ok(event) => event,
            Err(EventStreamError::Transport(fault)) => return Ok(BodyEnd::Broken(fault)),
            Err(_) => {
                return Ok(BodyEnd::Broken(transient(format!("{} sent a broken stream", classifier.origin))));
            }
        };
        if let Some(end) = after_first_half(&event.data)
            && let Some(Ok(next)) = events.as_mut().peek_mut().await
        {
            join_halves(&mut event, end, next);
        }
        let flow = match (event.data.trim(), serde_json::from_str(&mend_text(&event.data))) {
            (data, json) if event.event == "error" || json.as_ref().is_ok_and(is_error) => {
                return Err(classifier.reported(data));
            }
            (_, Ok(json)) => take(&json)?,
            ("[DONE]", _) => ControlFlow::Break(()),
            (data, _) if data.is_empty() || event.event == "ping" => ControlFlow::Continue(()),
            (data, _) => {
                let why = format!("{} sent a broken event: {}", classifier.origin, quote(data));
                return Ok(BodyEnd::Broken(transient(why)));
            }
        };
        if flow.is_break() {
            let _ = timeout(LINGER, events.next()).await;
            break;
        }
    }
    Ok(BodyEnd::Closed)
}

/// If a string in this JSON ends with the first half of a surrogate pair, the position just after it.
fn after_first_half(json: &str) -> Option<usize> {
    let at = escapes(json).find(|&(at, unit)| {
        (0xd800..0xdc00).contains(&unit) && json.as_bytes().get(at + ESCAPE) == Some(&b'"')
    });
    at.map(|(at, _)| at + ESCAPE)
}

/// Moves the second half of a pair, if a string of `next` starts with one, to `end` in `event`.
fn join_halves(event: &mut Event, end: usize, next: &mut Event) {
    let is_second_half =
        |&(at, unit): &(usize, u16)| (0xdc00..0xe000).contains(&unit) && next.data[..at].ends_with('"');
    let Some((at, _)) = escapes(&next.data).find(is_second_half) else { return };
    event.data.insert_str(end, next.data.drain(at..at + ESCAPE).as_str());
}

/// The position and value of each `\uXXXX` in JSON text.
fn escapes(json: &str) -> impl Iterator<Item = (usize, u16)> {
    json.match_indices("\\u").filter_map(|(at, _)| {
        let backslashes_before = at - json[..at].trim_end_matches('\\').len();
        let unit = u16::from_str_radix(json.get(at + 2..at + ESCAPE)?, 16).ok()?;
        backslashes_before.is_multiple_of(2).then_some((at, unit))
    })
}
