//! Describes a change to a file: as a diff for people, and as the replaced bytes for an undo.

use std::ops::Range;
use std::time::Duration;

use flatrun_config::secrets::Redactor;
use similar::TextDiff;

use super::text::Text;

/// A unified diff with no file names, of about `most` bytes at most.
pub(super) fn shown(before: &[u8], after: &[u8], redactor: &Redactor, most: usize) -> String {
    let (Some(old), Some(new)) = (Text::of(before), Text::of(after)) else {
        return format!("[A binary file: {} bytes become {}.]\n", before.len(), after.len());
    };
    let [old, new] = [&old, &new].map(|text| redactor.text(&text.content));
    // Past the time-out the diff is still right, though not the shortest.
    let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(&*old, &*new);
    let mut text = diff.unified_diff().to_string();
    if text.len() > most {
        let kept = text[..text.floor_char_boundary(most)].rfind('\n').map_or(0, |end| end + 1);
        let rest = text[kept..].lines().count();
        text.replace_range(kept.., &format!("[… {rest} more lines …]\n"));
    }
    text
}

/// The part of `before` that `after` does not have at its start or at its end.
pub(super) fn replaced(before: &[u8], after: &[u8]) -> Range<usize> {
    let head = before.iter().zip(after).take_while(|(old, new)| old == new).count();
    let ends = before[head..].iter().rev().zip(after[head..].iter().rev());
    head..before.len() - ends.take_while(|(old, new)| old == new).count()
}

/// Whether `part` of `before` overlaps a secret.
pub(super) fn touches_secret(before: &[u8], part: &Range<usize>, redactor: &Redactor) -> bool {
    let clean = |bytes| redactor.bytes(bytes, None);
    let whole = clean(before);
    *whole != *before
        && *whole
            != [&*clean(&before[..part.start]), &before[part.clone()], &clean(&before[part.end..])].concat()
}
