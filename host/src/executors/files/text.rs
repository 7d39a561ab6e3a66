//! A file's bytes as text, and back, so that what is not edited stays byte for byte.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

pub(super) struct Text {
    /// With no BOM, and with its line ends as they are.
    pub content: String,
    pub form: Form,
    /// Whether bytes were lost in the decoding, as half of a surrogate pair is.
    pub is_damaged: bool,
}

/// How a file is saved.
#[derive(Clone, Copy)]
pub(super) struct Form {
    encoding: &'static Encoding,
    pub has_bom: bool,
}

impl Text {
    /// `None` for a binary file.
    pub fn of(bytes: &[u8]) -> Option<Self> {
        // Every byte is a character in Windows-1252, so a file in any other encoding also comes back unchanged.
        let unmarked = if str::from_utf8(bytes).is_ok() { UTF_8 } else { WINDOWS_1252 };
        let (content, encoding, is_damaged) = unmarked.decode(bytes);
        let form = Form { encoding, has_bom: Encoding::for_bom(bytes).is_some() };
        (!content.contains('\0')).then(|| Self { content: content.into_owned(), form, is_damaged })
    }

    /// `part` with this file's line ends. A model writes `\n` whatever the file has.
    pub fn fitted(&self, part: &str) -> String {
        let (crlf, all) = (self.content.matches("\r\n").count(), self.content.matches('\n').count());
        if 2 * crlf > all { with_crlf(part) } else { part.to_owned() }
    }

    /// The new content, and how many occurrences were replaced.
    pub fn replace(&self, old: &str, new: &str, all: bool) -> Result<(String, usize), String> {
        if old.is_empty() {
            return Err("`old` is empty".to_owned());
        }
        // The last two are for a file that has both kinds of line end.
        let ways = [
            (self.fitted(old), self.fitted(new)),
            (old.into(), new.into()),
            (with_crlf(old), with_crlf(new)),
        ];
        let Some((old, new)) = ways.iter().find(|(old, _)| self.content.contains(old)) else {
            return Err(format!(
                "`old` does not occur{}; read the file and give its text exactly",
                self.nearest(old)
            ));
        };
        match self.content.matches(old).count() {
            count if count > 1 && !all => {
                Err(format!("`old` occurs {count} times; give more of the text around it, or set `all`"))
            }
            count => Ok((self.content.replace(old, new), count)),
        }
    }

    fn nearest(&self, old: &str) -> String {
        let first = old.lines().map(str::trim).find(|line| !line.is_empty());
        let at = first.and_then(|first| self.content.lines().position(|line| line.trim() == first));
        at.map(|at| format!(", though its first line is like line {}", at + 1)).unwrap_or_default()
    }
}

impl Form {
    pub const PLAIN: Self = Self { encoding: UTF_8, has_bom: false };

    /// `None` if the encoding lacks one of the characters.
    pub fn encode(self, content: &str) -> Option<Vec<u8>> {
        let marked = match self.has_bom {
            true => format!("\u{feff}{}", content.strip_prefix('\u{feff}').unwrap_or(content)),
            false => content.to_owned(),
        };
        // The library writes no UTF-16.
        if self.encoding == UTF_16LE || self.encoding == UTF_16BE {
            let unit = if self.encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
            return Some(marked.encode_utf16().flat_map(unit).collect());
        }
        let (bytes, _, lacks) = self.encoding.encode(&marked);
        (!lacks).then(|| bytes.into_owned())
    }
}

fn with_crlf(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\n', "\r\n")
}
