//! Finds where a value differs from a pattern. What the pattern leaves open is left out of the report.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Map, Value};

use super::pattern::Pattern;

#[derive(Serialize)]
pub struct Difference {
    /// A key of `expect`. If a part of its value is matched, the path to the difference follows.
    pub what: String,
    pub expected: Value,
    pub got: Value,
}

/// `got` is `None` where there is no value.
pub(super) fn differences(what: &str, pattern: &Pattern, got: Option<&Value>) -> Vec<Difference> {
    let differs = |expected, got| vec![Difference { what: what.to_owned(), expected, got }];
    match (pattern, got.unwrap_or(&Value::Null)) {
        (Pattern::Exact(expected), got) if expected == got => Vec::new(),
        (Pattern::Exists(exists), _) if *exists == got.is_some() => Vec::new(),
        (Pattern::HasText(part), Value::String(whole)) if whole.contains(part) => Vec::new(),
        (Pattern::Table { members, partial }, Value::Object(got)) => of_table(what, members, *partial, got),
        (Pattern::List(items), Value::Array(got)) if items.len() == got.len() => {
            let pairs = items.iter().zip(got).enumerate();
            pairs
                .flat_map(|(at, (item, got))| differences(&format!("{what}[{at}]"), item, Some(got)))
                .collect()
        }
        (Pattern::List(items), Value::Array(got)) => {
            let got = got.iter().enumerate().map(|(at, got)| trimmed(items.get(at), got));
            differs(pattern.shown(), got.collect())
        }
        (Pattern::HasItems(items), Value::Array(got)) => {
            let each = missing_items(items, got).into_iter().map(|item| Difference {
                what: format!("{what}, some item"),
                expected: Value::Array(vec![item.shown()]),
                got: got.iter().map(|got| trimmed(Some(item), got)).collect(),
            });
            each.collect()
        }
        (_, got) => differs(pattern.shown(), got.clone()),
    }
}

/// One difference for the keys that are missing or unwanted, and then those within the values.
fn of_table(
    what: &str,
    members: &BTreeMap<String, Pattern>,
    partial: bool,
    got: &Map<String, Value>,
) -> Vec<Difference> {
    let (mut missing, mut unwanted, mut within) = (Map::new(), Map::new(), Vec::new());
    for (key, pattern) in members {
        match (pattern, got.get(key)) {
            (Pattern::Exists(false), None) => {}
            (Pattern::Exists(false), Some(got)) => drop(unwanted.insert(key.clone(), got.clone())),
            (_, None) => drop(missing.insert(key.clone(), pattern.shown())),
            (_, got) => within.extend(differences(&format!("{what}.{}", shown_key(key)), pattern, got)),
        }
    }
    for (key, value) in got.iter().filter(|(key, _)| !members.contains_key(*key)) {
        if !partial {
            unwanted.insert(key.clone(), value.clone());
        } else if !missing.is_empty() {
            // A key that is missing is often one of these, misspelt.
            unwanted.insert(key.clone(), "…".into());
        }
    }
    if !missing.is_empty() || !unwanted.is_empty() {
        within
            .insert(0, Difference { what: what.to_owned(), expected: missing.into(), got: unwanted.into() });
    }
    within
}

fn shown_key(key: &str) -> String {
    let is_bare = !key.is_empty() && key.chars().all(|it| it.is_ascii_alphanumeric() || "_-".contains(it));
    if is_bare { key.to_owned() } else { format!("{key:?}") }
}

/// The patterns that are left over when as many as possible each have an item of their own.
fn missing_items<'a>(patterns: &'a [Pattern], items: &[Value]) -> Vec<&'a Pattern> {
    let fitting = |pattern| {
        (0..items.len()).filter(|at| differences("", pattern, Some(&items[*at])).is_empty()).collect()
    };
    let fits: Vec<Vec<usize>> = patterns.iter().map(fitting).collect();
    let mut owners = vec![None; items.len()];
    let missing =
        (0..patterns.len()).filter(|at| !assign(*at, &fits, &mut owners, &mut vec![false; items.len()]));
    missing.map(|at| &patterns[at]).collect()
}

/// Gives a pattern an item that it fits. If that item has an owner, the owner must find another.
fn assign(pattern: usize, fits: &[Vec<usize>], owners: &mut [Option<usize>], tried: &mut [bool]) -> bool {
    for &item in &fits[pattern] {
        if !std::mem::replace(&mut tried[item], true)
            && owners[item].is_none_or(|owner| assign(owner, fits, owners, tried))
        {
            owners[item] = Some(pattern);
            return true;
        }
    }
    false
}

/// `got` without the keys that `pattern` leaves open. A part that fits is shown as its pattern, so as no change.
fn trimmed(pattern: Option<&Pattern>, got: &Value) -> Value {
    if let Some(fitting) = pattern.filter(|pattern| differences("", pattern, Some(got)).is_empty()) {
        return fitting.shown();
    }
    let (Some(Pattern::Table { members, partial }), Value::Object(got)) = (pattern, got) else {
        return got.clone();
    };
    let named = got.iter().filter(|(key, _)| !partial || members.contains_key(*key));
    named.map(|(key, value)| (key.clone(), trimmed(members.get(key), value))).collect()
}
