//! What the first version wrote and built. `scripts/make-fixtures` says what is in it.

use std::fs;
use std::path::PathBuf;

use super::*;

/// `name` starts with the folder of its version.
pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures").join(name)
}

pub fn unzipped(name: &str) -> Vec<u8> {
    let output = Command::new("gzip").arg("-dc").arg(fixture(name)).output().unwrap();
    assert!(output.status.success(), "{name}");
    output.stdout
}

pub fn unpack(name: &str, project: &Project) {
    let mut tar = Command::new("tar");
    tar.args(["--no-same-owner", "-xzf"]).arg(fixture(name)).current_dir(project.path(""));
    assert!(tar.status().unwrap().success());
}

/// With no store. `first_lines` go at the top of its config.
pub fn first_versions_files(first_lines: &str) -> Project {
    let project = Project::empty();
    for name in ["script.jsonl", "order.wasm"] {
        fs::copy(fixture("0.1").join(name), project.path(name)).unwrap();
    }
    let config = fs::read_to_string(fixture("0.1/flatrun.toml")).unwrap();
    project.write("flatrun.toml", first_lines.to_owned() + &config);
    project
}

fn first_version() -> Project {
    let project = first_versions_files("");
    unpack("0.1/store.tar.gz", &project);
    project
}

#[track_caller]
fn assert_replays(project: &Project) {
    let replayed = project.run(&["replay"]).exits(0).line();
    assert!(replayed["changed"] == 0 && replayed["runs"].as_u64() > Some(10), "{replayed}");
}

fn send(project: &Project, session: &str, topic: &str, id: &str, body: Value) -> Value {
    project.run(&["send", session, "--topic", topic, "--id", id, "--data", &body.to_string()]).line()
}

pub fn assert_goes_on(project: Project) {
    verify(&project);
    assert_replays(&project);
    let sessions = project.run(&["sessions"]).lines();
    assert_eq!(
        Value::from_iter(sessions.iter().map(|each| json!([each["session"], each["state"]]))),
        json!([["ada", "blocked"], ["late", "waiting"], ["open", "waiting"], ["paid", "idle"]])
    );

    let order = |status, paid| json!({ "status": status, "item": "tea", "price": 450, "paid": paid });
    assert_eq!(send(&project, "paid", "payment", "pay", json!({ "amount": 1 }))["reply"], order("paid", 450));
    assert_eq!(
        send(&project, "open", "payment", "rest", json!({ "amount": 250 }))["reply"],
        order("paid", 450)
    );

    let context = project.run(&["transcript", "ada"]).exits(0).stdout;
    assert!(context.contains("card") && context.contains("run it"), "{context}");
    let answer = project.run(&["approve", "ada"]).exits(0).line();
    assert!(answer["reply"].as_str().unwrap().contains("from the fixture"), "{answer}");

    let _host = project.serve(&[]);
    assert_eq!(project.await_record("late", "turn-ended", 1)["reply"], order("expired", 0));
    assert_eq!(project.await_record("ada", "turn-ended", 5)["reply"], "You said: and then this");
    verify(&project);
    assert_replays(&project);
}

#[test]
fn the_first_versions_store_opens_verifies_replays_and_goes_on() {
    assert_goes_on(first_version());
}

#[test]
fn the_first_versions_export_is_imported_and_goes_on() {
    let project = first_versions_files("");
    project.import(unzipped("0.1/export.jsonl.gz")).exits(0);
    assert_goes_on(project);
}

#[test]
fn the_first_versions_component_loads_and_runs() {
    let project = first_version();
    project.run(&["check", "order.wasm"]).exits(0);
    assert_eq!(
        send(&project, "new", "order", "1", json!({ "item": "jam", "price": 3 }))["status"],
        "waiting"
    );
    assert_eq!(send(&project, "new", "payment", "2", json!({ "amount": 3 }))["reply"]["status"], "paid");
}
