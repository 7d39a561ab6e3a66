//! Holds each cell, as it enters the transcript, to a size that leaves the window room.

use super::trim::{Trim, cut};
use crate::cell::{self, Attachment, Cell, Content, ToolResult};
use crate::limits::TOOL_RESULT;
use crate::program::Seal;

/// Below this, the marker would leave no room for the text.
pub(crate) const SMALLEST_CAP: usize = 512;

/// `siblings` counts the calls of its round, which share a quarter of the window.
pub(crate) fn result_cap(window: Option<u64>, siblings: usize) -> usize {
    let share = window.map_or(usize::MAX, |window| cell::bytes_for(window / 4) / siblings.max(2));
    share.clamp(SMALLEST_CAP, TOOL_RESULT)
}

/// The cap on the text of a result that a program appends. The host's own results are within it.
pub(crate) fn result_trim(index: u64, cell: &Cell, window: Option<u64>, siblings: usize) -> Option<Trim> {
    let cap = result_cap(window, siblings);
    (matches!(cell, Cell::ToolResult(_)) && cell.bytes() > cap)
        .then(|| Trim { bytes: Some(cap), ..Trim::of(index) })
}

/// No cell takes more than half of the window, though there is always room for one image.
pub(crate) fn window_trim(index: u64, cell: &Cell, window: u64) -> Option<Trim> {
    let least = cell::text_tokens(SMALLEST_CAP) + cell.images().min(1) as u64 * 2 * cell::TOKENS_PER_IMAGE;
    Trim::to_fit(index, cell, (window / 2).max(least))
}

fn result_text(seal: &Seal) -> String {
    match seal {
        Seal::Ok(value) => value.read::<String>().unwrap_or_else(|_| value.to_string()),
        Seal::Failed(failure) => format!("{}: {}", failure.kind, failure.message),
        Seal::Cancelled(why) => format!("cancelled: {why}"),
        Seal::Abandoned => {
            "abandoned: the host or worker died while this ran, so it may or may not have taken effect".into()
        }
    }
}

/// A seal as a call's result, for a reducer to screen. It has no attachment that would get round that.
pub(crate) fn whole_result_cell(call_id: &str, seal: &Seal) -> Cell {
    // An interpreter can check this much with the default fuel, and a model is shown far less.
    const LONGEST: usize = 1 << 20;
    let text = result_text(seal);
    let text = if text.len() > LONGEST { cut(&text, LONGEST, "\n[… cut …]\n") } else { text };
    let (call_id, failed) = (call_id.to_owned(), !matches!(seal, Seal::Ok(_)));
    Cell::ToolResult(ToolResult { call_id, content: Content::text(text), failed })
}

/// A seal as a call's result, and with a capped one the whole text and its digest.
pub(crate) fn result_cell(
    call_id: &str,
    seal: &Seal,
    window: Option<u64>,
    siblings: usize,
) -> (Cell, Option<(String, String)>) {
    let (text, cap) = (result_text(seal), result_cap(window, siblings));
    let (content, whole) = if text.len() <= cap {
        (Content::text(text), None)
    } else {
        let digest = crate::digest(text.as_bytes());
        let marker = format!(
            "\n[… cut from {} bytes; the whole is attachment {digest}, which `recall`, if you have it, reads …]\n",
            text.len()
        );
        let attachments = vec![Attachment::new("text/plain", &digest)];
        (Content { text: cut(&text, cap, &marker), attachments }, Some((digest, text)))
    };
    let failed = !matches!(seal, Seal::Ok(_));
    (Cell::ToolResult(ToolResult { call_id: call_id.to_owned(), content, failed }), whole)
}
