//! `new`, and what the binary says of itself. None of it needs a toolchain.

use super::*;

#[test]
fn any_folder_name_gives_a_name_that_the_config_takes() {
    let project = Project::empty();
    let long = "a".repeat(100);
    for (dir, kind, name) in [
        ("deep/My Shop_2", "mapper", "my-shop-2"),
        ("2026 \"x\"", "mapper", "x"),
        ("日本", "mapper", "program"),
        ("host", "mapper", "my-host"),
        ("shell", "plugin", "my-shell"),
        (&long, "plugin", &long[..28]),
    ] {
        assert_eq!(project.run(&["new", "rust", dir, "--kind", kind]).exits(0).line()["name"], name);
        project.run(&["sessions", "--config", &format!("{dir}/flatrun.toml")]).exits(0);
    }
}

#[test]
fn new_overwrites_nothing() {
    let project = Project::empty();
    fs::create_dir(project.path("src")).unwrap();
    project.write("src/lib.rs", "mine");
    project.write(".gitignore", "mine");
    assert_says(&project.run(&["new", "rust", "."]).exits(1).stderr, &["src/lib.rs exists already"]);
    assert_eq!(fs::read_dir(project.path("")).unwrap().count(), 2);

    fs::rename(project.path("src/lib.rs"), project.path("src/old.rs")).unwrap();
    project.run(&["new", "rust", "."]).exits(0);
    for file in ["src/old.rs", ".gitignore"] {
        assert_eq!(project.read(file), "mine");
    }
}

#[test]
fn a_kind_that_the_language_lacks_is_refused() {
    let project = Project::empty();
    let refused = project.run(&["new", "c", "demo", "--kind", "plugin"]).exits(2);
    assert_says(&refused.stderr, &["mapper, reducer, compact"]);
    assert!(!project.path("demo").exists());
}

#[test]
fn completions_know_commands_flags_and_values() {
    let project = Project::empty();
    let script = finish(project.command(&["completions", "bash"])).exits(0).stdout;
    for (words, wanted) in [("bui", "build"), ("build --wa", "--watch"), ("new rust x --kind red", "reducer")]
    {
        let ask = format!(
            "{script}\nCOMP_WORDS=(flatrun {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))\n\
             _flatrun flatrun ${{COMP_WORDS[-1]}} ${{COMP_WORDS[-2]}}; echo ${{COMPREPLY[@]}}"
        );
        project.write("ask", ask);
        let mut bash = Command::new("bash");
        bash.arg(project.path("ask"));
        assert_eq!(finish(bash).exits(0).stdout.trim(), wanted);
    }
    assert_says(&finish(project.command(&["send", "--help"])).stdout, &["Examples:\n  flatrun send "]);
}
