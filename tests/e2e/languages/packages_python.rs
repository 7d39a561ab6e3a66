//! Popular Python packages, inside a program. Run `make test-deps-packages-python` first.

use std::process::Command;

use super::*;

fn folder() -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/packages/python")
}

fn served() -> Served {
    Served::new(&format!("[[mapper]]\nname = 'p'\ncomponent = '{}/main.py'", folder().display()))
}

#[test]
fn python_packages_give_what_they_give_in_cpython() {
    let folder = folder();
    let native =
        Command::new(folder.join(".venv/bin/python")).args(["-B", "checks.py"]).current_dir(&folder).output();
    let native = native.expect("run `make test-deps-packages-python` first");
    assert!(native.status.success(), "{native:?}");
    let wanted: serde_json::Map<String, Value> = serde_json::from_slice(&native.stdout).unwrap();
    assert!(wanted.len() > 10 && !wanted.values().any(Value::is_null), "{wanted:?}");

    let served = served();
    for (name, value) in &wanted {
        assert_eq!(served.reply("s", "chat", &json!(name)), *value, "{name}");
    }
    assert_eq!(served.project.run(&["replay", "s"]).exits(0).line()["changed"], 0);
}

#[test]
fn python_packages_have_their_values_validated_as_bodies_and_kept_as_captured_values() {
    let order = |name: &str, price: i32| {
        json!({
            "customer": { "name": name, "credit": "1.50" }, "due": "2027-03-01T09:30:00+01:00",
            "coupons": ["12345678-1234-4678-9234-567812345678"],
            "lines": [{ "price": price, "link": "https://shop.example/a" }],
        })
    };
    let served = served();
    let back = json!([order("ann", 300), -5, "shop.example", true]);
    assert_eq!(served.reply("s", "order", &order("Ann", 3)), back);
    assert_says(&served.fault("order", &order("Ann", 0)), &["price", "greater than 0"]);
    assert_says(&served.fault("keep", &order("Ann", 3)), &["cannot write the Order", "30000", "main.py:"]);

    // The clocks go forward in the night between.
    let next_day = json!(["ZoneInfo", "2027-03-28T12:00:00+02:00"]);
    assert_eq!(served.reply("s", "zone", &json!("2027-03-27T11:00:00Z")), next_day);
}
