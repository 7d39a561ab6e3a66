//! What a `Content-Type` says of a body, and whether that body is text.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};
use flatrun_kernel::limits::NAME;

use super::charset;

pub(super) const BYTES: &str = "application/octet-stream";

#[rustfmt::skip]
const TEXT: &[&str] = &["json", "xml", "javascript", "yaml", "x-ndjson", "x-www-form-urlencoded"];
/// A short file of these types may look like text, but must be kept as bytes.
#[rustfmt::skip]
const BINARY: &[&str] = &["pdf", "zip", "gzip", "wasm", "protobuf", "x-protobuf", "cbor", "msgpack", "x-tar"];
/// The image types that a model is shown, each with the offset and bytes of its signature.
const IMAGES: [(&str, usize, &[u8]); 4] = [
    ("image/png", 0, b"\x89PNG"),
    ("image/jpeg", 0, b"\xff\xd8\xff"),
    ("image/gif", 0, b"GIF8"),
    ("image/webp", 8, b"WEBP"),
];

#[derive(Default)]
pub(super) struct Media {
    /// As in `text/html`, or empty.
    essence: String,
    /// In lower case.
    pub charset: Option<String>,
    /// In its original case.
    boundary: Option<String>,
}

#[derive(PartialEq)]
enum Kind {
    Text,
    Binary,
    /// Only the bytes can tell.
    Unsure,
}

impl Media {
    /// Parses leniently, since a strict parser would reject many of the values that servers send.
    pub fn parse(content_type: &str) -> Self {
        let mut parts = content_type.split(';');
        let essence = parts.next().unwrap_or_default().trim().to_ascii_lowercase();
        let parameter = |wanted: &str| {
            let mut pairs = parts.clone().filter_map(|part| part.split_once('='));
            pairs.find(|(name, _)| name.trim().eq_ignore_ascii_case(wanted)).map(|(_, value)| value.trim())
        };
        let charset = parameter("charset").map(|label| label.trim_matches(['"', '\'']).to_ascii_lowercase());
        let charset = charset.filter(|label| !label.is_empty());
        Self { essence, charset, boundary: parameter("boundary").map(str::to_owned) }
    }

    /// The encoding that the header declares, if that is known and the body may be text in it.
    pub fn encoding(&self) -> Option<&'static Encoding> {
        // Some servers add their default charset to every file.
        self.charset.as_deref().filter(|_| self.essence != BYTES).and_then(charset::reader)
    }

    /// The encoding for a body that starts with these bytes, and the length of its byte order mark.
    pub fn reader(&self, start: &[u8]) -> Option<(&'static Encoding, usize)> {
        let is_file = self.kind() == Kind::Unsure && !self.essence.is_empty() && self.encoding().is_none();
        let marked = charset::marked(start).filter(|_| !is_file);
        (self.kind() != Kind::Binary).then(|| marked.unwrap_or((self.encoding().unwrap_or(UTF_8), 0)))
    }

    /// Returns `None` unless the whole body is text. A partial body (`is_part`) may start in the middle of a
    /// character.
    pub fn text<'a>(&self, bytes: &'a [u8], is_part: bool) -> Option<Cow<'a, str>> {
        let (encoding, mark) = self.reader(bytes)?;
        let decode = |encoding: &'static Encoding| {
            let is_safe = !is_part || encoding == UTF_8 || encoding.is_single_byte();
            encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark..]).filter(|_| is_safe)
        };
        let may_declare_its_own = mark == 0 && self.charset.is_none() && self.essence.ends_with("ml");
        let text = decode(encoding)
            .or_else(|| decode(charset::in_markup(bytes).filter(|_| may_declare_its_own)?))?;
        let is_sure =
            self.kind() == Kind::Text && (mark > 0 || self.charset.is_none() || self.encoding().is_some());
        (is_sure || is_plain(&text)).then_some(text)
    }

    /// The type to store `bytes` under, with the parameters that a reader of them needs.
    pub fn for_attachment(&self, bytes: &[u8], is_part: bool) -> String {
        if IMAGES.iter().any(|(name, ..)| *name == self.essence) {
            // Name an image by its signature, since a provider refuses the whole call if the type is wrong.
            let fits =
                |(_, at, mark): &&(_, usize, &[u8])| bytes.get(*at..).is_some_and(|it| it.starts_with(mark));
            return IMAGES.iter().find(fits).filter(|_| !is_part).map_or(BYTES, |(name, ..)| name).to_owned();
        }
        let charset = self.charset.as_ref().filter(|_| self.kind() != Kind::Binary && self.essence != BYTES);
        let mut name = self.essence.clone();
        name.extend(charset.map(|label| format!("; charset={label}")));
        name.extend(self.boundary.as_ref().map(|boundary| format!("; boundary={boundary}")));
        let is_sound = self.essence.contains('/')
            && name.len() <= NAME
            && name.bytes().all(|byte| matches!(byte, b' '..=b'~'));
        if is_sound { name } else { BYTES.to_owned() }
    }

    fn kind(&self) -> Kind {
        let (class, subtype) = self.essence.split_once('/').unwrap_or_default();
        let format = subtype.rsplit('+').next().unwrap_or_default();
        if class == "text" || TEXT.contains(&format) {
            Kind::Text
        } else if ["image", "audio", "video", "font"].contains(&class) || BINARY.contains(&format) {
            Kind::Binary
        } else {
            Kind::Unsure
        }
    }
}

/// Whether `text` has none of the control characters that occur only in binary data.
pub(super) fn is_plain(text: &str) -> bool {
    !text.bytes().any(|byte| byte < b' ' && !b"\t\n\x0c\r\x1b".contains(&byte))
}
