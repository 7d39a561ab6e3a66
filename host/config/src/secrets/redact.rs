//! Replaces known values in text, in JSON and in a stream.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;
use std::{fmt, iter};

use flatrun_kernel::json::Json;
use serde::Deserializer;
use serde::de::Visitor;

pub(super) const MASK: &str = "[redacted]";

/// A shorter value is only a placeholder, like the `x` that local model servers take for a key.
/// Masking it would wreck every result and hide nothing.
const SHORTEST: usize = 4;

/// A fixed set of values to hide. A clone is cheap.
#[derive(Clone, Default)]
pub struct Redactor {
    pub(super) values: Arc<Vec<String>>,
}

impl Redactor {
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// `text` with each value masked. Values that overlap share one mask.
    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if !self.occurs_in(text) {
            return Cow::Borrowed(text);
        }
        Cow::Owned(self.mask(text, 0, text.len()).0)
    }

    /// `json` with each value masked in its strings and keys. All else stays byte for byte.
    pub fn json(&self, json: Json) -> Json {
        let source = json.as_str();
        if self.is_empty() || !(source.contains('\\') || self.occurs_in(source)) {
            return json;
        }
        let (mut clean, mut copied) = (String::new(), 0);
        for literal in string_literals(source) {
            if let Cow::Owned(masked) = self.text(&unescape(&source[literal.clone()])) {
                clean.push_str(&source[copied..literal.start]);
                clean.push_str(Json::from(masked.as_str()).as_str());
                copied = literal.end;
            }
        }
        if copied == 0 {
            return json;
        }
        clean.push_str(&source[copied..]);
        serde_json::from_str(&clean).expect("only whole string literals were swapped")
    }

    /// For text that arrives in pieces.
    pub fn stream(&self) -> RedactStream {
        RedactStream { redactor: self.clone(), held: String::new(), masked: 0 }
    }

    pub(super) fn learn(&mut self, value: &str) {
        // Servers and shells trim white space, and the trimmed value is just as secret.
        let value = value.trim();
        if value.len() < SHORTEST || self.values.iter().any(|known| known == value) {
            return;
        }
        self.add(value);
        // Output is often JSON, so the escaped form is hidden too.
        let quoted = Json::from(value);
        self.add(&quoted.as_str()[1..quoted.as_str().len() - 1]);
    }

    pub(super) fn merge(&mut self, other: &Self) {
        other.values.iter().for_each(|value| self.add(value));
    }

    fn add(&mut self, value: &str) {
        if !self.values.iter().any(|known| known == value) {
            Arc::make_mut(&mut self.values).push(value.to_owned());
        }
    }

    fn occurs_in(&self, text: &str) -> bool {
        self.values.iter().any(|value| text.contains(value.as_str()))
    }

    /// Masks `text[..end]`, and skips its first `masked` bytes, which an earlier mask has replaced.
    /// Also returns how far past `end` the last mask reaches.
    fn mask(&self, text: &str, masked: usize, end: usize) -> (String, usize) {
        let mut found: Vec<_> = self.values.iter().flat_map(|value| occurrences(text, value)).collect();
        found.sort_unstable_by_key(|range| range.start);
        let (mut clean, mut done) = (String::with_capacity(end), masked);
        for range in found.into_iter().take_while(|range| range.start < end) {
            if range.start >= done {
                clean.push_str(&text[done..range.start]);
                clean.push_str(MASK);
            }
            done = done.max(range.end);
        }
        clean.push_str(&text[done.min(end)..end]);
        (clean, done.saturating_sub(end))
    }

    /// The offset from which the end of `text` could be the start of a value. It is the length if there
    /// is none.
    fn undecided(&self, text: &str) -> usize {
        let begins = |value: &String| {
            let earliest = text.len().saturating_sub(value.len() - 1);
            (earliest..text.len()).find(|&at| value.as_bytes().starts_with(&text.as_bytes()[at..]))
        };
        self.values.iter().filter_map(begins).min().unwrap_or(text.len())
    }
}

/// Redacts across chunk boundaries, by holding back only what may be the start of a value.
pub struct RedactStream {
    redactor: Redactor,
    held: String,
    /// How many bytes at the front of `held` belong to a value whose mask has already been returned.
    masked: usize,
}

impl RedactStream {
    /// Takes the next chunk, and returns what is now safe to show.
    pub fn push(&mut self, chunk: &str) -> String {
        if self.redactor.is_empty() {
            return chunk.to_owned();
        }
        self.held.push_str(chunk);
        let end = self.redactor.undecided(&self.held);
        let (clean, masked) = self.redactor.mask(&self.held, self.masked, end);
        self.held.drain(..end);
        self.masked = masked;
        clean
    }

    /// What was still held back.
    pub fn finish(self) -> String {
        self.redactor.mask(&self.held, self.masked, self.held.len()).0
    }
}

/// Unlike `match_indices`, this finds those that overlap.
fn occurrences<'a>(text: &'a str, value: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
    let mut from = 0;
    iter::from_fn(move || {
        let start = from + text[from..].find(value)?;
        from = text.ceil_char_boundary(start + 1);
        Some(start..start + value.len())
    })
}

/// The strings and keys of valid JSON, each with its quotes.
fn string_literals(json: &str) -> impl Iterator<Item = Range<usize>> + '_ {
    let mut bytes = json.bytes().enumerate();
    iter::from_fn(move || {
        let (start, _) = bytes.find(|&(_, byte)| byte == b'"')?;
        loop {
            match bytes.next()? {
                (end, b'"') => return Some(start..end + 1),
                (_, b'\\') => _ = bytes.next(),
                _ => {}
            }
        }
    })
}

/// Read as bytes, since half a surrogate pair is valid JSON but no `String`.
fn unescape(literal: &str) -> String {
    struct Lossy;

    impl Visitor<'_> for Lossy {
        type Value = String;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a string")
        }

        fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
            Ok(String::from_utf8_lossy(bytes).into_owned())
        }
    }

    serde_json::Deserializer::from_str(literal).deserialize_bytes(Lossy).expect("a `Json` is valid")
}
