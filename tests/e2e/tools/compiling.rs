//! A host that starts with a large plugin which it has yet to compile.

use super::*;
use crate::projects::compiling::{serve, slow};

const CONFIG: &str = "[[mapper]]\nname = 'quick'\ncomponent = '$GUESTS/steps.wasm'\ntopics = ['quick']\n\
                      [[mapper]]\nname = 'p'\ncomponent = '$GUESTS/puppet.wasm'\ntopics = ['chat']\nallow = ['big_*']\n\
                      [plugin.big]\nregeneratable = true\n";

#[test]
fn other_programs_go_on_and_the_plugins_own_work_is_neither_abandoned_nor_timed() {
    let project = Project::new(&format!("{CONFIG}component = '$GUESTS/probe.wasm'"));
    let doomed = project.serve(&[]);
    let steps = json!({ "do": [spawn("big_try", json!({ "do": ["sleep"] }), json!([]))] });
    project.run(&["send", "s", "--no-wait", "--data", &steps.to_string()]).exits(0);
    project.await_record("s", "work-started", 1);
    drop(doomed);

    project.write("big.wasm", slow("probe"));
    project.configure(&format!("{CONFIG}component = 'big.wasm'\ntimeout_ms = 1000"));
    let _host = serve(&project);
    let sum = project.run(&["send", "other", "--topic", "quick", "--data", r#"{"chain": 3}"#]);
    assert_eq!(sum.reply(), 3);
    assert_eq!(project.records("s", "work-started").len(), 1);
    assert_eq!(project.status("other")["compiling"], json!(["big"]));

    // The plugin prints this as it begins, so the second attempt had code to run.
    assert_fails(project.await_record("s", "work-sealed", 1)["seal"].take(), "started");
    assert_eq!(project.records("s", "work-started").len(), 2);
}
