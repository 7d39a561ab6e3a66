//! Pages of a text, and edits to it.

use crate::Result;

const BOM: char = '\u{feff}';
const PAGE_LINES: usize = 2000;
const PAGE_BYTES: usize = 256 << 10;

pub fn without_bom(text: &str) -> &str {
    text.strip_prefix(BOM).unwrap_or(text)
}

/// Lines from `first` on, with a last line that says where to go on if more follow.
pub fn page(text: &str, first: usize, limit: Option<usize>) -> Result<String> {
    let lines = || without_bom(text).split_inclusive('\n');
    let (total, skipped) = (lines().count(), first.saturating_sub(1));
    if skipped > 0 && skipped >= total {
        return Err(format!("there is no line {first}: the file has {total}"));
    }
    let (mut page, mut next) = (String::new(), skipped + 1);
    for line in lines().skip(skipped).take(limit.unwrap_or(PAGE_LINES).max(1)) {
        if page.len() + line.len() <= PAGE_BYTES {
            page += line;
        } else if page.is_empty() {
            let start = &line[..line.floor_char_boundary(PAGE_BYTES)];
            page = format!("{start}\n[… line {next} is cut from {} bytes …]\n", line.len());
        } else {
            break;
        }
        next += 1;
    }
    if next <= total {
        page += &format!("[… the file has {total} lines; go on at line {next} …]");
    }
    Ok(page)
}

/// The new text, and how many occurrences were replaced.
pub fn replace(text: &str, old: &str, new: &str, all: bool) -> Result<(String, usize)> {
    if old.is_empty() {
        return Err("`old` is empty".to_owned());
    }
    // A model writes `\n` whatever the file has.
    let is_crlf = text.contains("\r\n") && text.matches("\r\n").count() == text.matches('\n').count();
    let fit =
        |part: &str| if is_crlf { part.replace("\r\n", "\n").replace('\n', "\r\n") } else { part.to_owned() };
    let (old, new) = (fit(old), fit(new));
    match text.matches(&old).count() {
        0 => Err("`old` does not occur; read the file and give its text exactly".to_owned()),
        count if count > 1 && !all => {
            Err(format!("`old` occurs {count} times; give more of the text around it, or set `all`"))
        }
        count => Ok((text.replace(&old, &new), count)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_says_where_the_next_starts() {
        assert_eq!(page("\u{feff}a\nb", 1, None).unwrap(), "a\nb");
        assert_eq!(page("", 1, None).unwrap(), "");
        assert_eq!(page("a\nb\nc\n", 2, Some(1)).unwrap(), "b\n[… the file has 3 lines; go on at line 3 …]");
        assert!(page("a\n", 2, None).unwrap_err().contains("the file has 1"));
        assert!(page(&"é".repeat(PAGE_BYTES), 1, None).unwrap().contains("line 1 is cut"));
    }

    #[test]
    fn an_edit_keeps_the_mark_and_the_line_endings() {
        let edited = replace("\u{feff}a\r\nb\r\n", "a\nb", "x\ny\nz", false).unwrap();
        assert_eq!(edited, ("\u{feff}x\r\ny\r\nz\r\n".to_owned(), 1));
    }

    #[test]
    fn an_edit_that_is_in_doubt_is_refused() {
        assert!(replace("a a", "a", "b", false).unwrap_err().contains("2 times"));
        assert!(replace("a a", "c", "b", true).unwrap_err().contains("does not occur"));
        assert!(replace("a a", "", "b", true).unwrap_err().contains("empty"));
        assert_eq!(replace("a a", "a", "b", true).unwrap(), ("b b".to_owned(), 2));
    }
}
