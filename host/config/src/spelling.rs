//! Messages about a misspelt or unknown name.

/// Suggests the nearest of `known`, or lists them all if none is near.
pub(super) fn advice(wrong: &str, known: &[&str]) -> String {
    let lower = wrong.to_lowercase();
    let scored = known.iter().map(|name| (strsim::jaro_winkler(&lower, &name.to_lowercase()), name));
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((score, nearest)) if score > 0.8 => format!("did you mean `{nearest}`?"),
        Some(_) => format!("expected `{}`", known.join("`, `")),
        None => "there is none to choose from".to_owned(),
    }
}

/// Quotes a wrong value only if it looks like a word, and so not like a key pasted in the wrong place.
pub(super) fn mention(value: &str) -> String {
    let is_word = value.len() <= 24 && value.chars().all(|c| c.is_ascii_alphabetic() || "-_:. ".contains(c));
    if is_word { format!("`{value}`") } else { "this value".to_owned() }
}
