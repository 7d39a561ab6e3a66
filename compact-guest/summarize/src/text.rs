//! Cells as plain text, and cutting that text.

use std::ops::Range;

use flatrun_guest::Cell;

pub fn render(cells: &[Cell]) -> String {
    let paragraphs = cells.iter().filter_map(|cell| {
        Some(match cell {
            Cell::User(_) => format!("User: {cell}"),
            Cell::Assistant(_) => format!("Assistant: {cell}"),
            Cell::ToolResult(result) if result.failed => format!("Call {} failed: {cell}", result.call_id),
            Cell::ToolResult(result) => format!("Result of call {}: {cell}", result.call_id),
            Cell::Card(_) => format!("Summary of what came before: {cell}"),
            _ => return None,
        })
    });
    paragraphs.collect::<Vec<_>>().join("\n\n")
}

/// Covers `range` of `text` with parts of at most `most` bytes. Each ends at a line break if one is near.
/// They are about even, since a model has nothing to say about a scrap.
pub fn split(text: &str, Range { mut start, end }: Range<usize>, most: usize) -> Vec<Range<usize>> {
    let mut parts = Vec::new();
    while end - start > most {
        let even = (end - start).div_ceil((end - start).div_ceil(most)).max(char::MAX.len_utf8());
        let full = &text[start..text.floor_char_boundary(start + even)];
        let length = full.rfind('\n').filter(|at| *at >= even / 4 * 3).map_or(full.len(), |at| at + 1);
        parts.push(start..start + length);
        start += length;
    }
    parts.push(start..end);
    parts
}

/// `text` in at most `most` bytes. The middle goes: a summary opens with the task and ends with what is left.
pub fn cut(text: &str, most: usize) -> String {
    const MARK: &str = "\n[…]\n";
    if text.len() <= most {
        return text.to_owned();
    }
    let side = most.saturating_sub(MARK.len()) / 2;
    [&text[..text.floor_char_boundary(side)], MARK, &text[text.ceil_char_boundary(text.len() - side)..]]
        .concat()
}
