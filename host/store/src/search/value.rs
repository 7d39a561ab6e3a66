//! A KV value as bytes that sort as the values do. None is the start of another, so a session's id can follow.

use flatrun_kernel::json::Json;

/// Bytes of a string that are indexed.
pub(super) const STRING: usize = 512;
/// Bytes of a value's JSON that decide its row. They hold [`STRING`] bytes however those are escaped.
pub(crate) const VALUE_START: usize = 4096;

// The first byte. Values sort by kind first.
pub(super) const NULL: u8 = 1;
const FALSE: u8 = 2;
const TRUE: u8 = 3;
pub(super) const NUMBER: u8 = 4;
pub(super) const TEXT: u8 = 5;
/// Arrays and objects, which are all alike here.
const OTHER: u8 = 6;
/// No row has this. It stands for a session that lacks the key.
pub(super) const MISSING: u8 = 7;

const NUMBER_BYTES: usize = 17;
/// Ends a string that was cut, so that it equals no whole one.
const CUT: u8 = 0xff;

pub(crate) fn value_start(json: &[u8]) -> &[u8] {
    &json[..json.len().min(VALUE_START)]
}

pub(crate) fn row_value(json: &[u8], session: &str) -> Vec<u8> {
    [&sortable(json), session.as_bytes()].concat()
}

/// The session's id in a row's value.
pub(super) fn session_of(row_value: &[u8]) -> Option<&str> {
    let length = match *row_value.first()? {
        NUMBER => NUMBER_BYTES,
        TEXT => row_value.iter().position(|byte| *byte == 0)? + 1,
        _ => 1,
    };
    str::from_utf8(row_value.get(length..)?).ok()
}

/// `json` is a whole value, or its first [`VALUE_START`] bytes.
pub(super) fn sortable(json: &[u8]) -> Vec<u8> {
    let json = value_start(json).trim_ascii();
    let sortable = match json.first() {
        Some(b'n') => Some(vec![NULL]),
        Some(b'f') => Some(vec![FALSE]),
        Some(b't') => Some(vec![TRUE]),
        Some(b'"') => string(json).map(|it| text(&it)),
        _ => str::from_utf8(json).ok().and_then(number),
    };
    sortable.unwrap_or(vec![OTHER])
}

/// The value to show for the start of its JSON. Of those that were cut, only a string has one.
pub(super) fn shown(json: &[u8]) -> Option<Json> {
    match json.len() < VALUE_START {
        true => Json::parse(str::from_utf8(json).ok()?).ok(),
        false => string(json).map(|start| Json::from(&*format!("{start}…"))),
    }
}

fn string(json: &[u8]) -> Option<String> {
    // A cut may fall within an escape, of which the longest is a surrogate pair.
    let mut closed =
        (0..12).filter_map(|less| Some([json.get(..json.len().checked_sub(less)?)?, b"\""].concat()));
    serde_json::from_slice(json).ok().or_else(|| closed.find_map(|json| serde_json::from_slice(&json).ok()))
}

pub(super) fn text(text: &str) -> Vec<u8> {
    let mut bytes = vec![TEXT];
    for &byte in text.as_bytes().iter().take(STRING) {
        if byte <= 1 { bytes.extend([1, byte + 1]) } else { bytes.push(byte) }
    }
    bytes.extend((text.len() > STRING).then_some(CUT));
    bytes.push(0);
    bytes
}

/// The nearest float, and then how far a whole number is from that, so that large ids stay apart.
fn number(text: &str) -> Option<Vec<u8>> {
    // Adding zero makes -0 into 0.
    let nearest = text.parse::<f64>().ok()? + 0.0;
    let rest = text.parse::<i128>().map_or(0, |whole| whole - nearest as i128);
    let rest = rest.clamp(i64::MIN.into(), i64::MAX.into()) as i64;
    let bits = if nearest < 0.0 { !nearest.to_bits() } else { nearest.to_bits() | 1 << 63 };
    Some([&[NUMBER][..], &bits.to_be_bytes(), &(rest.cast_unsigned() ^ 1 << 63).to_be_bytes()].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_sort_by_kind_and_then_as_people_expect() {
        let long = |end: &str| Json::from(&*("é".repeat(STRING / 2) + end)).to_string();
        let (whole, cut) = (long(""), long(&"😀".repeat(5000)));
        #[rustfmt::skip]
        let rising = [
            "null", "false", "true", "-1e300", "-9007199254740993", "-9007199254740992", "-1.5", "0", "1e-9", "2", "10",
            "9007199254740992", "9007199254740993", "18446744073709551615", "1e300", r#""""#, r#""\u0000""#, r#""\u0001""#,
            r#""\u0002""#, r#""a""#, r#""a\u0000""#, r#""a b""#, r#""b""#, &whole, &cut, "[1]",
        ];
        let rows = rising.map(|json| row_value(json.as_bytes(), "zed"));
        assert!(rows.is_sorted_by(|one, next| one < next));
        assert!(rows.iter().all(|row| session_of(row) == Some("zed")));
        for [one, other] in [["0", "-0.0"], ["100", "1e2"], [r#""é""#, r#""\u00e9""#]] {
            assert_eq!(sortable(one.as_bytes()), sortable(other.as_bytes()));
        }
    }

    #[test]
    fn a_long_string_has_one_row_wherever_its_escapes_are_cut() {
        for lead in 0..12 {
            let (start, json) =
                ("a".repeat(lead), format!("\"{}{}\"", "a".repeat(lead), r"\ud83d\ude00".repeat(400)));
            assert_eq!(sortable(json.as_bytes()), text(&(start + &"😀".repeat(400))));
        }
    }
}
