//! The models that `init` writes.

use super::*;

fn init(flags: &[&str]) -> (Project, Ran) {
    let project = Project::empty();
    let ran = project.run(&[&["init"], flags].concat());
    (project, ran)
}

fn model_table(project: &Project) -> toml::Value {
    project.read("flatrun.toml").parse::<toml::Table>().unwrap()["model"].clone()
}

#[test]
fn each_vendor_gets_a_model_with_its_window_and_price() {
    for (flags, provider, window) in [
        (["--provider", "openai"], "openai", 922_000),
        (["--provider", "anthropic"], "anthropic", 1_000_000),
        (["--model", "gpt-5.4-mini-2026-03-17"], "openai", 272_000),
        (["--model", "claude-haiku-4-5"], "anthropic", 200_000),
    ] {
        let (project, ran) = init(&flags);
        assert_eq!(ran.exits(0).stderr, "");
        let table = model_table(&project);
        assert_eq!(
            (table["provider"].as_str(), table["context_window"].as_integer()),
            (Some(provider), Some(window))
        );
        assert!(table["price"].get("output").is_some());
        // With no key, nothing is sent.
        assert_says(&project.run(&["send", "s", "hello"]).exits(3).stdout, &["need-credential"]);
    }
}

#[test]
fn an_unknown_model_is_written_as_text_with_what_to_set() {
    let name = r#"a"b'c\d {model} # ''' [x]"#;
    let (project, ran) = init(&["--provider", "openai", "--model", name]);
    assert_says(&ran.exits(0).stderr, &["warning", "`context_window`", "`price`"]);
    let table = model_table(&project);
    assert_eq!((table["name"].as_str(), table.as_table().unwrap().len()), (Some(name), 2));
    project.run(&["sessions"]).exits(0);
}

#[test]
fn a_model_that_cannot_work_is_refused_and_nothing_is_written() {
    for (flags, words) in [
        (&["--model", "gpt-5"][..], "shut down on 2026-12-11"),
        (&["--model", "claude-sonnet-4-5-20250929"], "shut down on 2026-11-30"),
        (&["--model", "gpt-oss-20b"], "add --provider"),
        (&["--provider", "script", "--model", "gpt-6-sol"], "a script has no model"),
        (&["--provider", "openai", "--model", "a\n[shell]"], "no control characters"),
        (&["--provider", "openai", "--model", ""], "1 to 256 bytes"),
    ] {
        let (project, ran) = init(flags);
        assert_says(&ran.exits(1).stderr, &[words]);
        assert!(!project.path("flatrun.toml").exists());
    }
}
