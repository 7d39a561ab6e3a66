//! One JSON value, kept as text.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use crate::limits::JSON_DEPTH;

/// One valid JSON value, as text on one line.
///
/// Key order and every digit of a number survive, and a clone is cheap. Half of a surrogate pair,
/// which JSON can spell and no text can hold, becomes U+FFFD.
#[derive(Clone)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(value_type = Value, description = "Any JSON."))]
pub struct Json(Arc<RawValue>);

/// Why some text is not a [`Json`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum JsonError {
    /// It does not parse.
    #[error("not valid JSON: {0}")]
    Syntax(#[from] serde_json::Error),
    /// It nests too deep.
    #[error("JSON is nested deeper than the limit of {JSON_DEPTH}")]
    TooDeep,
}

impl Json {
    /// Checks `text` and drops the white space between its tokens.
    pub fn parse(text: &str) -> Result<Self, JsonError> {
        Self::from_raw(serde_json::from_str(text)?)
    }

    /// Writes `value` as JSON.
    pub fn new<T: Serialize + ?Sized>(value: &T) -> Result<Self, JsonError> {
        Self::from_raw(serde_json::value::to_raw_value(value)?)
    }

    /// `null`.
    pub fn null() -> Self {
        Self(RawValue::NULL.to_owned().into())
    }

    /// Reads the value as a `T`.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T, serde_json::Error> {
        serde_json::from_str(self.as_str())
    }

    /// The JSON text.
    pub fn as_str(&self) -> &str {
        self.0.get()
    }

    /// As [`Json::new`], for a type that wraps checked values, so the depth limit does not apply again.
    ///
    /// # Panics
    ///
    /// If `value` cannot be written as JSON, as when a map's keys are not strings.
    pub fn of<T: Serialize + ?Sized>(value: &T) -> Self {
        let raw = serde_json::value::to_raw_value(value).expect("the host's types are JSON");
        Self(raw.into())
    }

    fn from_raw(raw: Box<RawValue>) -> Result<Self, JsonError> {
        match Self::tidied(raw)? {
            (_, depth) if depth > JSON_DEPTH => Err(JsonError::TooDeep),
            (json, _) => Ok(json),
        }
    }

    /// With no padding and no broken text. Also says how deep it nests.
    fn tidied(raw: Box<RawValue>) -> Result<(Self, usize), serde_json::Error> {
        let Scan { mut line, depth, has_unicode_escape } = scan(raw.get());
        if has_unicode_escape && let Cow::Owned(mended) = mend_text(&line) {
            line = Cow::Owned(mended);
        }
        let raw = match line {
            Cow::Borrowed(_) => raw,
            Cow::Owned(line) => RawValue::from_string(line)?,
        };
        Ok((Self(raw.into()), depth))
    }
}

/// JSON text from outside, with U+FFFD in place of each escape that is half of a surrogate pair.
///
/// Its length stays the same. A [`Json`] needs none of this; call it before parsing as any other type.
pub fn mend_text(json: &str) -> Cow<'_, str> {
    let mut mended = Cow::Borrowed(json);
    if !json.contains("\\u") {
        return mended;
    }
    let (bytes, mut at) = (json.as_bytes(), 0);
    while at < bytes.len() {
        if bytes[at] != b'\\' {
            at += 1;
            continue;
        }
        at += match escaped_unit(&bytes[at..]) {
            Some(0xd800..0xdc00) if matches!(escaped_unit(&bytes[at + 6..]), Some(0xdc00..0xe000)) => 12,
            Some(0xd800..0xe000) => {
                mended.to_mut().replace_range(at..at + 6, "\\ufffd");
                6
            }
            // The next byte may be a backslash that starts no escape.
            _ => 2,
        };
    }
    mended
}

/// The UTF-16 code unit of the `\uXXXX` that `json` starts with.
fn escaped_unit(json: &[u8]) -> Option<u32> {
    let digits = json.strip_prefix(b"\\u")?.get(..4)?;
    digits.iter().try_fold(0, |unit, &digit| Some(unit * 16 + char::from(digit).to_digit(16)?))
}

/// Valid JSON text without the white space between its tokens, and with nothing mended.
pub fn unpadded(json: &str) -> Cow<'_, str> {
    scan(json).line
}

struct Scan<'a> {
    /// Without its padding.
    line: Cow<'a, str>,
    depth: usize,
    has_unicode_escape: bool,
}

