use super::*;

fn unconfined() -> Repository {
    let repo = Repository::new();
    repo.reconfigure("sandbox = \"workspace\"\nnetwork = false", "");
    repo
}

fn grants(repo: &Repository) -> Vec<Value> {
    repo.run(&["grants", "s"]).exits(0).lines().into_iter().map(|mut line| line["grant"].take()).collect()
}

#[test]
fn always_allows_a_prefix_until_it_is_revoked() {
    let repo = unconfined();
    repo.attempt(&[shell("git status -s && ls")]).exits(3);
    assert_says(
        &repo.run_plain(&["approve", "s", "--always"]).exits(0).stderr,
        &["`shell: git status`, `shell: ls`"],
    );
    assert_eq!(grants(&repo), ["shell: git status", "shell: ls"]);
    repo.works("ls -l; git status --long");
    for command in ["git push", "git status && rm a.txt", "ls $(rm a.txt)", "ls >a.txt"] {
        repo.attempt(&[shell(command)]).exits(3);
        repo.run(&["deny", "s"]).exits(0);
    }
    repo.run(&["revoke", "s", "git"]).exits(1);
    repo.run(&["revoke", "s", "git status"]).exits(0);
    repo.works("ls");
    repo.attempt(&[shell("git status")]).exits(3);
    assert_says(
        &repo.chat(&["s"], "n\n/grants\n/revoke\n").exits(0).stderr,
        &["shell: ls", "Nothing is granted"],
    );
    assert_eq!(repo.read("a.txt"), "one\n");
}

#[test]
fn a_childs_question_names_the_child_and_a_revoke_reaches_it() {
    let repo = unconfined();
    repo.script(&[
        json!({ "when": GO, "calls": [call("delegate", json!({ "task": "a-task" }))] }),
        json!({ "when": "a-task", "calls": [shell("echo first")] }),
        json!({ "when": "first", "calls": [shell("pwd")] }),
        json!({ "when": "denied", "calls": [shell("echo second")] }),
    ]);
    assert_says(&repo.run(&["send", "s", GO]).exits(3).line()["reason"], &["the child `s~"]);
    assert_says(&repo.chat(&["s"], "a\n").exits(3).stdout, &["The child `s~", "echo first", "`shell: echo`"]);
    assert_eq!(grants(&repo), ["shell: echo"]);
    repo.run(&["revoke", "s"]).exits(0);
    assert_says(&repo.run(&["deny", "s"]).exits(3).line()["reason"], &["echo second"]);
}

#[test]
fn an_edit_that_needs_approval_is_shown_as_a_diff_before_it_is_made() {
    let repo = Repository::new();
    repo.reconfigure(
        "[shell]",
        "[executor.files_edit]\napproval = 'ask'\n[executor.files_write]\napproval = 'ask'\n[shell]",
    );
    let calls = [
        edit("a.txt", "absent", ""),
        edit("a.txt", "one", "two"),
        edit("a.txt", "two", "three"),
        write("new/b", "b"),
    ];
    repo.attempt(&calls).exits(3);
    let shown = repo.chat(&["s"], "y\n").exits(3).stdout;
    assert_says(&shown, &["May it change a.txt?", "-one\n  +two", "-two\n  +three"]);
    assert_eq!(repo.read("a.txt"), "two\n");
    repo.chat(&["s"], "n\nn\n").exits(0);
    assert!(repo.read("a.txt") == "two\n" && !repo.path("new").exists());
}

#[test]
fn a_call_of_any_tool_waits_for_a_change_before_it() {
    let repo = Repository::new();
    repo.reconfigure("component = \"builtin:files\"", "component = \"builtin:files\"\napproval = 'ask'");
    repo.attempt(&[write("spec", "new"), call("delegate", json!({ "task": "read it" }))]).exits(3);
    assert!(repo.records("s", "work-started").iter().all(|started| started["executor"] != "session"));
    assert_eq!(repo.run(&["sessions"]).lines().len(), 1);
    repo.run(&["approve", "s"]).exits(0);
    assert_eq!(repo.last_results()[1], "done");
}
