//! A config or component that is half written or broken.

use std::fs::{self, File};
use std::io::Write;

use super::*;

const FIRST: &str = "[[mapper]]\nname = 'first'\ncomponent = 'p.wasm'\ntopics = ['other']\n";
const SECOND: &str = "[[mapper]]\nname = 'second'\ncomponent = 'p.wasm'\ntopics = ['chat']\n";

fn project() -> Project {
    let project = Project::new(&format!("{FIRST}{SECOND}"));
    project.write("p.wasm", fs::read(guest("puppet")).unwrap());
    project
}

#[test]
#[cfg(target_os = "linux")]
fn a_config_that_is_written_in_place_is_taken_up_only_once_it_is_closed() {
    let (project, _host) = project().served();
    let settings = || project.tell("s", json!(["reply-env"])).reply()["settings"].take();
    let mut writer = File::create(project.path("flatrun.toml")).unwrap();
    writer.write_all(FIRST.as_bytes()).unwrap();
    assert_eq!(settings(), json!({}));
    assert_says(&project.status("s")["problems"], &["a writer still has it open"]);

    writer.write_all(format!("{SECOND}settings.new = true").as_bytes()).unwrap();
    assert_eq!(settings(), json!({}));
    drop(writer);
    wait_until("the new config", || settings() == json!({ "new": true }));
    assert_eq!(project.status("s")["problems"], json!([]));
}

#[test]
#[cfg(target_os = "linux")]
fn a_component_that_is_written_in_place_is_taken_up_only_once_it_is_closed() {
    let (project, _host) = project().served();
    let mut writer = File::create(project.path("p.wasm")).unwrap();
    writer.write_all(&fs::read(guest("steps")).unwrap()).unwrap();
    assert_eq!(project.tell("s", json!([{ "reply": "old" }])).reply(), "old");
    drop(writer);
    wait_until("the new code", || project.status("s")["problems"] == json!([]));
    assert_eq!(project.run(&["send", "s", "--data", r#"{"chain": 4}"#]).reply(), 6);
}

#[test]
fn v6_a_host_starts_on_the_stored_code_of_a_broken_component_but_not_on_a_broken_config() {
    let project = project();
    project.tell("s", json!([])).exits(0);
    project.write("p.wasm", "not a component");
    let host = project.serve(&[]);
    assert_eq!(project.tell("s", json!([{ "reply": "old" }])).reply(), "old");
    drop(host);

    project.configure(&format!("{FIRST}{SECOND}topcs = []"));
    assert_says(&project.run(&["serve"]).exits(2).line()["message"], &["line 9"]);
}
