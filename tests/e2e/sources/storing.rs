//! A script's digest, and what the store keeps of it.

use super::*;

in_both_languages!(
    the_digest_follows_the_sources_alone,
    the_store_and_an_export_have_all_that_a_replay_needs,
    replay_tries_a_source_file,
);

fn the_digest_follows_the_sources_alone(language: &Language) {
    let (project, copy) = (language.project(), language.project());
    write_all(
        &copy,
        &[("other.py", "1"), ("other.ts", "1"), ("package.json", "{}"), (".venv/lib/python3/x", "")],
    );
    let first = digest(&project, language.main);
    assert_eq!(digest(&copy, copy.path(language.main).to_str().unwrap()), first);
    ask(&copy);
    assert_eq!(copy.records("s", "program-adopted")[0]["digest"], first);

    project.write(language.imported, language.saying("two"));
    assert_ne!(digest(&project, language.main), first);
    project.write(language.imported, language.saying("one"));
    assert_eq!(digest(&project, language.main), first);
}

fn the_store_and_an_export_have_all_that_a_replay_needs(language: &Language) {
    let project = language.project();
    let exported = || project.run_plain(&["export", "s"]).exits(0).stdout;
    ask(&project);
    let with_one_edition = exported().len();
    for word in ["two", "six", "ten"] {
        project.write(language.imported, language.saying(word));
        ask(&project);
    }
    assert!(exported().len() < with_one_edition + 50_000, "each edition has its own copy of the runtime");

    let elsewhere = Project::puppet("");
    let lacking = exported().lines().filter(|line| line.len() < 100_000).collect::<Vec<_>>().join("\n");
    elsewhere.import(lacking + "\n").exits(2);
    elsewhere.import(exported()).exits(0);
    project.configure("[[mapper]]\nname = 'p'\ncomponent = '$GUESTS/puppet.wasm'");
    for project in [&project, &elsewhere] {
        // A deletion erases every blob that nothing needs.
        project.tell("other", json!([])).exits(0);
        project.run(&["delete", "other"]).exits(0);
        let replayed = project.run(&["replay", "s"]).exits(0).line();
        assert_eq!((&replayed["runs"], &replayed["changed"]), (&json!(4), &json!(0)));
        assert_eq!(project.run(&["verify"]).exits(0).line()["damage"], json!([]));
    }
}

fn replay_tries_a_source_file(language: &Language) {
    let (project, next) = (language.project(), language.project());
    ask(&project);
    let _host = project.serve(&[]);
    let with = format!("p={}", next.path(language.main).display());
    project.run(&["replay", "s", "--with", &with]).exits(0);
    next.write(language.imported, language.saying("two"));
    assert_says(&project.run(&["replay", "s", "--with", &with]).exits(1).stdout, &["one", "two"]);
}
