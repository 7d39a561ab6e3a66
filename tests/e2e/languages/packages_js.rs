//! Packages and the web's globals give the same results in a program as under Node.js.

use std::process::Command;

use super::*;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/packages/js");

fn assert_same_as_node(set: &str, least: usize) {
    let folder = Path::new(FOLDER).canonicalize().unwrap();
    assert!(folder.join("node_modules").exists(), "run `make test-deps-packages-js` first");
    let mut node = Command::new("node");
    let node = node.args(["node.js", set]).current_dir(&folder).env("TZ", "UTC").env("LC_ALL", "en_US.UTF-8");
    let printed = node.output().unwrap();
    assert!(printed.status.success(), "{printed:?}");
    let expected: serde_json::Map<String, Value> = serde_json::from_slice(&printed.stdout).unwrap();
    assert!(expected.len() >= least, "{expected:?}");

    let main = folder.join("main.ts");
    let served = Served::new(&format!("[[mapper]]\nname = 'p'\ncomponent = '{}'\n", main.display()));
    for (check, value) in expected {
        assert_eq!(served.reply("s", &check, &json!(null)), value, "{check}");
    }
}

#[test]
fn popular_packages_give_what_node_gives() {
    assert_same_as_node("checks", 16);
}

#[test]
fn the_globals_give_what_node_gives() {
    assert_same_as_node("globals", 13);
}

#[test]
fn dates_matches_and_stacks_are_as_in_node() {
    assert_same_as_node("engine", 6);
}
