//! Mutated text around secrets that overlap, whole and in pieces.

use flatrun_kernel::json::Json;

use super::Redactor;
use crate::mutate::{self, fuzz};

const SECRETS: [&str; 3] = ["abab", "ababé😀", "q\"\\q"];

fn redactor() -> Redactor {
    let mut redactor = Redactor::default();
    SECRETS.iter().for_each(|secret| redactor.learn(secret));
    redactor
}

fn shows_a_secret(text: &str) -> bool {
    SECRETS.iter().any(|secret| text.contains(secret))
}

#[test]
fn no_secret_is_left_in_text_however_it_is_split() {
    let redactor = redactor();
    fuzz(3000, |rng| {
        let good = mutate::pick(rng, &["aba ababé😀 ba", "abababab q\"\\q", "q\"\\q"]);
        let text = mutate::text(rng, good);
        let (mut stream, mut streamed, mut rest) = (redactor.stream(), String::new(), &text[..]);
        while !rest.is_empty() {
            let (chunk, more) = rest.split_at(rest.ceil_char_boundary(rng.usize(1..9)));
            streamed += &stream.push(chunk);
            rest = more;
        }
        streamed += &stream.finish();
        assert!(streamed == redactor.text(&text) && !shows_a_secret(&streamed), "{text:?}: {streamed:?}");
        streamed == text
    });
}

#[test]
fn no_secret_is_left_in_json_however_it_is_escaped() {
    let redactor = redactor();
    fuzz(3000, |rng| {
        let text = mutate::text(rng, r#"{"abab": ["x\u0061bab", "q\"\\q", 1], "\\": "ababé\ud83d\ude00"}"#);
        let Ok(json) = Json::parse(&text) else { return false };
        // Writing it out again takes the optional escapes away.
        let clean = redactor.json(json).read::<serde_json::Value>().unwrap_or_default().to_string();
        assert!(!clean.contains("abab") && !clean.contains(r#"q\"\\q"#), "{text}: {clean}");
        true
    });
}
