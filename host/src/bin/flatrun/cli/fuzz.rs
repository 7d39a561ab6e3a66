//! Mutated JSON Lines.

use flatrun::text::mend_json;
use serde_json::Value;

use super::lines;
use crate::mutate::{self, fuzz};

#[test]
fn each_line_of_a_file_gives_its_value_or_the_file_is_refused_with_a_line() {
    let good = "\u{feff}{\"a\": [1, 2.5, null]}\r\n\n  \"é \\n\"\n[{\"b\": true}]\n7";
    fuzz(5000, |rng| {
        let bytes = mutate::bytes(rng, good.as_bytes());
        let read = lines::read("f", &bytes[..]);
        match &read {
            Ok(values) => {
                let lines = str::from_utf8(&bytes).unwrap().lines();
                let lines = lines.map(|line| line.trim_start_matches('\u{feff}').trim_end());
                let expected = lines
                    .filter(|line| !line.is_empty())
                    .map(|line| serde_json::from_str::<Value>(&mend_json(line)));
                assert!(values.iter().map(|value| value.read().ok()).eq(expected.map(Result::ok)));
            }
            Err(error) => assert!(error.to_string().starts_with("f, line "), "{error}"),
        }
        read.is_ok()
    });
}
