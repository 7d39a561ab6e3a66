//! A length of time such as `30d`.

use std::time::Duration;

const UNITS: [(char, u64); 4] = [('s', 1), ('m', 60), ('h', 3600), ('d', 86_400)];

/// The error is worded to follow the name of the key or flag.
pub fn parse_age(text: &str) -> Result<Duration, &'static str> {
    let seconds =
        |&(unit, seconds): &(char, u64)| text.strip_suffix(unit)?.parse::<u64>().ok()?.checked_mul(seconds);
    let age = UNITS.iter().find_map(seconds).filter(|seconds| *seconds > 0).map(Duration::from_secs);
    age.ok_or("must be a whole number above 0 and then s, m, h or d, such as \"30d\"")
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_age_has_one_number_and_one_unit() {
        let seconds = |text| super::parse_age(text).ok().map(|age| age.as_secs());
        assert_eq!(["2s", "2m", "2h", "2d"].map(seconds), [2, 120, 7200, 172_800].map(Some));
        for text in ["", "30", "d", "0d", "-1d", "1.5h", "1h30m", "1M", "30 d", "999999999999999999d"] {
            assert_eq!(seconds(text), None, "{text}");
        }
    }
}
