//! Protected paths that are made while a sandboxed process runs.

use super::*;

/// Leaves a job that runs `then` once the file `go` exists.
fn leave_job(repo: &Repository, then: &str) {
    repo.works(&format!("(until [ -e go ]; do sleep 0.02; done; {then}) >/dev/null 2>&1 &"));
}

#[track_caller]
fn are_set_aside(repo: &Repository, seal: &Value, paths: &[&str]) {
    for path in paths {
        assert_says(&seal["stderr"], &[path]);
        assert!(
            !repo.path(path).exists() && repo.path(&format!("{path}.made-in-sandbox")).exists(),
            "{path}"
        );
    }
}

#[test]
fn one_that_a_command_makes_is_set_aside_and_fails_it() {
    let repo = Repository::new();
    let made = "mkdir -p .vscode venv app/hooks && git init -q inner && git -C inner config core.fsmonitor x \
                && mkdir shut && touch shut/.envrc && chmod 111 shut && ln -s inner .claude \
                && git init -q venv/a && git -C venv/a commit -qm a --allow-empty && git add venv/a \
                && git -C venv/a config core.fsmonitor x && touch app/hooks/use.js app/HEAD && echo . >.git/commondir";
    let seal = repo.value(shell(made));
    assert_eq!(seal["exit"], 1);
    let paths = [
        ".vscode",
        ".git/commondir",
        "inner/.git/config",
        "shut/.envrc",
        ".claude",
        "venv/a/.git/config",
        "app/HEAD",
    ];
    are_set_aside(&repo, &seal, &paths);
    assert!(repo.path("app/hooks").exists());
}

#[test]
fn one_that_a_job_makes_is_set_aside_at_a_stop() {
    let repo = Repository::new();
    // With no job running, what the person makes is theirs.
    repo.works("true");
    repo.sh("mkdir .idea");
    leave_job(&repo, "touch .envrc; sleep 300");
    repo.sh("touch go; until [ -e .envrc ]; do sleep 0.02; done");
    repo.run(&["stop", "s"]).exits(0);
    assert!(!repo.path(".envrc").exists() && repo.path(".idea").exists());
}

#[test]
fn one_that_a_job_makes_is_set_aside_with_no_host_running_and_keeps_its_secret() {
    let repo = Repository::new();
    leave_job(&repo, "echo . >.git/commondir; until [ -e end ]; do sleep 0.02; done");
    repo.sh("touch go; until [ -e .git/commondir.made-in-sandbox ]; do sleep 0.02; done");
    repo.sh("cp .env .envrc; touch end; until [ -e .envrc.made-in-sandbox ]; do sleep 0.02; done");
    let seal = repo.value(shell("! cat .envrc.made-in-sandbox"));
    are_set_aside(&repo, &seal, &[".git/commondir", ".envrc"]);
    assert_eq!(seal["exit"], 0);
    assert_says(&repo.one(read(".envrc.made-in-sandbox")), &["protected"]);
}

#[test]
fn new_repositories_are_left_alone_until_they_have_something_to_run() {
    let repo = Repository::new();
    leave_job(&repo, "git -C inner config core.fsmonitor x; touch done; sleep 300");
    repo.works("git init -q inner && git init -q --bare bare && git worktree add -q /tmp/base && git worktree add -q near");
    repo.sh("git worktree add -q ~/mine && git clone -q . ~/part && git -C ~/part status");
    assert_eq!(repo.value(shell("git -C near status -s"))["stderr"], "");
    repo.sh("git -C ~/mine status; touch go; until [ -e done ]; do sleep 0.02; done");
    are_set_aside(&repo, &repo.value(shell("true")), &["inner/.git/config"]);
    assert_says(&repo.one(write("bare/config", "")), &["protected"]);
}

#[test]
fn a_clone_among_the_dependencies_keeps_its_files_when_git_comes_to_track_it() {
    let repo = Repository::new();
    repo.sh("git clone -q . venv/src/part && mkdir venv/src/part/.vscode");
    repo.works("git add -A");
    assert!(repo.path("venv/src/part/.vscode").exists());
}

#[test]
fn a_submodule_that_the_person_checks_out_meanwhile_is_left_alone() {
    let repo = Repository::new();
    let git = "git -c protocol.file.allow=always";
    repo.sh(&format!("git clone -q . ~/part && {git} submodule -q add ~/part part && git commit -qm part"));
    repo.sh("rm -rf part .git/modules");
    leave_job(&repo, "true");
    repo.sh(&format!("{git} submodule -q update"));
    assert_eq!(repo.value(shell("git -C part status -s"))["stderr"], "");
}

#[test]
fn a_job_that_is_never_the_same_process_for_long_is_watched_too() {
    let repo = Repository::new();
    repo.works(
        "hop() { if [ -e go ]; then touch .envrc; else exec sh -c \"$0\" \"$0\" & fi; }; \
                sh -c \"$(declare -f hop); hop\" \"$(declare -f hop); hop\" >/dev/null 2>&1",
    );
    repo.sh("touch go; until [ -e .envrc.made-in-sandbox ]; do sleep 0.02; done");
    assert!(!repo.path(".envrc").exists());
}
