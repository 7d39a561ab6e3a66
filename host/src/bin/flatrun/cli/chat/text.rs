//! Wraps and shortens the lines of a conversation.

use console::{measure_text_width, style};

use crate::cli::output::brief;

/// Characters that are shown of a remark or a title.
pub(super) const BRIEF: usize = 160;

/// Takes a line that has ended or has filled `width` off the front of `text`, at a space if there is one.
pub(super) fn full_line(text: &mut String, width: usize) -> Option<String> {
    let mut used = 0;
    let (at, last) = text.char_indices().find(|&(_, character)| {
        used += measure_text_width(character.encode_utf8(&mut [0; 4]));
        character == '\n' || used >= width
    })?;
    let cut = if last == '\n' { Some(at) } else { text[..at].rfind(' ') };
    let rest = text.split_off(cut.map_or(at + last.len_utf8(), |cut| cut + 1));
    Some(std::mem::replace(text, rest).trim_end().to_owned())
}

/// A short, dim remark.
pub(super) fn aside(text: &str) -> String {
    style(brief(text, BRIEF)).dim().to_string()
}

#[cfg(test)]
mod tests {
    #[test]
    fn streamed_text_breaks_at_line_ends_and_spaces() {
        let mut text = "one\ntwo three four 漢字漢字漢字漢字 x".to_owned();
        let lines: Vec<_> = std::iter::from_fn(|| super::full_line(&mut text, 12)).collect();
        assert_eq!(lines, ["one", "two three", "four", "漢字漢字漢字"]);
        assert_eq!(text, "漢字 x");
    }
}
