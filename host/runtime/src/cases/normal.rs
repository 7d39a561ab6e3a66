//! The form in which a case compares values.

use std::collections::BTreeMap;

use flatrun_kernel::json::Json;
use serde_json::{Value, json};

use super::case::RAW;

/// Any float can be written with this many digits, so a number with more is not one.
const FLOAT_DIGITS: usize = 17;
const EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

/// Sorts keys and turns `2.0` into `2`, so that neither affects a comparison. Every digit of a number does.
pub(super) fn normalized(json: &Json) -> Value {
    let text = json.as_str();
    let read = match text.as_bytes().first() {
        Some(b'[') => json.read::<Vec<Json>>().map(|items| items.iter().map(normalized).collect()),
        Some(b'{') => json
            .read::<BTreeMap<String, Json>>()
            .map(|members| members.into_iter().map(|(key, value)| (key, normalized(&value))).collect()),
        _ => json.read().map(|value| exact(value, text)),
    };
    read.unwrap_or_else(|_| json!({ RAW: text }))
}

/// A number that a float would round is kept as its text, in the form that a case writes it in.
fn exact(value: Value, text: &str) -> Value {
    let Some(float) = value.as_f64().filter(|_| value.is_f64()) else { return value };
    let digits = text.split(['e', 'E']).next().unwrap_or_default().replace(['-', '.'], "");
    let is_rounded = match text.contains(['.', 'e', 'E']) {
        true => digits.trim_matches('0').len() > FLOAT_DIGITS,
        false => float.to_string() != text,
    };
    match (is_rounded, float.fract() == 0.0 && float.abs() < EXACT) {
        (true, _) => json!({ RAW: text }),
        (false, true) => (float as i64).into(),
        (false, false) => value,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_equal_only_if_all_their_digits_are() {
        let are_equal = |pair: [&str; 2]| {
            let [one, other] =
                pair.map(|text| normalized(&Json::parse(&format!(r#"{{"a":[{text}]}}"#)).unwrap()));
            one == other
        };
        assert!(
            [["2", "2.0"], ["1e20", "100000000000000000000"], ["0.1", "0.10000000000000001"]]
                .into_iter()
                .all(are_equal)
        );
        let wei = ["20000000000000000001", "20000000000000002000"];
        assert!(![wei, ["0.1", "0.10000000000000000001"], ["1e999", "2e999"]].into_iter().any(are_equal));
    }
}
