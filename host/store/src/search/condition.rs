//! One condition of a search, such as `status=overdue`, as the ranges of an index that meet it.

use std::ops::Range;

use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::json::Json;

use super::value::{self, MISSING, NULL, NUMBER, STRING, TEXT};

/// In order, and apart.
pub(super) type Ranges = Vec<Range<Vec<u8>>>;

#[derive(Clone, Debug)]
pub struct Condition {
    /// As it was written, which may be with its mapper's name.
    pub key: String,
    pub(super) ranges: Ranges,
    /// Whether each range has one value, so that its rows are in order of id.
    pub(super) is_equality: bool,
}

impl Condition {
    pub fn parse(text: &str) -> Result<Self> {
        let wrong = |why: &str| Error::Invalid(format!("the condition `{text:.200}` {why}"));
        let form = "must be a key, one of = != < <= > >=, and a value, as in `status=overdue`";
        let (key, rest) = text.split_at(text.find(['=', '!', '<', '>']).ok_or_else(|| wrong(form))?);
        let operator = ["!=", "<=", ">=", "=", "<", ">"].into_iter().find(|it| rest.starts_with(it));
        let (key, operator) = (key.trim(), operator.ok_or_else(|| wrong(form))?);
        let operand = rest[operator.len()..].trim();
        // An empty value is most often a variable that was not set, and `==` or `=>` a slip.
        if key.is_empty() || operand.is_empty() || operand.starts_with(['=', '<', '>']) {
            return Err(wrong(form));
        }
        let json = Json::parse(operand).ok().filter(|_| !operand.starts_with(['[', '{']));
        if json.is_none() && may_mean_more(operand, operator) {
            return Err(wrong(
                "has a value that may not be meant as plain text; give one condition at a time, write true, false and \
                 null in lower case, and put a string in double quotes if it has marks or spaces",
            ));
        }
        let string = json.as_ref().map_or(Some(operand.to_owned()), |json| json.read().ok());
        if string.as_deref().unwrap_or(operand).len() > STRING {
            return Err(Error::TooLarge(format!(
                "the value for `{key:.200}` is over the limit of {STRING} bytes"
            )));
        }
        let value = string.as_deref().map_or_else(|| value::sortable(operand.as_bytes()), value::text);
        let past = |value: &[u8]| [value, &[0xff]].concat();
        // On a command line, the number 42 and the string "42" look the same.
        let equal = [value.clone()].into_iter().chain(string.is_none().then(|| value::text(operand)));
        let equal = Vec::from_iter(equal.map(|value| value.clone()..past(&value)));
        let (first, end) = (vec![value[0]], vec![value[0] + 1]);
        let ranges = match operator {
            "=" => equal,
            "!=" => {
                let starts = [vec![NULL]].into_iter().chain(equal.iter().map(|range| range.end.clone()));
                let ends = equal.iter().map(|range| range.start.clone()).chain([vec![MISSING]]);
                starts.zip(ends).map(|(start, end)| start..end).collect()
            }
            _ if ![NUMBER, TEXT].contains(&value[0]) => {
                return Err(wrong("can compare only with a number or a string"));
            }
            "<" => vec![first..value],
            "<=" => vec![first..past(&value)],
            ">" => vec![past(&value)..end],
            _ => vec![value..end],
        };
        Ok(Self { key: key.to_owned(), ranges, is_equality: operator == "=" })
    }
}

/// Whether a bare value looks like SQL, Python or a pattern. As a string it would equal nothing, so `!=` would find all.
fn may_mean_more(value: &str, operator: &str) -> bool {
    let is_constant =
        value == "None" || ["true", "false", "null"].iter().any(|it| it.eq_ignore_ascii_case(value));
    let has_several = value.contains(|it: char| it.is_whitespace() || ",;|&*%".contains(it));
    is_constant
        || value.starts_with(['"', '\'', '`', '‘', '“', '„', '[', '{', '('])
        || value.contains(['=', '<', '>'])
        || (has_several && operator != "=")
}

pub(super) fn every_value() -> Ranges {
    vec![vec![NULL]..vec![MISSING]]
}

pub(super) fn intersection(one: &[Range<Vec<u8>>], other: &[Range<Vec<u8>>]) -> Ranges {
    let pairs = one.iter().flat_map(|one| other.iter().map(move |other| (one, other)));
    let shared =
        pairs.map(|(one, other)| (&one.start).max(&other.start).clone()..(&one.end).min(&other.end).clone());
    shared.filter(|range| !range.is_empty()).collect()
}
