//! Prints JSON as indented lines that are easy to compare and to read in a diff.
//!
//! Keys are sorted and strings are escaped in one way, since guest languages differ in both. Numbers keep
//! every digit. A multi-line string, such as a card, is printed line by line.

use std::collections::BTreeMap;

use flatrun_kernel::json::Json;
use serde_json::value::RawValue;

/// Marks an array item. A dash would look like a removed line in a diff.
const ITEM: &str = "*";

pub fn outline(value: &Json) -> String {
    let mut lines = String::new();
    write(&mut lines, 0, "", value.as_str());
    lines
}

fn write(out: &mut String, indent: usize, label: &str, json: &str) {
    let mut line = |indent: usize, parts: [&str; 2]| {
        let text = parts.iter().filter(|part| !part.is_empty()).copied().collect::<Vec<_>>().join(" ");
        out.extend((!text.is_empty()).then(|| format!("{}{text}\n", " ".repeat(indent))));
    };
    let deeper = indent + 2 * (usize::from(label.starts_with(ITEM)) + usize::from(label.ends_with(':')));
    let members = members(json).unwrap_or_default();
    match (&members[..], serde_json::from_str::<String>(json)) {
        ([], Ok(text)) if text.contains('\n') => {
            line(indent, [label, ""]);
            text.split('\n').for_each(|text| line(deeper, ["|", text]));
        }
        ([], Ok(text)) => line(indent, [label, Json::of(&text).as_str()]),
        ([], Err(_)) => line(indent, [label, json]),
        ([(key, value)], _) if label == ITEM && key != ITEM => {
            write(out, indent, &format!("{ITEM} {key}"), value.get())
        }
        _ => {
            line(indent, [label, ""]);
            members.iter().for_each(|(label, value)| write(out, deeper, label, value.get()));
        }
    }
}

/// The items of an array or the fields of an object, each with its label.
fn members(json: &str) -> Option<Vec<(String, &RawValue)>> {
    if json.starts_with('[') {
        let items: Vec<&RawValue> = serde_json::from_str(json).ok()?;
        return Some(items.into_iter().map(|item| (ITEM.to_owned(), item)).collect());
    }
    let label =
        |key: String| match !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || "_-".contains(c)) {
            true => format!("{key}:"),
            false => format!("{}:", Json::of(&key)),
        };
    let fields: BTreeMap<String, &RawValue> = serde_json::from_str(json).ok()?;
    Some(fields.into_iter().map(|(key, value)| (label(key), value)).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(json: &str) -> String {
        outline(&Json::parse(json).unwrap())
    }

    #[test]
    fn spelling_and_order_go_and_every_digit_stays() {
        let lines =
            of(r#"{"done":[{"reply":{"b":"\u00e9","a b":18446744073709551617}},{"card":"x\ny"},[]]}"#);
        let expected = "done:\n  * reply:\n      \"a b\": 18446744073709551617\n      b: \"é\"\n  * card:\n      | x\n      | y\n  * []\n";
        assert_eq!(lines, expected);
    }

    #[test]
    fn values_that_differ_have_outlines_that_differ() {
        let values = [
            "1",
            r#""1""#,
            "[1]",
            "[[1]]",
            "[1,1]",
            "[[1],1]",
            "[[1,1]]",
            "{}",
            "[]",
            r#"{"a":1}"#,
            r#"[{"a":1}]"#,
            r#"[{"a":{"b":1,"c":1}}]"#,
            r#"[{"a":{"b":1},"c":1}]"#,
            r#"[{"a":1},{"b":1}]"#,
            r#""\n""#,
            r#""\n\n""#,
            r#"" \n""#,
        ];
        assert_eq!(std::collections::BTreeSet::from(values.map(of)).len(), values.len());
    }
}
