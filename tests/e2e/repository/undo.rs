use super::*;

#[test]
fn undo_takes_back_a_turn_at_a_time_and_says_what_it_does_not_cover() {
    let repo = Repository::new();
    repo.write("untracked", b"caf\xe9\r\n");
    repo.one(read("untracked"));
    repo.calls(&[
        write("untracked", "gone"),
        write("new/deep/b", "b"),
        edit("a.txt", "one", "two"),
        shell("touch made"),
    ]);
    repo.calls(&[edit("a.txt", "two", "three"), edit("a.txt", "absent", "")]);
    repo.works("true");

    assert_eq!(repo.run(&["undo", "s"]).exits(0).line()["turn"], 3);
    assert_eq!(repo.read("a.txt"), "two\n");
    let told = repo.run_plain(&["undo", "s"]).exits(0).stdout;
    assert_says(
        &told,
        &["turn 2", "restored untracked", "removed  new/deep/b", "Not taken back", "1 call of `shell`"],
    );
    assert_eq!(
        (fs::read(repo.path("untracked")).unwrap(), repo.read("a.txt")),
        (b"caf\xe9\r\n".into(), "one\n".into())
    );
    assert!(!repo.path("new").exists() && repo.path("made").exists());
    assert_says(
        &repo.run(&["transcript", "s"]).lines().pop().unwrap()["user"],
        &["turn 2 were taken back", "untracked"],
    );
    assert_says(&repo.run(&["undo", "s"]).exits(1).stderr, &["no turn has changes", "commands"]);
    assert_says(&repo.run(&["undo", "s", "--turn", "2"]).exits(1).stderr, &["undone already"]);
}

#[test]
fn undo_touches_nothing_if_one_file_has_changed_since() {
    let repo = Repository::new();
    repo.calls(&[edit("a.txt", "one", "two"), write("b.txt", "b")]);
    repo.write("b.txt", "the person's");
    assert_says(&repo.run(&["undo", "s"]).exits(1).stderr, &["b.txt: it has changed since"]);
    assert_eq!([repo.read("a.txt"), repo.read("b.txt")], ["two\n", "the person's"]);
    repo.write("b.txt", "b");
    repo.run(&["undo", "s"]).exits(0);
    assert_eq!(repo.read("a.txt"), "one\n");
}

#[test]
fn undo_reaches_a_childs_changes_and_goes_with_an_export_but_not_with_a_fork() {
    let repo = Repository::new();
    repo.script(&[
        json!({ "when": GO, "calls": [edit("a.txt", "one", "two"), call("delegate", json!({ "task": "a-task" }))] }),
        json!({ "when": "a-task", "calls": [write("b.txt", "b"), edit(".gitignore", ".env", "other")] }),
        json!({ "text": "done" }),
    ]);
    repo.run(&["send", "s", GO]).exits(0);
    repo.run(&["fork", "s", "f"]).exits(0);
    repo.run(&["undo", "f"]).exits(1);
    let export = repo.home.path().join("export");
    for args in [
        &["export", "s", "-o", export.to_str().unwrap()][..],
        &["delete", "s"],
        &["delete", "f"],
        &["import", export.to_str().unwrap()],
    ] {
        repo.run(args).exits(0);
    }
    repo.reconfigure("write = {", "read = {");
    assert_says(&repo.run(&["undo", "s"]).exits(1).stderr, &["not in a granted folder"]);
    repo.reconfigure("read = {", "write = {");
    repo.run(&["undo", "s"]).exits(0);
    assert_eq!(repo.sh("git status --short"), "?? flatrun.toml\n");
}

#[test]
fn undo_waits_for_no_open_turn() {
    let repo = Repository::new();
    repo.attempt(&[edit("a.txt", "one", "two"), call("ask", json!({ "question": "well?" }))]).exits(3);
    assert_says(&repo.run(&["undo", "s"]).exits(1).stderr, &["still open"]);
    repo.run(&["stop", "s"]).exits(0);
    assert_says(&repo.chat(&["s"], "/undo\n").exits(0).stderr, &["restored a.txt"]);
    assert_eq!(repo.read("a.txt"), "one\n");
}

#[test]
fn undo_removes_a_new_file_of_any_name_and_passes_over_one_that_is_back_already() {
    let repo = Repository::new();
    let scratch = [write("try.py", "1"), edit("try.py", "1", "2"), shell("rm try.py")];
    repo.calls(&[&scratch[..], &[write("web/.env", "A=1"), edit("a.txt", "one", "two")]].concat());
    repo.run(&["undo", "s"]).exits(0);
    assert!(!repo.path("web").exists() && repo.read("a.txt") == "one\n");
}
