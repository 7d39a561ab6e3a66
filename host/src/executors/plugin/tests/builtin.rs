//! `builtin:files`, as it is shipped.

use std::os::unix::fs::PermissionsExt;

use super::*;

fn files(keys: &str) -> Rig {
    Rig::new("host/builtin/files.wasm", keys)
}

#[tokio::test]
async fn only_the_reads_are_regeneratable() {
    let rig = files("");
    let tools: Vec<_> = rig.plugin.tools.iter().map(|tool| (&*tool.spec.name, tool.regeneratable)).collect();
    assert_eq!(
        tools,
        [("p_read", true), ("p_write", false), ("p_edit", false), ("p_list", true), ("p_search", true)]
    );
    assert_failed(rig.call("p_list", json!({})).await, "error", "not in a granted folder");
}

#[tokio::test]
async fn a_file_is_written_edited_and_read() {
    let rig = files("write = { '{cwd}' = '{cwd}' }");
    ok(rig.call("p_write", json!({ "path": "src/é/run.sh", "content": "one\na long second line\n" })).await);
    let path = rig.path("src/é/run.sh");
    fs::set_permissions(&path, fs::Permissions::from_mode(0o750)).unwrap();
    ok(rig.call("p_edit", json!({ "path": path, "old": "a long second line", "new": "two" })).await);
    assert_eq!(ok(rig.call("p_read", json!({ "path": "src/../src/é/run.sh" })).await), "one\ntwo\n");
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o750);

    assert_failed(
        rig.call("p_edit", json!({ "path": path, "old": "o", "new": "" })).await,
        "error",
        "2 times",
    );
    assert_failed(rig.call("p_read", json!({ "file": "a" })).await, "invalid-input", "unknown field");
    rig.put("binary", [0xff, 0]);
    for (path, why) in
        [("src", "is a folder"), ("none", "no such"), ("binary", "not UTF-8"), ("../a", "grants")]
    {
        assert_failed(rig.call("p_read", json!({ "path": path })).await, "error", why);
    }
    assert_eq!(rig.text("src/é/run.sh"), "one\ntwo\n");
}

#[tokio::test]
async fn a_folder_is_listed_and_searched_but_for_what_is_the_hosts() {
    let rig = files("read = { '/work' = '.' }");
    rig.put("b.rs", "\u{feff}fn Needle()\r\n");
    rig.put("a/c.md", "hay\na needle\n");
    rig.put(".git/d", "needle");
    rig.put("own/key", "needle");
    rig.plugins.keep_out_of(vec![rig.path("own")]);
    assert_eq!(ok(rig.call("p_list", json!({ "depth": 2 })).await), ".git/\na/\na/c.md\nb.rs\nown/");
    let search = |input| rig.call("p_search", input);
    assert_eq!(ok(search(json!({ "text": "needle" })).await), "a/c.md:2:a needle");
    let loosely = json!({ "text": "NEEDLE", "ignore_case": true, "suffix": ".rs", "path": "/work" });
    assert_eq!(ok(search(loosely).await), "/work/b.rs:1:fn Needle()");
    assert_failed(rig.call("p_read", json!({ "path": "own/key" })).await, "error", "out of reach");
    assert_failed(rig.call("p_write", json!({ "path": "b.rs", "content": "" })).await, "error", "grants");
}

#[tokio::test]
async fn a_search_of_a_large_tree_stops_and_says_so_before_its_fuel_is_spent() {
    let rig = files("read = { '/' = '.' }");
    let text = "Some ordinary text, with a café in it.\n".repeat(100_000);
    (0..12).for_each(|name| rig.put(&name.to_string(), &text));
    for input in [
        json!({ "text": "absent" }),
        json!({ "text": "Absent", "ignore_case": true }),
        json!({ "text": "Été", "ignore_case": true }),
        json!({ "text": "text" }),
    ] {
        let found = ok(rig.call("p_search", input).await);
        assert!(found.as_str().unwrap().contains("stopped at a limit"));
    }
}
