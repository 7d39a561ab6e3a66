//! Converts between text and charsets, and fails rather than lose a character.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

const ASCII: [&str; 3] = ["us-ascii", "ascii", "ansi_x3.4-1968"];

/// The encoding for a charset label. As in a browser, Latin-1 is read as its superset Windows-1252.
pub(super) fn reader(label: &str) -> Option<&'static Encoding> {
    // A server that declares ASCII but sends other bytes is usually sending UTF-8, and decoding verifies
    // that.
    if ASCII.contains(&label) { Some(UTF_8) } else { Encoding::for_label_no_replacement(label.as_bytes()) }
}

/// The encoding that a byte order mark names, and the mark's length.
pub(super) fn marked(bytes: &[u8]) -> Option<(&'static Encoding, usize)> {
    // UTF-32's mark starts as UTF-16's does.
    Encoding::for_bom(bytes).filter(|_| !bytes.starts_with(b"\xff\xfe\0\0"))
}

/// The label in an XML declaration or an HTML `meta` element, which stand near the start.
pub(super) fn in_markup(bytes: &[u8]) -> Option<&'static Encoding> {
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(1024)]).to_ascii_lowercase();
    let label = start.split('<').find_map(|tag| {
        let tag = tag.split('>').next()?;
        let in_meta = tag.starts_with("meta").then_some("charset");
        let key = if tag.starts_with("?xml") { "encoding" } else { in_meta? };
        let value = tag.split_once(key)?.1.trim_start().strip_prefix('=')?;
        value.trim_start_matches([' ', '"', '\'']).split([' ', '"', '\'', ';', '/']).next()
    });
    // The declaration was readable as ASCII, so the text is not UTF-16 even if it claims to be.
    reader(label?).map(Encoding::output_encoding)
}

/// `label` is in lower case. The error says why the text cannot be sent in it.
pub(super) fn encode(text: &str, label: &str) -> Result<Vec<u8>, String> {
    let encoding = reader(label).ok_or_else(|| format!("the charset `{label}` is unknown"))?;
    if label == "utf-16" {
        // This label names no byte order, so the text starts with a byte order mark.
        let units = text.strip_prefix('\u{feff}').unwrap_or(text).encode_utf16();
        return Ok([0xfeff].into_iter().chain(units).flat_map(u16::to_be_bytes).collect());
    } else if encoding == UTF_16LE {
        return Ok(text.encode_utf16().flat_map(u16::to_le_bytes).collect());
    } else if encoding == UTF_16BE {
        return Ok(text.encode_utf16().flat_map(u16::to_be_bytes).collect());
    }
    // encoding_rs maps a label such as `iso-8859-1` to a Windows code page, which has extra characters that
    // must not be sent.
    let is_narrower = encoding.name().strip_prefix("windows-").is_some_and(|page| !label.contains(page));
    let write = |text: &str| {
        let (bytes, ..) = encoding.encode(text);
        let is_exact = encoding.decode_without_bom_handling(&bytes).0 == text
            && (text.is_ascii() || !ASCII.contains(&label))
            && !(is_narrower && bytes.iter().any(|byte| (0x80..0xa0).contains(byte)));
        is_exact.then(|| bytes.into_owned())
    };
    write(text).ok_or_else(|| {
        let odd = text.chars().find(|c| !c.is_ascii() && write(c.encode_utf8(&mut [0; 4])).is_none());
        let odd = odd.map_or_else(|| "one of its characters".to_owned(), |c| format!("{c:?}"));
        format!("the charset `{label}` cannot hold {odd}")
    })
}

/// A header's value: UTF-8 where it is that, and otherwise Latin-1, in which any byte is a character.
pub(super) fn header_text(bytes: &[u8]) -> String {
    str::from_utf8(bytes).map_or_else(|_| bytes.iter().copied().map(char::from).collect(), str::to_owned)
}
