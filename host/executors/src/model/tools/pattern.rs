//! Which regular expressions a server takes in a schema.

use std::sync::LazyLock;

use jsonschema::Validator;
use serde_json::json;

static SYNTAX: LazyLock<Validator> = LazyLock::new(|| {
    let options = jsonschema::options().should_validate_formats(true);
    options.build(&json!({"format": "regex"})).expect("this is a valid schema")
});

/// Whether the regex engines of JavaScript, Python and Rust all accept the pattern. Providers check patterns
/// with one of those.
pub(super) fn is_portable(pattern: &str) -> bool {
    let has_special_group = pattern.split("(?").skip(1).any(|group| !group.starts_with(':'));
    // To Python, `[\w-.]` is a range that starts at a class.
    let is_shared = |rest: &str| match rest.as_bytes() {
        [b'd' | b'D' | b's' | b'S' | b'w' | b'W', b'-', after, ..] => *after == b']',
        [b'u', b'{', ..] => false,
        [letter, ..] => !letter.is_ascii_alphanumeric() || b"bBdDsSwWfnrtvxu".contains(letter),
        [] => false,
    };
    !has_special_group && escapes(pattern).all(is_shared) && SYNTAX.is_valid(&pattern.into())
}

/// Whether llama.cpp can also turn it into a grammar.
pub(super) fn fits_a_grammar(pattern: &str) -> bool {
    let mut counts =
        pattern.split('{').skip(1).flat_map(|rest| rest.split('}').next().unwrap_or_default().split(','));
    pattern.starts_with('^')
        && pattern.ends_with('$')
        && !pattern.contains("(?")
        && escapes(pattern)
            .all(|rest| rest.starts_with(['.', '[', ']', '(', ')', '|', '{', '}', '*', '+', '?']))
        && counts.all(|count| !count.parse().is_ok_and(is_too_many_for_a_grammar))
}

/// A grammar spells out each repetition, and llama.cpp takes 2,000 of them, nested ones multiplied.
pub(super) fn is_too_many_for_a_grammar(count: f64) -> bool {
    count > 1000.0
}

/// What follows each backslash that starts an escape.
fn escapes(pattern: &str) -> impl Iterator<Item = &str> {
    let mut rest = pattern;
    std::iter::from_fn(move || {
        let escape = rest.split_once('\\')?.1;
        rest = escape.strip_prefix('\\').unwrap_or(escape);
        Some(escape)
    })
}
