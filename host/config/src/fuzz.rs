//! The manual's own examples, mutated.

use super::*;
use crate::mutate::{self, fuzz, pick};

const PAGES: [&str; 8] = [
    include_str!("../../../docs/config.md"),
    include_str!("../../../docs/hooks.md"),
    include_str!("../../../docs/mcp.md"),
    include_str!("../../../docs/models.md"),
    include_str!("../../../docs/plugins.md"),
    include_str!("../../../docs/queues.md"),
    include_str!("../../../docs/schedules.md"),
    include_str!("../../../docs/search.md"),
];
const MAPPER: &str = "\n[[mapper]]\nname = 'last'\ncomponent = 'a.wasm'\n";

/// Each is valid TOML, so that it reaches the config's own checks.
#[rustfmt::skip]
const VALUES: &[&str] = &[
    "0", "-1", "9223372036854775807", "0xff", "1e999", "nan", "0.5", "true", "''", "'é'", "'*'", "'~'", "'builtin:'",
    "\"\\u0000\"", "[]", "['']", "['a', 'a']", "[1, 'a']", "[[]]", "[{}]", "{}", "{ a.b = nan }", "{ env = '' }",
    "1979-05-27", "07:32:00",
];

fn examples() -> Vec<String> {
    let blocks = PAGES.iter().flat_map(|page| page.split("```toml\n").skip(1));
    blocks.map(|block| format!("{}{MAPPER}", block.split("```").next().unwrap())).collect()
}

#[test]
fn a_config_is_taken_or_refused_with_a_line_that_it_has() {
    let examples = examples();
    fuzz(3000, |rng| {
        let good = pick(rng, &examples);
        let mut lines: Vec<String> = good.lines().map(str::to_owned).collect();
        let (at, other) = (rng.usize(..lines.len()), rng.usize(..lines.len()));
        match (rng.u8(..5), lines[at].split_once('=')) {
            (0 | 1, Some((key, _))) => lines[at] = format!("{key}= {}", pick(rng, VALUES)),
            (2, _) => lines.swap(at, other),
            _ => lines[at] = mutate::text(rng, &lines[at]),
        }
        let text = lines.join("\n");
        let parsed = Config::parse(&text, Path::new("/project"));
        match &parsed {
            Ok(config) => assert!(config.store.is_absolute() && !config.mappers.is_empty()),
            Err(error) => {
                assert!(
                    !error.cause.is_empty() && error.line.unwrap_or(1) <= text.split('\n').count(),
                    "{error}"
                )
            }
        }
        parsed.is_ok()
    });
}

#[test]
fn a_host_pattern_that_is_taken_reads_back_the_same() {
    fuzz(3000, |rng| {
        let good = pick(rng, &["api.example:443", "*.bücher.example", "[::1]:80", "*:8080", "127.0.0.1"]);
        let Some(pattern) = hosts::HostPattern::parse(&mutate::text(rng, good)) else { return false };
        assert_eq!(hosts::HostPattern::parse(&pattern.to_string()), Some(pattern));
        true
    });
}
