//! Turns a seal into a tool call's result, small enough to leave the window room.

use crate::cell::{self, Attachment, Cell, Content, ToolResult};
use crate::limits::TOOL_RESULT;
use crate::program::Seal;

/// Below this, the marker would leave no room for the result.
const SMALLEST_CAP: usize = 512;

/// The cell, and with a capped one the whole text and its digest. `siblings` counts the calls of
/// its round, which share a quarter of the window.
pub(crate) fn result_cell(
    call_id: &str,
    seal: &Seal,
    window: Option<u64>,
    siblings: usize,
) -> (Cell, Option<(String, String)>) {
    let text = match seal {
        Seal::Ok(value) => value.read::<String>().unwrap_or_else(|_| value.to_string()),
        Seal::Failed(failure) => format!("{}: {}", failure.kind, failure.message),
        Seal::Cancelled(why) => format!("cancelled: {why}"),
        Seal::Abandoned => {
            "abandoned: the host died while this ran, so it may or may not have taken effect".into()
        }
    };
    let share = window.map_or(usize::MAX, |window| cell::bytes_for(window / 4) / siblings.max(2));
    let cap = share.clamp(SMALLEST_CAP, TOOL_RESULT);
    let (content, whole) = if text.len() <= cap {
        (Content::text(text), None)
    } else {
        let digest = crate::digest(text.as_bytes());
        let marker = format!("\n[… cut from {} bytes; the whole is attachment {digest} …]\n", text.len());
        let side = (cap - marker.len()) / 2;
        let head = &text[..text.floor_char_boundary(side)];
        let tail = &text[text.ceil_char_boundary(text.len() - side)..];
        let attachments = vec![Attachment::new("text/plain", &digest)];
        (Content { text: format!("{head}{marker}{tail}"), attachments }, Some((digest, text)))
    };
    let failed = !matches!(seal, Seal::Ok(_));
    (Cell::ToolResult(ToolResult { call_id: call_id.to_owned(), content, failed }), whole)
}
