use std::path::Path;
use std::process::Command;
use std::{env, fs, process};

use flatrun_guest::testing::Session;
use flatrun_guest::{Json, Message, Seal, Work, json};
use serde::{Deserialize, Serialize};

use super::program;
use crate::measure::Change;
use crate::totals::Total;

/// Does what the `session` executor does: runs the same program in a new session.
fn child(work: &Work) -> Seal {
    #[derive(Deserialize)]
    struct Input {
        topic: String,
        body: Json,
    }
    assert_eq!(work.executor, "session");
    let Input { topic, body } = work.input.parse().unwrap();
    Seal::Ok(Session::new(program()).deliver(Message::new(topic, body)).reply())
}

fn commit(id: &str, author: &str, files: &[(&str, u64, u64)]) -> impl Serialize + use<> {
    let files =
        files.iter().map(|(path, added, removed)| json!({"path": path, "added": added, "removed": removed}));
    json!({"commit": id, "author": author, "files": files.collect::<Vec<_>>()})
}

fn total(commits: u64, files: u64, added: u64, removed: u64) -> Total {
    Total { commits, change: Change { files, added, removed } }
}

#[test]
fn commits_fan_out_by_area_and_add_up() {
    let mut session = Session::new(program());
    session.send(commit("a", "Ann", &[("src/a.rs", 10, 0), ("src/b.md", 3, 1), ("c.rs", 5, 0)]));
    assert_eq!(session.work().len(), 2);
    session.finish(child).send(commit("b", "Bo", &[("src/a.rs", 1, 2)])).finish(child);
    session.send(commit("merge", "Bo", &[]));
    assert_eq!(session.get::<Total>("total"), total(3, 4, 19, 3));
    assert_eq!(session.get::<Total>("area/src"), total(2, 3, 14, 3));
    assert_eq!(session.get::<Total>("language/Rust"), total(2, 3, 16, 2));
    assert_eq!(session.get::<Total>("author/Bo"), total(2, 1, 1, 2));
    let report: String = session.send("report").reply();
    assert!(report.contains("Authors\n       1        3        18         1  Ann\n"), "{report}");
    let totals: Json = session.send("totals").reply();
    assert!(
        totals.as_str().starts_with(r#"{"total":{"commits":3,"files":4,"added":19,"removed":3},"authors""#)
    );
}

#[test]
fn a_commit_counts_once_and_only_when_every_child_answers() {
    let mut session = Session::new(program());
    let line = commit("a", "Ann", &[("a/x.rs", 1, 0), ("b/y.rs", 1, 0)]);
    assert!(session.send(&line).finish(|_| Seal::Abandoned).keys().is_empty());
    session.send(&line).send(&line).finish(child);
    assert!(session.send(&line).work().is_empty());
    assert_eq!(session.get::<Total>("total"), total(1, 2, 2, 0));
}

#[test]
fn other_messages_fault_with_the_cause() {
    let mut session = Session::new(program());
    assert!(session.send(json!({"commit": "a"})).fault_reason().contains("missing field `author`"));
    assert!(session.send("reprot").fault_reason().contains("`report`"));
}

fn run_in(folder: &Path, program: &str, arguments: &[&str]) -> String {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", env::var_os("PATH").unwrap()).env("GIT_CONFIG_NOSYSTEM", "1");
    let output = command.current_dir(folder).args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn the_script_carries_any_subject_and_path() {
    let repo = env::temp_dir().join(format!("git-stats-{}", process::id()));
    let area = "a\t\"b\\\n\u{1b}[31mé";
    let subject = "say \"hi\"\t\\ $(x) %s 1\t2\tz";
    fs::create_dir_all(repo.join(area)).unwrap();
    fs::write(repo.join(area).join("x.rs"), "1\n2\n").unwrap();
    fs::write(repo.join("\nimage"), [0, 1, 2]).unwrap();
    let git = |arguments: &[&str]| {
        run_in(
            &repo,
            "git",
            &[&["-c", "user.name=Zoë", "-c", "user.email=z@example.org"], arguments].concat(),
        )
    };
    git(&["init"]);
    git(&["commit", "--allow-empty", "--allow-empty-message", "-m", ""]);
    git(&["add", "."]);
    git(&["commit", "-m", subject]);
    git(&["commit", "--allow-empty", "-m", "nothing"]);
    let lines = run_in(&repo, concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/git-log-lines"), &[]);
    fs::remove_dir_all(&repo).unwrap();

    assert!(lines.contains(Json::new(subject).as_str()), "{lines}");
    let mut session = Session::new(program());
    for line in lines.lines() {
        session.send(serde_json::from_str::<Json>(line).unwrap()).finish(child);
    }
    assert_eq!(session.get::<Total>("author/Zoë"), total(3, 2, 2, 0));
    assert_eq!(session.get::<Total>(&format!("area/{area}")), total(1, 1, 2, 0));
    assert_eq!(session.get::<Total>("language/binary"), total(1, 1, 0, 0));
    assert!(!session.send("report").reply::<String>().contains('\u{1b}'));
}
