//! Git in the sandbox, where some of a repository's files are hidden or read-only.

use super::*;

#[test]
fn it_commits_and_cleans_only_what_it_would_outside() {
    let repo = Repository::new();
    repo.sh(&format!(
        "mkdir -p .aws/a .idea && echo plain >.aws/a/task.json && ln -s a .aws/b && git add .aws && git commit -qm aws \
         && echo {SECRET} >.aws/credentials && touch .idea/x notes mine.txt && echo mine.txt >~/ignored \
         && git config core.excludesFile '~/ignored' && echo two >a.txt"
    ));
    assert_eq!(repo.works("cat .aws/b/task.json; ls .aws"), "plain\na\nb\n");
    repo.works("git stash -qu && git stash pop -q && git add -A && git commit -qm all && git clean -qfd");
    assert_eq!(repo.sh("git show --name-status --format=; ls mine.txt"), "M\ta.txt\nA\tnotes\nmine.txt\n");
}

#[test]
fn a_checkout_that_leaves_a_protected_file_behind_is_no_success() {
    let repo = Repository::new();
    repo.sh("mkdir .vscode && echo 1 >.vscode/a && git add .vscode && git commit -qm one && git branch old \
             && echo 2 >.vscode/a && git commit -qam two");
    let seal = repo.value(shell("git switch -q old"));
    assert_eq!(seal["exit"], 1);
    assert_says(&seal["note"], &["out of date", "outside"]);
}

#[test]
fn it_adds_a_change_to_a_read_only_file_and_works_in_a_bare_repositorys_worktree() {
    let repo = Repository::new();
    repo.sh("mkdir .husky && echo 1 >.husky/a && git add .husky && git commit -qm one && echo 2 >.husky/a \
             && git clone -q --bare . .bare && git -C .bare worktree add -q ../tree");
    repo.works("git add .husky/a && git commit -qm two && ln -s /tmp .cache && ln -s a.txt .config");
    repo.works("cd tree && git switch -qc topic && git commit -qm empty --allow-empty");
}

#[test]
fn the_users_excludes_are_no_way_to_read_what_is_hidden() {
    let repo = Repository::new();
    repo.sh("git config core.excludesFile mine");
    for target in [".env", "/proc/self/environ"] {
        repo.works(&format!("ln -sf {target} mine"));
        let shown = repo.works("cat $(git config core.excludesFile)");
        assert!(shown.contains("/.env\n") && !shown.contains('='), "{shown}");
    }
}
