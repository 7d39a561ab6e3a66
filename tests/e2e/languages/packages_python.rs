//! Popular Python packages, inside a program. Run `make test-deps-packages-python` first.

use std::process::Command;

use super::*;

#[test]
fn python_packages_give_what_they_give_in_cpython() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/packages/python");
    let native =
        Command::new(folder.join(".venv/bin/python")).args(["-B", "checks.py"]).current_dir(&folder).output();
    let native = native.expect("run `make test-deps-packages-python` first");
    assert!(native.status.success(), "{native:?}");
    let wanted: serde_json::Map<String, Value> = serde_json::from_slice(&native.stdout).unwrap();
    assert!(wanted.len() > 10 && !wanted.values().any(Value::is_null), "{wanted:?}");

    let served = Served::new(&format!("[[mapper]]\nname = 'p'\ncomponent = '{}/main.py'", folder.display()));
    for (name, value) in &wanted {
        assert_eq!(served.reply("s", "chat", &json!(name)), *value, "{name}");
    }
    assert_eq!(served.project.run(&["replay", "s"]).exits(0).line()["changed"], 0);
}
