//! `build`: what it says when it cannot, and the edit loop.

use std::os::unix::fs::PermissionsExt;

use super::*;

const SUM: &str = "+ message.body.add";

/// With a PATH that has only these commands, each a shell script.
fn build_with(language: &str, commands: &[(&str, &str)]) -> String {
    let project = Project::empty();
    project.run(&["new", language, "demo"]).exits(0);
    for (name, script) in commands {
        project.write(name, format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(project.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let mut command = project.command(&["build", "demo"]);
    command.env("PATH", project.path(""));
    finish(command).exits(1).stderr
}

#[test]
fn a_missing_toolchain_is_told_with_what_to_install() {
    assert_says(&build_with("rust", &[]), &["`cargo` is not on the PATH", "https://rustup.rs"]);
    let no_target = build_with("rust", &[("cargo", "true"), ("rustc", "echo /nowhere")]);
    assert_says(&no_target, &["rustup target add wasm32-unknown-unknown"]);
    assert_says(&build_with("go", &[]), &["`go` is not on the PATH", "https://go.dev/dl"]);
    if !Path::new("/opt/wasi-sdk").exists() {
        assert_says(&build_with("c", &[("clang", "exit 1")]), &["WASI_SDK_PATH", "apt install clang-16"]);
    }
}

#[test]
fn what_a_compiler_prints_keeps_its_colours_and_cannot_drive_the_terminal() {
    let prints = r"printf '\033[31mred\033[0m \033[2J\033]0;title\007\377\r\nlast'";
    let shown = "\x1b[31mred\x1b[0m \\u{1b}[2J\\u{1b}]0;title\\u{7}\u{fffd}\nlast\n";
    let fails = |stream| format!("[ $1 = --version ] && exit; {prints} >&{stream}; exit 1");
    assert_says(&build_with("rust", &[("cargo", &fails(2)), ("rustc", "echo /")]), &[shown, "build again"]);
    for stream in [1, 2] {
        assert_says(
            &build_with(
                "c",
                &[("clang", &format!("[ $2 = -mexec-model=reactor ] && exit; {}", fails(stream)))],
            ),
            &[shown],
        );
    }
}

#[test]
fn a_config_with_nothing_to_build_says_so() {
    for args in [&["build"][..], &["build", "--watch"]] {
        assert_says(&Project::puppet("").run(args).exits(2).stderr, &["no [build] table", "flatrun new"]);
    }
    let slip = Project::puppet("[build]\nlanguage = 'rust'\ncomponent = 'src/lib.rs'");
    assert_says(&slip.run(&["build"]).exits(2).stderr, &["line 7", "must end in `.wasm`"]);
}

#[test]
fn a_failed_build_leaves_the_last_component() {
    let shop = Workshop::new("rust", "mapper");
    // As in a fresh clone.
    fs::remove_dir_all(shop.project.path("demo/build")).unwrap();
    assert_says(&shop.run(&["send", "s", "early"]).exits(2).stderr, &["run `flatrun build` first"]);
    shop.run(&["build"]).exits(0);
    shop.edit("src/lib.rs", SUM, "+ message.body.sum");
    assert_says(&shop.run(&["build"]).exits(1).stderr, &["src/lib.rs:", "no field `sum`", "build again"]);
    shop.project.write("demo/src/lib.rs", "");
    assert_says(&shop.run(&["build"]).exits(1).stderr, &["the host would refuse it as a mapper"]);
    assert_eq!(shop.add(2), 2);
}

#[test]
fn test_builds_what_has_changed() {
    let shop = Workshop::new("rust", "mapper");
    shop.run(&["test"]).exits(0);
    shop.edit("flatrun.toml", "allow = []", "allow = ['http']");
    assert_eq!(shop.run(&["test"]).exits(0).stderr, "");
    shop.edit("src/lib.rs", SUM, "- message.body.add");
    shop.run(&["test", "--no-build"]).exits(0);
    let differences = &shop.run(&["test"]).exits(1).lines()[0]["failure"]["differences"];
    assert_eq!(*differences, json!([{ "what": "reply", "expected": 2, "got": -2 }]));

    let elsewhere = format!("name = \"demo\"\ncomponent = '{}'\n#", guest("puppet").display());
    shop.edit("flatrun.toml", "name = \"demo\"\n", &elsewhere);
    assert_says(&shop.run(&["test"]).exits(2).stderr, &["no case would test it"]);
}

#[test]
fn watch_with_a_running_host_is_a_live_edit_loop() {
    let shop = Workshop::new("rust", "mapper");
    shop.run(&["build"]).exits(0);
    let watch = shop.start(&["build", "--watch"]);
    let build = |number: usize| -> Value {
        until("a build", || serde_json::from_str(watch.stdout().lines().nth(number)?).ok())
    };
    assert!(build(0)["sha256"].is_string());
    let _host = shop.project.serve(&["--config", "demo/flatrun.toml"]);
    assert_eq!(shop.add(2), 2);

    shop.edit("src/lib.rs", SUM, "+ ten * message.body.add");
    assert_eq!(build(1)["error"], "error");
    assert_eq!(shop.add(2), 4);

    shop.edit("src/lib.rs", "+ ten", "+ 10");
    assert!(build(2)["sha256"].is_string());
    assert_eq!(shop.add(2), 24);
}

#[test]
fn the_walk_through_in_the_manual_works() {
    let page = include_str!("../../../docs/projects.md");
    let block = |fence: &str| page.split(fence).nth(1).unwrap().split("```").next().unwrap();
    let shop = Workshop::new("rust", "mapper");
    shop.project.write("demo/src/lib.rs", block("```rust\n"));
    shop.project.write("demo/cases/forgets.toml", block("```toml\n"));
    assert_eq!(finish(shop.command(&["test"])).exits(0).stdout, block("```console\n$ flatrun test\n"));
}

#[test]
fn a_file_that_an_older_sdk_left_is_removed() {
    let shop = Workshop::new("go", "mapper");
    shop.project.write("demo/build/sdk/older.go", "package flatrun\nfunc Abort() {}\nvar x = missing\n");
    shop.run(&["build"]).exits(0);
    shop.project
        .write("demo/cases/zero.toml", "start_ms = 0\n[[step]]\nsend = { add = 2 }\nexpect.reply = 2");
    shop.run(&["test"]).exits(0);
}
