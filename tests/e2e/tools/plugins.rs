use super::*;

const PROBE: &str = "[plugin.probe]\ncomponent = '$GUESTS/probe.wasm'";

#[test]
fn the_config_of_init_is_a_coding_agent() {
    let project = Project::empty();
    project.run(&["init"]).exits(0);
    let (provider, model) = calling(vec![
        ("files_write", json!({ "path": "src/a.txt", "content": "helo" })),
        ("files_edit", json!({ "path": "src/a.txt", "old": "helo", "new": "hello" })),
        ("files_search", json!({ "text": "hello", "path": "src" })),
    ]);
    let config = project.read("flatrun.toml");
    project.configure(&format!("{}\n{model}", config.split_once("\n[model]").unwrap().0));
    assert_eq!(project.run(&["send", "s", "go"]).reply(), "done");
    let last = provider.requests().pop().unwrap();
    assert_eq!(last.last().text, "src/a.txt:1:hello");
    let file_tools = ["files_edit", "files_glob", "files_list", "files_read", "files_search", "files_write"];
    assert_eq!(last.tools[..6], file_tools);
    assert_eq!(last.tools[6..8], ["shell", "shell_jobs"]);
}

#[test]
fn v7_a_granted_folder_does_not_give_up_the_hosts_files() {
    let project = Project::puppet(
        "[plugin.probe]\ncomponent = 'probe.wasm'\nwrite = { '/' = '{cwd}' }\n[secrets]\nkey = { file = 'key' }",
    );
    project.write("probe.wasm", fs::read(guest("probe")).unwrap());
    let _host = project.serve(&[]);
    assert_eq!(seal(&project, "s", "probe_try", json!({ "do": ["write", "free"] })), json!({ "ok": null }));
    for words in [
        "read flatrun.toml",
        "write probe.wasm",
        "write key",
        "read .flatrun/format",
        "unlink .flatrun/socket",
    ] {
        assert_fails(
            seal(&project, "s", "probe_try", json!({ "do": Vec::from_iter(words.split(' ')) })),
            "access",
        );
    }
}

#[test]
fn v6_a_plugin_that_does_not_load_fails_only_its_own_work_until_it_is_mended() {
    let (project, _host) = Project::puppet("[plugin.probe]\ncomponent = 'probe.wasm'").served();
    let count = || seal(&project, "s", "probe_try", json!({ "do": ["count"] }));
    assert_fails(count(), "cannot load the plugin `probe`");
    assert_eq!(seal(&project, "s", "echo", json!(5)), json!({ "ok": 5 }));
    assert!(project.status("s")["problems"].to_string().contains("probe.wasm"));

    project.write("probe.wasm", fs::read(guest("probe")).unwrap());
    assert_eq!(count(), json!({ "ok": 1 }));
    assert!(!project.status("s").to_string().contains("probe.wasm"));
    project.write("probe.wasm", "broken");
    assert_eq!(count(), json!({ "ok": 1 }));
    assert!(project.status("s")["problems"].to_string().contains("the one before it goes on"));
}

#[test]
fn s1_a_stop_or_a_time_out_ends_a_plugin() {
    let (project, _host) = Project::puppet(&format!("{PROBE}\nfuel = 9_000_000_000_000_000_000")).served();
    for verb in ["spin", "sleep"] {
        let steps = json!({ "do": [spawn("probe_try", json!({ "do": [verb] }), json!([]))] });
        let sending = project.start(&["send", verb, "--data", &steps.to_string()]);
        project.await_record(verb, "work-started", 1);
        project.run(&["stop", verb]).exits(0);
        assert_eq!(sending.wait().exits(1).line()["status"], "stopped");
    }
    project.configure(&(project.read("flatrun.toml") + "\ntimeout_ms = 50"));
    assert_fails(seal(&project, "s", "probe_try", json!({ "do": ["sleep"] })), "timeout");
    project.reconfigure("= 50", "= 1000");
    assert_fails(seal(&project, "s", "probe_try", json!({ "do": ["sleep"] })), "started");
}

#[test]
fn c3_a_granted_secret_is_not_stored() {
    let project =
        Project::puppet(&format!("{PROBE}\nsecrets = ['key']\n[secrets]\nkey = {{ file = 'key' }}"));
    project.write("key", "sesame");
    assert_eq!(
        seal(&project, "s", "probe_try", json!({ "do": ["env"] })),
        json!({ "ok": { "KEY": "[redacted]" } })
    );
}

#[test]
fn check_sets_what_a_plugin_asks_beside_what_it_is_granted() {
    let project = Project::puppet(&format!("{PROBE}\nhosts = ['a.example']"));
    let report = project.run(&["check", guest("probe").to_str().unwrap()]).exits(0).line();
    assert!(report["plugin"] == "probe" && report["tools"] == json!(["probe_try"]), "{report}");
    assert_eq!(report["needs"][0], json!({ "what": "folders", "asked": true, "granted": [] }));
    assert_eq!(report["needs"][1], json!({ "what": "hosts", "asked": true, "granted": ["a.example"] }));
    assert_eq!(Project::empty().run(&["check", "builtin:files"]).exits(0).line()["needs"][1]["asked"], false);
}
