//! Rewrites the strings, keys and numbers in JSON, and leaves the rest of its text as it is.

use std::collections::BTreeSet;

use crate::{Json, Result};

/// A number that `check` changes becomes a string.
pub(super) fn rewrite(json: &Json, mut check: impl FnMut(&str) -> Result<String>) -> Result<Json> {
    let (mut rest, mut written) = (json.as_str(), String::new());
    // The keys so far of each object that is open.
    let mut objects: Vec<BTreeSet<String>> = Vec::new();
    while let Some(first) = rest.chars().next() {
        let token;
        (token, rest) = rest.split_at(token_length(first, rest));
        match first {
            '"' | '-' | '0'..='9' => {
                let text: String = if first == '"' { serde_json::from_str(token)? } else { token.to_owned() };
                let mut checked = check(&text)?;
                if let Some(keys) = objects.last_mut().filter(|_| rest.trim_start().starts_with(':')) {
                    checked = unused_key(keys, &checked);
                }
                if checked != text {
                    written += Json::new(checked).as_str();
                    continue;
                }
            }
            '{' => objects.push(BTreeSet::new()),
            '}' => drop(objects.pop()),
            _ => {}
        }
        written += token;
    }
    Ok(Json(written))
}

fn token_length(first: char, text: &str) -> usize {
    let length = match first {
        '"' => {
            let mut is_escaped = true;
            let is_end = |byte| {
                let was_escaped = is_escaped;
                is_escaped = !was_escaped && byte == b'\\';
                !was_escaped && byte == b'"'
            };
            text.bytes().position(is_end).map(|end| end + 1)
        }
        '-' | '0'..='9' => text.find(|it| !matches!(it, '0'..='9' | '-' | '+' | '.' | 'e' | 'E')),
        other => Some(other.len_utf8()),
    };
    length.unwrap_or(text.len())
}

/// Two keys can become the same, and neither's value may be lost.
fn unused_key(keys: &mut BTreeSet<String>, wanted: &str) -> String {
    let (mut key, mut count) = (wanted.to_owned(), 1);
    while !keys.insert(key.clone()) {
        count += 1;
        key = format!("{wanted} ({count})");
    }
    key
}
