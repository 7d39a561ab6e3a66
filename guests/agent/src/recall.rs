//! The `recall` tool: reads what the model can no longer see, a page at a time.

use flatrun_guest::{BYTES_PER_TOKEN, Cell, Context, Result, abort};
use serde::Deserialize;

/// The bounds of the host's cap on a result, in bytes.
const SMALLEST_CAP: u64 = 512;
const LARGEST_CAP: u64 = 32 * 1024;
/// Kept free on each page for the line that says how to go on.
const FOOTER: usize = 96;
/// Bytes shown on each side of a search hit's start.
const SNIPPET: usize = 100;
/// Bytes that the searches of one round read between them, so that they cannot spend the run's fuel.
const SEARCH_BYTES: usize = 8 << 20;
const CELLS_PER_READ: u64 = 32;

#[derive(Deserialize)]
pub struct Request {
    call_id: Option<String>,
    digest: Option<String>,
    cell: Option<u64>,
    query: Option<String>,
    offset: Option<u64>,
}

pub fn answer(cx: &Context, request: Request, siblings: usize) -> Result<String> {
    // Some models fill in every field, with blanks for those that they do not mean.
    let given = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
    let (room, offset) = (room(cx, siblings), request.offset.unwrap_or(0));
    if let Some(digest) = given(request.digest) {
        return read_blob(cx, &digest, offset, room);
    }
    let cell = if let Some(id) = given(request.call_id) {
        let mut cells = newest_first(cx, cx.views().cells).map(|(_, cell)| cell);
        cells.find(|cell| matches!(cell, Cell::ToolResult(result) if result.call_id == id))
    } else if let Some(query) = given(request.query) {
        let before = request.offset.filter(|offset| *offset > 0);
        return Ok(search(cx, &query, before, room, SEARCH_BYTES / siblings));
    } else if let Some(index) = request.cell {
        cx.cells(index..index.saturating_add(1)).next().filter(is_for_models)
    } else {
        abort!("Give one of call_id, digest, cell and query.");
    };
    let Some(cell) = cell else { abort!("There is no such result or cell. Search with query.") };
    if let Cell::ToolResult(result) = &cell
        && let Some(whole) = result.content.attachments.iter().rfind(|each| each.media_type == "text/plain")
    {
        return read_blob(cx, &whole.digest, offset, room);
    }
    let text = cell.to_string();
    page(usize::try_from(offset).ok().and_then(|at| text.as_bytes().get(at..)).unwrap_or(&[]), offset, room)
}

/// The bytes of text on a page. As in the host's cap, a round's results share a quarter of the window.
fn room(cx: &Context, siblings: usize) -> usize {
    let share = |window: u64| window / 4 * BYTES_PER_TOKEN / siblings.max(2) as u64;
    cx.views().context_window.map_or(LARGEST_CAP, share).clamp(SMALLEST_CAP, LARGEST_CAP) as usize - FOOTER
}

fn read_blob(cx: &Context, digest: &str, offset: u64, room: usize) -> Result<String> {
    // One byte more shows whether another page follows.
    match cx.blob(digest, offset, room as u32 + 1) {
        Some(bytes) => page(&bytes, offset, room),
        None => abort!("This session has no attachment with that digest."),
    }
}

/// The start of `rest`, which lies at `offset` in the whole, cut between characters.
fn page(rest: &[u8], offset: u64, room: usize) -> Result<String> {
    if rest.is_empty() && offset > 0 {
        abort!("Offset {offset} is past the end.");
    }
    let is_inside_character = |byte: &&u8| **byte & 0xc0 == 0x80;
    let start = rest.iter().take(3).take_while(is_inside_character).count();
    let end = match rest.get(..=room) {
        Some(over) => room - over.iter().rev().take(3).take_while(is_inside_character).count(),
        None => rest.len(),
    };
    let Ok(text) = str::from_utf8(&rest[start..end]) else { abort!("That attachment is not text.") };
    Ok(match end < rest.len() {
        true => format!("{text}\n[More follows: recall again with offset {}.]", offset + end as u64),
        false => text.to_owned(),
    })
}

/// Lists the cells before `before` that hold `query`, newest first.
fn search(cx: &Context, query: &str, before: Option<u64>, room: usize, most_read: usize) -> String {
    let query = query.to_ascii_lowercase();
    let (mut hits, mut read) = (String::new(), 0);
    for (index, cell) in newest_first(cx, before.unwrap_or(u64::MAX)).filter(|(_, cell)| is_for_models(cell))
    {
        let text = cell.to_string();
        // Only ASCII is folded, so that a place in the copy is the same place in the text.
        let hit = text.to_ascii_lowercase().find(&query).map_or(String::new(), |at| {
            let around =
                text.floor_char_boundary(at.saturating_sub(SNIPPET))..text.floor_char_boundary(at + SNIPPET);
            format!("cell {index}: {}\n", text[around].replace('\n', " "))
        });
        if hits.len() + hit.len() > room || read > most_read {
            return format!("{hits}[Older cells remain: search again with offset {}.]", index + 1);
        }
        hits += &hit;
        read += text.len();
    }
    if hits.is_empty() { "Nothing matches.".to_owned() } else { hits }
}

fn newest_first(cx: &Context, before: u64) -> impl Iterator<Item = (u64, Cell)> {
    let ends = (1..=before.min(cx.views().cells)).rev().step_by(CELLS_PER_READ as usize);
    ends.flat_map(|end| {
        let start = end.saturating_sub(CELLS_PER_READ);
        (start..).zip(cx.cells(start..end)).collect::<Vec<_>>().into_iter().rev()
    })
}

fn is_for_models(cell: &Cell) -> bool {
    !matches!(cell, Cell::Notice(_))
}
