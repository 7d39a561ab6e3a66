//! No grant reaches the host's own files.

use super::*;

const DENIED: &str = "access";

fn guarding(paths: &[&str]) -> Rig {
    let rig = Rig::new(PROBE, ALL);
    rig.plugins.off_limits.set(paths.iter().map(|path| rig.path(path)).collect());
    rig.put("free", "free");
    rig
}

#[tokio::test]
async fn v7_a_file_is_out_of_reach_by_every_name() {
    let rig = guarding(&["conf/own"]);
    rig.put("conf/own", "the host's");
    rig.link("soft", "conf/own");
    rig.link("around", "conf");
    fs::hard_link(rig.path("conf/own"), rig.path("hard")).unwrap();
    for name in ["conf/own", "conf/../conf/./own", "around/own", "hard"] {
        for words in ["read @", "write @", "touch @", "unlink @", "rename @ b", "rename free @", "link @ b"] {
            rig.refuses(DENIED, &[&words.replace('@', name)]).await;
        }
    }
    rig.refuses(DENIED, &["read soft", "write soft", "touch soft", "rename conf b", "rename conf/ b"]).await;
    assert!(matches!(rig.probe("rename conf/. b").await, Attempt::Failed(_)));
    assert_eq!(rig.text("conf/own"), "the host's");
    for beside in ["write conf/other", "rename conf/other conf/moved", "enter conf", "stat conf/own"] {
        ok(rig.probe(beside).await);
    }
}

#[tokio::test]
async fn v7_a_folder_is_out_of_reach_with_all_that_it_holds() {
    let rig = guarding(&["store"]);
    rig.put("store/data/journal", "records");
    let _socket = std::os::unix::net::UnixListener::bind(rig.path("store/socket")).unwrap();
    rig.link("inner", "store/data");
    let inside = ["read store/data/journal", "read inner/journal", "write store/new", "stat store/data"];
    rig.refuses(DENIED, &inside).await;
    let entering = ["enter store", "enter store/.", "enter inner", "mkdir store/new", "rename store b"];
    rig.refuses(DENIED, &entering).await;
    rig.refuses(DENIED, &["unlink store/socket", "rename free store/socket", "link store/data/journal b"])
        .await;
    for granted in ["store", "store/data", "inner"] {
        let rig_within = Rig::new(PROBE, "read = { '/' = '{cwd}' }");
        rig_within.plugins.off_limits.set(vec![rig.path("store")]);
        let attempt = rig_within.probe_in(rig.path(granted), "read journal").await;
        assert_failed(attempt, "not-allowed", "the host's own");
    }
}

#[tokio::test]
async fn v7_what_does_not_exist_yet_cannot_be_made() {
    let rig = guarding(&["key", "build/out/program.wasm"]);
    rig.put("ready/out/program.wasm", "planted");
    rig.link("dangling", "key");
    let makes = ["write key", "write KEY", "write dangling", "mkdir key", "rename free key", "link free key"];
    rig.refuses(DENIED, &makes).await;
    rig.refuses(DENIED, &["mkdir build", "write build", "rename ready build"]).await;
    fs::create_dir(rig.path("build")).unwrap();
    rig.refuses(DENIED, &["rename ready/out build/out", "rmdir build", "rename ready build"]).await;
    assert!(!rig.path("key").exists() && !rig.path("build/out").exists());
}

#[tokio::test]
async fn v7_a_link_on_the_way_is_guarded_with_its_target() {
    let rig = guarding(&["current/program.wasm"]);
    rig.put("v1/real.wasm", "code");
    rig.link("v1/program.wasm", "real.wasm");
    rig.link("current", "v1");
    let changes = ["unlink current", "rename free current", "rename v1 v2", "unlink v1/program.wasm"];
    rig.refuses(DENIED, &changes).await;
    rig.refuses(DENIED, &["write v1/real.wasm", "read v1/real.wasm"]).await;
}

#[tokio::test]
async fn v7_no_config_is_planted_for_a_later_command_to_find() {
    let rig = guarding(&[]);
    rig.put("below/flatrun.toml", "another's");
    rig.refuses(DENIED, &["write flatrun.toml", "rename free flatrun.toml", "write below/flatrun.toml"])
        .await;
    assert_eq!(ok(rig.probe("read below/flatrun.toml").await), "another's");
}

#[tokio::test]
async fn no_plugin_reaches_a_protected_path_unless_a_grant_names_it() {
    let rig = guarding(&[]);
    for name in [".git/config", ".env", ".docker/config.json", "ready/settings.json"] {
        rig.put(name, "kept");
    }
    let changes =
        ["write .git/config", "rename .git b", "rename free .envrc", "unlink .env", "rename ready .claude"];
    rig.refuses(DENIED, &changes).await;
    rig.refuses(DENIED, &["read .env", "link .env b", "rename .docker b", "mkdir .vscode"]).await;
    for beside in ["write .git/index", "read .git/config", "rename ready done", "stat .env"] {
        ok(rig.probe(beside).await);
    }
    let granted = Rig::new(PROBE, &format!("{ALL}\nread = {{ '/.env' = '.env' }}"));
    granted.put(".env", "open");
    assert_eq!(ok(granted.probe("read .env").await), "open");
}