/// One pass over valid JSON.
fn scan(json: &str) -> Scan<'_> {
    let (mut line, mut copied) = (String::new(), 0);
    let (mut depth, mut deepest) = (0_usize, 0);
    let (mut in_string, mut escaped, mut has_unicode_escape) = (false, false, false);
    for (at, byte) in json.bytes().enumerate() {
        match byte {
            _ if escaped => {
                escaped = false;
                has_unicode_escape |= byte == b'u';
            }
            b'"' => in_string = !in_string,
            b'\\' => escaped = true,
            _ if in_string => {}
            b'[' | b'{' => {
                depth += 1;
                deepest = deepest.max(depth);
            }
            b']' | b'}' => depth -= 1,
            b' ' | b'\n' | b'\r' | b'\t' => {
                line.push_str(&json[copied..at]);
                copied = at + 1;
            }
            _ => {}
        }
    }
    let line = if copied == 0 { Cow::Borrowed(json) } else { Cow::Owned(line + &json[copied..]) };
    Scan { line, depth: deepest, has_unicode_escape }
}

impl Default for Json {
    fn default() -> Self {
        Self::null()
    }
}

impl From<serde_json::Value> for Json {
    fn from(value: serde_json::Value) -> Self {
        Self::of(&value)
    }
}

impl From<&str> for Json {
    /// The JSON string that holds `text`.
    fn from(text: &str) -> Self {
        Self::of(text)
    }
}

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Eq for Json {}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

/// The depth is not checked here: what the store holds must always read back.
impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = Box::<RawValue>::deserialize(deserializer)?;
        Self::tidied(raw).map(|(json, _)| json).map_err(serde::de::Error::custom)
    }
}

/// Whether `json` nests past the limit. For values that arrive inside a larger document.
pub fn too_deep(json: &Json) -> bool {
    scan(json.as_str()).depth > JSON_DEPTH
}

/// Reads a field so that `null` is `Some(null)`; only a missing field is `None`.
pub fn present<'de, D: Deserializer<'de>>(field: D) -> Result<Option<Json>, D::Error> {
    Json::deserialize(field).map(Some)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn padding_goes_and_all_else_stays() {
        let json = Json::parse(" {\r\n\"b\" : \"x \\\" y\",\t\"a\": [ 18446744073709551616 ] }\n");
        assert_eq!(json.unwrap().as_str(), r#"{"b":"x \" y","a":[18446744073709551616]}"#);
    }

    #[test]
    fn half_of_a_surrogate_pair_is_mended_however_a_value_is_made() {
        let broken = r#"{ "k\uDC00": ["a\ud83d", "\ud83d\ude00", "\\ud83d", "\u0000"] }"#;
        let mended = r#"{"k\ufffd":["a\ufffd","\ud83d\ude00","\\ud83d","\u0000"]}"#;
        assert_eq!(Json::parse(broken).unwrap().as_str(), mended);
        assert_eq!(serde_json::from_str::<Json>(broken).unwrap().as_str(), mended);
        assert_eq!(Json::new(&RawValue::from_string(broken.into()).unwrap()).unwrap().as_str(), mended);
        assert_eq!(unpadded(broken), broken.replace(' ', ""));
    }

    #[test]
    fn mended_text_reads_as_lossy_utf16_and_clean_text_is_not_copied() {
        let mut rng = fastrand::Rng::with_seed(1);
        let units = [0xd7ff, 0xd800, 0xdbff, 0xdc00, 0xdfff, 0xe000, 0, 0x5c, 0x75, 0xe9];
        for _ in 0..5000 {
            let text: Vec<u16> = (0..rng.usize(..8)).map(|_| units[rng.usize(..units.len())]).collect();
            let spell = |&unit: &u16| match (char::from_u32(unit.into()), rng.u8(..3)) {
                (Some('\\'), 0) => "\\\\".to_owned(),
                (Some(plain @ ' '..), 0) => plain.to_string(),
                (_, 1) => format!("\\u{unit:04X}"),
                _ => format!("\\u{unit:04x}"),
            };
            let json = format!("\"{}\"", String::from_iter(text.iter().map(spell)));
            let mended = mend_text(&json);
            assert_eq!(serde_json::from_str::<String>(&mended).unwrap(), String::from_utf16_lossy(&text));
            assert_eq!(matches!(mended, Cow::Borrowed(_)), String::from_utf16(&text).is_ok(), "{json}");
        }
    }

    #[test]
    fn text_that_is_not_json_can_be_mended() {
        for text in [r"\u", r"\ud8", r"\u0041\", r"\é\ud80é", r"\u+d80"] {
            assert_eq!(mend_text(text), text);
        }
        assert_eq!(mend_text(r"\ud83d\ude0"), r"\ufffd\ude0");
    }

    #[test]
    fn depth_is_limited() {
        let nested = |n| format!("{}{}", "[".repeat(n), "]".repeat(n));
        assert!(Json::parse(&nested(JSON_DEPTH)).is_ok());
        assert!(matches!(Json::parse(&nested(JSON_DEPTH + 1)), Err(JsonError::TooDeep)));
        assert!(Json::parse(&format!("\"{}\"", "[".repeat(500))).is_ok());
    }
}
