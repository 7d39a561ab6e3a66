//! Seeded mutation of good input, for the fuzz tests of the kernel and of the host.
//!
//! `FLATRUN_FUZZ=from..to` picks the seeds. A failure prints its own.

#![allow(dead_code, reason = "each crate of tests uses a part")]

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use fastrand::Rng;
use serde_json::{Value, json};

/// What tends to mean something to a parser of JSON, TOML, lines or server-sent events.
#[rustfmt::skip]
const TOKENS: &[&str] = &[
    "\"", "'", "\\", "{", "}", "[", "]", ",", ":", "=", ".", "#", "*", "~", " ", "\t", "\n", "\r", "\r\n", "\n\n",
    "\0", "null", "true", "0", "-1", "1e999", "0.5", "nan", "inf", "4294967296", "9223372036854775807",
    "18446744073709551615", "18446744073709551616", "\"\"", "[]", "{}", "\\u0000", "\\ud800", "\\\"", "é", "😀",
    "\u{feff}", "\u{2028}", "data: ", "${",
];

/// The seeds that `variable` names, or else the usual ones.
pub fn seeds(variable: &str, usual: Range<u64>) -> Range<u64> {
    std::env::var(variable).map_or(usual, |seeds| {
        let (from, to) = seeds.split_once("..").expect("seeds are given as from..to");
        from.parse().unwrap()..to.parse().unwrap()
    })
}

/// Runs one seed, and if it fails, says how to run it again.
pub fn naming<T>(variable: &str, seed: u64, run: impl FnOnce() -> T) -> T {
    catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|panic| {
        eprintln!("failed with {variable}={seed}..{}", seed + 1);
        resume_unwind(panic)
    })
}

/// `case` says whether its input was taken. Mutations that are all taken, or all refused, test little.
#[track_caller]
pub fn fuzz(usual: u64, mut case: impl FnMut(&mut Rng) -> bool) {
    let seeds = seeds("FLATRUN_FUZZ", 0..usual);
    let count = seeds.clone().count();
    let taken =
        seeds.filter(|&seed| naming("FLATRUN_FUZZ", seed, || case(&mut Rng::with_seed(seed)))).count();
    println!("{taken} of {count} inputs were taken");
    assert!((count as u64) < usual || (1..count).contains(&taken), "{taken} of {count} inputs were taken");
}

pub fn pick<T: Clone>(rng: &mut Rng, among: &[T]) -> T {
    among[rng.usize(..among.len())].clone()
}

/// A few edits to the bytes, with no thought of what they mean.
pub fn bytes(rng: &mut Rng, good: &[u8]) -> Vec<u8> {
    let mut bytes = good.to_vec();
    for _ in 0..pick(rng, &[1, 1, 1, 2, 3, 8]) {
        let at = rng.usize(..=bytes.len());
        let span = at..bytes.len().min(at + pick(rng, &[1, 1, 2, 8, 64]));
        let token = pick(rng, TOKENS).as_bytes();
        let (span, new) = match rng.u8(..16) {
            0 => (at..bytes.len(), Vec::new()),
            1 => (at..at, token.repeat(pick(rng, &[127, 129, 3000]))),
            2 | 3 => (span, Vec::new()),
            4 | 5 => {
                let to = rng.usize(..=bytes.len());
                (to..to, bytes[span].to_vec())
            }
            6..=8 => {
                let span = at..bytes.len().min(at + 1);
                (span.clone(), bytes[span].iter().map(|byte| byte ^ (1 << rng.u8(..8))).collect())
            }
            9..=11 => (span, token.to_vec()),
            _ => (at..at, token.to_vec()),
        };
        bytes.splice(span, new);
    }
    bytes
}

pub fn text(rng: &mut Rng, good: &str) -> String {
    String::from_utf8_lossy(&bytes(rng, good.as_bytes())).into_owned()
}

/// Changes one place in `value`, mostly to an extreme of the same type, so that it gets past the parser.
pub fn value(rng: &mut Rng, value: &mut Value) {
    let deeper = rng.u8(..8) > 0;
    match value {
        Value::Array(items) if !items.is_empty() => {
            let at = rng.usize(..items.len());
            match rng.u8(..3) {
                _ if deeper => self::value(rng, &mut items[at]),
                0 => drop(items.remove(at)),
                1 => items.push(items[at].clone()),
                _ => rng.shuffle(items),
            }
        }
        Value::Object(fields) if !fields.is_empty() => {
            let key = rng.choice(fields.keys()).unwrap().clone();
            match rng.u8(..3) {
                _ if deeper => self::value(rng, &mut fields[&key]),
                0 => drop(fields.remove(&key)),
                1 => drop(fields.insert(string(rng), any(rng))),
                _ => fields[&key] = any(rng),
            }
        }
        Value::Bool(flag) if deeper => *flag = !*flag,
        Value::Number(_) if deeper => *value = number(rng).into(),
        Value::String(good) if deeper => *good = if rng.bool() { string(rng) } else { text(rng, good) },
        _ => *value = any(rng),
    }
}

/// JSON text with either its bytes or its values changed.
pub fn json(rng: &mut Rng, good: &str) -> Vec<u8> {
    match serde_json::from_str(good) {
        Ok(mut parsed) if rng.bool() => {
            (0..rng.u8(1..4)).for_each(|_| value(rng, &mut parsed));
            parsed.to_string().into_bytes()
        }
        _ => bytes(rng, good.as_bytes()),
    }
}

pub fn number(rng: &mut Rng) -> u64 {
    pick(rng, &[0, 1, 2, 3, 255, 65_536, u32::MAX.into(), 1 << 32, i64::MAX as u64, u64::MAX - 1, u64::MAX])
}

pub fn string(rng: &mut Rng) -> String {
    pick(rng, TOKENS).repeat(pick(rng, &[0, 1, 1, 1, 2, 128, 256, 257, 1025]))
}

fn any(rng: &mut Rng) -> Value {
    match rng.u8(..8) {
        0 => Value::Null,
        1 => rng.bool().into(),
        2 => number(rng).into(),
        3 => pick(rng, &[json!(-1), json!(0.5), json!(1e300)]),
        4 => string(rng).into(),
        5 => pick(rng, &[json!([]), json!({})]),
        6 => json!([any(rng)]),
        _ => (0..pick(rng, &[1, 100])).fold(any(rng), |inner, _| json!({ "a": inner })),
    }
}
