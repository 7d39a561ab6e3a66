//! Replaces known values in bytes that may be text in any encoding, or no text at all.

use std::borrow::Cow;
use std::ops::Range;

use encoding_rs::{Encoding, WINDOWS_1252};

use super::redact::{MASK, Redactor};

/// Encodes a text, if the encoding can hold it.
type Encode<'a> = &'a dyn Fn(&str) -> Option<Vec<u8>>;

/// One value in one encoding.
struct Form {
    value: Vec<u8>,
    mask: Vec<u8>,
    /// The offset of the first byte that is not zero. The search looks for that, as binary files are
    /// full of zeros.
    anchor: usize,
}

impl Redactor {
    /// `bytes` with each value masked where it stands in UTF-8, UTF-16, UTF-32, Latin-1 or `declared`.
    /// A mask is in the encoding of what it replaces.
    pub fn bytes<'a>(&self, bytes: &'a [u8], declared: Option<&'static Encoding>) -> Cow<'a, [u8]> {
        let forms = self.forms(declared);
        let mut found = occurrences(bytes, &forms);
        if found.is_empty() {
            return Cow::Borrowed(bytes);
        }
        found.sort_by_key(|(range, _)| range.start);
        let (mut clean, mut done, mut last_mask) = (Vec::with_capacity(bytes.len()), 0, &[][..]);
        for (range, mask) in found {
            if range.start >= done {
                clean.extend_from_slice(&bytes[done..range.start]);
                clean.extend_from_slice(mask);
                (done, last_mask) = (range.end, mask);
            } else if mask == last_mask {
                // Any other overlap is the same wide text, read in the other byte order.
                done = done.max(range.end);
            }
        }
        clean.extend_from_slice(&bytes[done..]);
        Cow::Owned(clean)
    }

    fn forms(&self, declared: Option<&'static Encoding>) -> Vec<Form> {
        let narrow = |encoding: &'static Encoding, text: &str| {
            let (bytes, _, is_lossy) = encoding.encode(text);
            (!is_lossy).then(|| bytes.into_owned())
        };
        let encodings: [Encode; 7] = [
            &|text| Some(text.into()),
            &|text| narrow(WINDOWS_1252, text),
            &|text| narrow(declared?, text),
            &|text| Some(text.encode_utf16().flat_map(u16::to_le_bytes).collect()),
            &|text| Some(text.encode_utf16().flat_map(u16::to_be_bytes).collect()),
            &|text| Some(text.chars().map(u32::from).flat_map(u32::to_le_bytes).collect()),
            &|text| Some(text.chars().map(u32::from).flat_map(u32::to_be_bytes).collect()),
        ];
        let form = |write: Encode, value: &str| {
            let value = write(value)?;
            Some(Form { anchor: value.iter().position(|byte| *byte != 0)?, mask: write(MASK)?, value })
        };
        let forms =
            self.values.iter().flat_map(|value| encodings.iter().filter_map(|write| form(write, value)));
        let mut forms: Vec<_> = forms.collect();
        forms.dedup_by(|one, other| one.value == other.value);
        forms
    }
}

/// Where each form occurs, with its mask. It reads `bytes` once, however many forms there are.
fn occurrences<'a>(bytes: &[u8], forms: &'a [Form]) -> Vec<(Range<usize>, &'a [u8])> {
    let mut found = Vec::new();
    if forms.is_empty() {
        return found;
    }
    let mut by_anchor = vec![Vec::new(); 256];
    forms.iter().for_each(|form| by_anchor[usize::from(form.value[form.anchor])].push(form));
    for (at, byte) in bytes.iter().enumerate() {
        for form in &by_anchor[usize::from(*byte)] {
            let start = at.checked_sub(form.anchor).filter(|start| bytes[*start..].starts_with(&form.value));
            found.extend(start.map(|start| (start..start + form.value.len(), &form.mask[..])));
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use encoding_rs::SHIFT_JIS;

    use crate::secrets::Secrets;

    #[test]
    fn c3_a_value_is_masked_in_the_encoding_that_it_stands_in() {
        let secrets = Secrets::default();
        ["sesame", "amen!", "clé-42", "合言葉"].into_iter().for_each(|value| secrets.hide(value));
        let redact = |bytes: &[u8]| secrets.redactor().bytes(bytes, Some(SHIFT_JIS)).into_owned();
        assert_eq!(redact(b"\xff\0sesamen!\0cl\xe9-42"), b"\xff\0[redacted]\0[redacted]");
        assert_eq!(redact(&SHIFT_JIS.encode("<合言葉>").0), b"<[redacted]>");
        let wide: [fn(&str) -> Vec<u8>; 3] = [
            |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            |text| text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            |text| text.chars().map(u32::from).flat_map(u32::to_le_bytes).collect(),
        ];
        for write in wide {
            assert_eq!(
                redact(&write("sesame, a sesame 合言葉")),
                write("[redacted], a [redacted] [redacted]")
            );
        }
    }
}
