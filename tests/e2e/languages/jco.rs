//! The output of a plain `jco componentize`, which `make jco` builds from `tests/guests/jco`.

use super::*;

#[test]
fn a_stock_javascript_component_is_a_mapper_that_replays_and_cannot_fetch() {
    let served = Served::new(&mapper("jco", ""));
    let checked = served.project.run(&["check", &component("jco")]).exits(0).line();
    assert_says(&checked, &["wasi:http/outgoing-handler@0.2"]);

    let [first, second] = [2, 3].map(|number| served.reply("s", "chat", &json!(number)));
    assert_eq!((&first["total"], &second["total"]), (&json!(2), &json!(5)));
    assert_ne!(first["token"], second["token"]);
    assert_ne!(first["random"], second["random"]);
    let replayed = served.project.run(&["replay", "s"]).exits(0).line();
    assert_eq!((&replayed["runs"], &replayed["changed"]), (&json!(2), &json!(0)));

    assert_says(&served.fault("fetch", &json!("http://flatrun.invalid/")), &["spawn `http` work"]);
}
