//! Decodes and encodes a file so that everything outside an edit stays the same, byte for byte.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

pub(super) struct Text {
    /// With no BOM, and with its line ends as they are.
    pub content: String,
    pub form: FileEncoding,
    /// Whether decoding lost bytes, such as half of a surrogate pair.
    pub is_damaged: bool,
}

#[derive(Clone, Copy)]
pub(super) struct FileEncoding {
    encoding: &'static Encoding,
    has_bom: bool,
}

impl Text {
    /// `None` for a binary file.
    pub fn of(bytes: &[u8]) -> Option<Self> {
        let is_legacy = !bytes.is_ascii() && bytes.utf8_chunks().all(|chunk| chunk.valid().is_ascii());
        let (content, encoding, is_damaged) = if is_legacy { WINDOWS_1252 } else { UTF_8 }.decode(bytes);
        let form = FileEncoding { encoding, has_bom: Encoding::for_bom(bytes).is_some() };
        (!content.contains('\0')).then(|| Self { content: content.into_owned(), form, is_damaged })
    }

    /// A warning for a model, which would otherwise take the decoded text for the file's exact content.
    pub fn caveat(&self) -> Option<&'static str> {
        match self.form.encoding {
            _ if self.is_damaged => {
                Some("[\u{fffd} stands for bytes that are not valid text. Leave it out of `old`.]")
            }
            encoding if encoding == WINDOWS_1252 => Some("[Not UTF-8, so shown and edited as Windows-1252.]"),
            _ => None,
        }
    }

    /// `part` with this file's line ends. A model writes `\n` whatever the file has.
    pub fn with_file_line_ends(&self, part: &str) -> String {
        let (crlf, all) = (self.content.matches("\r\n").count(), self.content.matches('\n').count());
        if 2 * crlf > all { with_crlf(part) } else { part.to_owned() }
    }

    /// The new content, and how many occurrences were replaced.
    fn replace(&self, old: &str, new: &str, all: bool) -> Result<(String, usize), String> {
        if old.is_empty() {
            return Err("`old` is empty".to_owned());
        }
        let ways = [
            (self.with_file_line_ends(old), self.with_file_line_ends(new)),
            (old.into(), new.into()),
            (with_crlf(old), with_crlf(new)),
        ];
        let whole = ways.into_iter().find(|(old, _)| self.content.contains(old));
        let Some((old, new)) =
            whole.or_else(|| Some((self.with_mixed_ends(old)?.to_owned(), self.with_file_line_ends(new))))
        else {
            let hint = self.nearest(old);
            return Err(format!("`old` does not occur{hint}; read the file and give its text exactly"));
        };
        match self.content.matches(&old).count() {
            count if count > 1 && !all => {
                Err(format!("`old` occurs {count} times; give more of the text around it, or set `all`"))
            }
            count => Ok((self.content.replace(&old, &new), count)),
        }
    }

    /// The only part of the file that equals `old` apart from line ends, which may be mixed.
    fn with_mixed_ends(&self, old: &str) -> Option<&str> {
        let (plain, old) = (self.content.replace("\r\n", "\n"), old.replace("\r\n", "\n"));
        let start = plain.find(&old).filter(|start| plain.rfind(&old) == Some(*start))?;
        let in_content = |at: usize| {
            let ends = self.content.match_indices("\r\n").enumerate();
            at + ends.take_while(|(earlier, (end, _))| end - earlier < at).count()
        };
        Some(&self.content[in_content(start)..in_content(start + old.len())])
    }

    fn nearest(&self, old: &str) -> String {
        let first = old.lines().map(str::trim).find(|line| !line.is_empty());
        let at = first.and_then(|first| self.content.lines().position(|line| line.trim() == first));
        at.map(|at| format!(", though its first line is like line {}", at + 1)).unwrap_or_default()
    }
}

/// The file's new bytes, and how many occurrences were replaced.
pub(super) fn replace(bytes: &[u8], old: &str, new: &str, all: bool) -> Result<(Vec<u8>, usize), String> {
    let mut text = Text::of(bytes).ok_or("it is not text")?;
    let (mut old, mut new) = (Cow::from(old), Cow::from(new));
    if text.is_damaged && text.form.encoding != UTF_8 {
        return Err("it has bytes that are not valid UTF-16, and an edit would lose them".into());
    } else if text.is_damaged {
        // Windows-1252 has a character for every byte, so editing in it preserves the invalid bytes.
        let by_bytes = |bytes: &[u8]| WINDOWS_1252.decode_without_bom_handling(bytes).0.into_owned();
        (text.content, text.form) =
            (by_bytes(bytes), FileEncoding { encoding: WINDOWS_1252, has_bom: false });
        (old, new) = (by_bytes(old.as_bytes()).into(), by_bytes(new.as_bytes()).into());
    }
    let (content, count) = text.replace(&old, &new, all)?;
    let lacks = "the file is not UTF-8, and is read as Windows-1252, which lacks a character of `new`";
    Ok((text.form.encode(&content).ok_or(lacks)?, count))
}

impl FileEncoding {
    pub const PLAIN: Self = Self { encoding: UTF_8, has_bom: false };

    /// `None` if the encoding lacks one of the characters.
    pub fn encode(self, content: &str) -> Option<Vec<u8>> {
        let marked = match self.has_bom {
            true => format!("\u{feff}{}", content.strip_prefix('\u{feff}').unwrap_or(content)),
            false => content.to_owned(),
        };
        // encoding_rs cannot encode UTF-16.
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
