//! Git in the sandbox, where some of a repository's files are hidden or read-only.

use super::*;
use crate::support::assert_says;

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
