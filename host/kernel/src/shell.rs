//! The input of `shell`. The approval gate, the executor and the fronts all read it here, so that what a
//! person approves is what runs.

use std::path::PathBuf;

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::json::Json;
use crate::lenient;

/// The aliases are the names that other agents' tools have taught models.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Input {
    #[serde(alias = "cmd", deserialize_with = "command")]
    pub command: String,
    /// Relative to the session's folder.
    #[serde(default, alias = "workdir", alias = "working_directory", alias = "directory")]
    pub cwd: Option<PathBuf>,
    /// Asks to run outside the sandbox.
    #[serde(default, deserialize_with = "lenient::flag")]
    pub outside: bool,
    /// For the person who is asked.
    #[serde(default, alias = "justification")]
    pub reason: Option<String>,
    /// Asks for a result while the command still runs.
    #[serde(
        default,
        alias = "run_in_background",
        alias = "is_background",
        deserialize_with = "lenient::flag"
    )]
    pub background: bool,
    #[serde(default, deserialize_with = "lenient::number")]
    timeout_ms: Option<u64>,
    #[serde(default, deserialize_with = "lenient::number")]
    timeout: Option<u64>,
    #[serde(default)]
    description: Option<String>,
}

impl Input {
    /// The error says what is wrong with it.
    pub fn read(input: &Json) -> Result<Self, String> {
        // Serde would also take an array, by position.
        if !input.as_str().starts_with('{') {
            return Err("the input must be a JSON object".into());
        }
        let mut input: Self = input.read().map_err(|error| error.to_string())?;
        if input.command.contains('\0') {
            return Err("`command` holds a NUL character".into());
        }
        input.reason = input.reason.or(input.description.take());
        Ok(input)
    }

    /// The caller's own bound on the command. It can shorten the work's time-out, and never lengthens it.
    pub fn timeout_ms(&self) -> Option<u64> {
        // Models give `timeout` in either unit. Under 1000, or as whole minutes such as 1800, it is in seconds.
        let is_seconds =
            |time: u64| time < 1000 || (time <= 7200 && time.is_multiple_of(60) && !time.is_multiple_of(500));
        let either = self.timeout.map(|time| if is_seconds(time) { time * 1000 } else { time });
        self.timeout_ms.or(either).filter(|&ms| ms > 0)
    }
}

/// A list is a program and its arguments. A list of one is a command line.
fn command<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    let wrong = || D::Error::custom("`command` must be a string");
    match Value::deserialize(from)? {
        Value::String(line) => Ok(line),
        Value::Array(words) => {
            let words: Vec<_> = words.iter().map(Value::as_str).collect::<Option<_>>().ok_or_else(wrong)?;
            match words[..] {
                [line] => Ok(line.to_owned()),
                // Refuse a list that may be several command lines, or that has operators, since it is
                // ambiguous.
                [program, ..] if is_plain(program) && !words.iter().any(|word| OPERATORS.contains(word)) => {
                    Ok(words.into_iter().map(quoted).collect::<Vec<_>>().join(" "))
                }
                _ => Err(wrong()),
            }
        }
        _ => Err(wrong()),
    }
}

const OPERATORS: &[&str] = &["&&", "||", "|", "&", ">", ">>", "<", "2>&1"];

fn is_plain(word: &str) -> bool {
    !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "_-./:,+@".contains(c))
}

/// `word` as a shell would read it back, in quotes if it needs them.
pub fn quoted(word: &str) -> String {
    if is_plain(word) { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(input: Value) -> Result<Input, String> {
        Input::read(&input.into())
    }

    #[test]
    fn a_near_miss_is_taken() {
        let input = read(json!({
            "cmd": ["bash", "-lc", "echo it's"], "workdir": "a", "run_in_background": "True",
            "outside": null, "description": "why", "timeout": "30",
        }))
        .unwrap();
        assert_eq!(input.command, r"bash -lc 'echo it'\''s'");
        assert_eq!((input.background, input.outside, input.timeout_ms()), (true, false, Some(30_000)));
        assert_eq!((input.cwd, input.reason), (Some("a".into()), Some("why".into())));
        for (timeout, ms) in [(5000, 5000), (3000, 3000), (1800, 1_800_000)] {
            let input = read(json!({ "command": ["ls -l"], "timeout": timeout })).unwrap();
            assert_eq!(input.timeout_ms(), Some(ms));
        }
    }

    #[test]
    fn what_could_mean_two_things_is_refused() {
        for input in [
            json!({ "command": "a", "cmd": "b" }),
            json!({ "command": ["cd a", "ls"] }),
            json!({ "command": ["ls", "|", "wc"] }),
            json!({ "command": [] }),
            json!({ "command": "a", "outside": "perhaps" }),
            json!({ "command": "a", "stdin": "b" }),
            json!(["a"]),
        ] {
            assert!(read(input.clone()).is_err(), "{input}");
        }
    }
}
