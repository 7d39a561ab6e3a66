//! JavaScript's `Intl` gives the same results in a program as under Node.js.

use std::process::Command;

use super::*;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/packages/intl");
/// 2023-12-31 at 23:30 in UTC, which is in 2024 in Berlin.
const NEW_YEARS_EVE: u64 = 1_704_065_400_000;

fn served() -> Served {
    let main = Path::new(FOLDER).join("main.ts").canonicalize().unwrap();
    Served::new(&format!("[[mapper]]\nname = 'p'\ncomponent = '{}'\n", main.display()))
}

#[test]
fn intl_gives_what_node_gives() {
    let script = "import { results } from './checks.js'; console.log(JSON.stringify(results()))";
    let mut node = Command::new("node");
    node.args(["--input-type=module", "--eval", script]).current_dir(FOLDER);
    let printed = node.env("TZ", "UTC").env("LC_ALL", "en_US.UTF-8").output().unwrap();
    assert!(printed.status.success(), "{printed:?}");
    let expected: serde_json::Map<String, Value> = serde_json::from_slice(&printed.stdout).unwrap();
    assert!(expected.len() > 400, "{expected:?}");

    let results = served().reply("s", "checks", &json!(null));
    for (check, value) in expected {
        assert_eq!(results[&check], value, "{check}");
    }
}

#[test]
fn a_call_that_needs_data_which_is_left_out_throws() {
    let reply = served().reply("s", "refusals", &json!(null));
    assert_eq!(reply["supported"], json!(["de-AT", "nb"]));
    let errors = reply["errors"].as_object().unwrap();
    assert!(!errors.is_empty());
    for (word, error) in errors {
        let error = error.as_str().unwrap();
        assert!(error.starts_with("RangeError: Intl has no data") && error.contains(word), "{word}: {error}");
    }
}

#[test]
fn a_format_made_at_the_top_level_works_in_every_run() {
    let served = served();
    assert_eq!(served.reply("s", "kept", &json!({ "ms": NEW_YEARS_EVE })), "1. Januar 2024");
    assert_eq!(served.reply("s", "kept", &json!({ "ms": 0 })), "1. Januar 1970");
}

#[test]
fn a_run_does_not_pay_for_the_tables_that_icu_builds_at_its_first_use() {
    let project = Project::new("[[mapper]]\nname = 'p'\ncomponent = 'main.js'\nfuel = 30_000_000\n");
    let call = "new Date(event.body).toLocaleString('de-DE', { timeZone: 'Europe/Berlin' })";
    project.write("main.js", format!("export const mapper = (cx, event) => cx.reply({call});"));
    assert_eq!(Served::of(project).reply("s", "date", &json!(NEW_YEARS_EVE)), "1.1.2024, 00:30:00");
}

/// Node 20 gives "24:30", "0:30 am", an error and "AM 12:30". Later releases give these.
#[test]
fn intl_follows_the_standard_where_node_20_does_not() {
    let served = served();
    for (locale, zone, hour12, expected) in [
        ("en-US", "Europe/Berlin", false, "00:30"),
        ("en-GB", "Europe/Berlin", true, "12:30 am"),
        ("en-GB", "+05:30", false, "05:00"),
        ("ko", "Europe/Berlin", true, "오전 12:30"),
    ] {
        let options = json!({ "timeZone": zone, "hour12": hour12, "timeStyle": "short" });
        let call = json!({ "ms": NEW_YEARS_EVE, "locale": locale, "options": options });
        assert_eq!(served.reply("s", "date", &call), expected);
    }
}

/// British Columbia has stayed on summer time since 2026, which ICU's own rules do not know.
#[test]
fn a_zone_follows_the_newest_rules() {
    let served = served();
    for (zone, expected) in [("America/Vancouver", "05:00 GMT-7"), ("America/Los_Angeles", "04:00 PST")] {
        let options = json!({ "timeZone": zone, "hourCycle": "h23", "hour": "2-digit", "minute": "2-digit", "timeZoneName": "short" });
        let call = json!({ "ms": 1_800_014_400_000_u64, "locale": "en-US", "options": options });
        assert_eq!(served.reply("s", "date", &call), expected);
    }
}

/// ICU's own rules have Moldova's clocks change at midnight in UTC, which has been an hour early since 2022.
#[test]
fn the_newest_rules_reach_back_to_2022() {
    let options = json!({ "timeZone": "Europe/Chisinau", "timeStyle": "short" });
    let call = json!({ "ms": 1_711_845_000_000_u64, "locale": "de", "options": options });
    assert_eq!(served().reply("s", "date", &call), "02:30");
}
