//! The git-stats guest on a repository whose totals are known.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use super::*;

/// Each commit's author, and how many lines each of its files then has.
const HISTORY: [(&str, &[(&str, u64)]); 4] = [
    ("Ada", &[("src/a.rs", 10), ("src/b.rs", 5), ("README.md", 3)]),
    ("Zoë", &[("src/a.rs", 4), ("docs/two words.md", 7)]),
    ("Ada", &[]),
    ("Ada", &[("src/b.rs", 9), ("docs/two words.md", 1), ("README.md", 4)]),
];

fn output(project: &Project, program: &str, args: &[&str]) -> Vec<u8> {
    let mut command = Command::new(program);
    command.args(args).current_dir(project.path("repo")).env_clear();
    let output = command.env("PATH", std::env::var_os("PATH").unwrap()).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    output.stdout
}

/// Makes the repository, and gives its totals by their keys in KV.
fn commit_history(project: &Project) -> BTreeMap<String, [u64; 4]> {
    fs::create_dir_all(project.path("repo/src")).unwrap();
    fs::create_dir_all(project.path("repo/docs")).unwrap();
    output(project, "git", &["init"]);
    let (mut lengths, mut totals) = (BTreeMap::new(), BTreeMap::<String, [u64; 4]>::new());
    for (author, files) in HISTORY {
        let whole = ["total".to_owned(), format!("author/{author}")];
        let mut touched = std::collections::BTreeSet::from(whole.clone());
        for &(path, lines) in files {
            project.write(&format!("repo/{path}"), json_lines((0..lines).map(Value::from)));
            let before = lengths.insert(path, lines).unwrap_or(0);
            let area = format!("area/{}", path.split_once('/').map_or(".", |(folder, _)| folder));
            for key in whole.iter().chain([&area]) {
                let [_, files, added, removed] = totals.entry(key.clone()).or_default();
                *files += 1;
                *added += lines.saturating_sub(before);
                *removed += before.saturating_sub(lines);
            }
            touched.insert(area);
        }
        touched.into_iter().for_each(|key| totals.entry(key).or_default()[0] += 1);
        output(project, "git", &["add", "."]);
        let name = format!("user.name={author}");
        let commit =
            ["-c", &name, "-c", "user.email=a@example.com", "commit", "--allow-empty", "-m", "Change"];
        output(project, "git", &commit);
    }
    totals
}

#[test]
fn the_pipeline_totals_a_history_and_counts_each_commit_once() {
    let project = Project::of("git_stats", "allow = ['session']");
    let totals = commit_history(&project);
    let lines = output(&project, concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/git-log-lines"), &[]);
    project.write("log.jsonl", lines);
    for counted in [true, false] {
        let answers = project.run(&["send", "history", "--file", "log.jsonl"]).exits(0).lines();
        assert_eq!(column(&answers, "/reply/counted"), Value::from(vec![counted; HISTORY.len()]));
    }
    for (key, [commits, files, added, removed]) in totals {
        let expected = json!({ "commits": commits, "files": files, "added": added, "removed": removed });
        assert_eq!(kv(&project, "history", &key), expected, "{key}");
    }
    assert_says(&project.run(&["send", "history", "report"]).reply(), &["Zoë", "docs", "Rust"]);
}
