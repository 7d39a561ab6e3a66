use std::io::Write;

use super::*;

#[test]
fn a_scripted_model_fixes_a_failing_test_with_no_question_asked() {
    let repo = Repository::new();
    repo.write("mean.py", "def mean(values):\n    return sum(values) // len(values)\n");
    let test = "import unittest\nfrom mean import mean\n\nclass Mean(unittest.TestCase):\n    def test_half(self):\n        self.assertEqual(mean([1, 2]), 1.5)\n";
    repo.write("test_mean.py", test);
    repo.sh("echo __pycache__ >>.gitignore && git add -A && git commit -qm mean && ! python3 -B -m unittest 2>/dev/null");
    // Each answer follows only from the right result of the one before.
    repo.script(&[
        json!({ "when": "fix the test", "calls": [shell("python3 -m unittest")] }),
        json!({ "when": "1 != 1.5", "calls": [call("files_search", json!({ "pattern": "def \\w+\\(values", "glob": "*.py" }))] }),
        json!({ "when": "mean.py:1:", "calls": [read("mean.py")] }),
        json!({ "when": "2\t    return", "calls": [edit("mean.py", "//", "/"), shell("python3 -m unittest")] }),
        json!({ "when": "\\nOK\\n", "calls": [shell("git commit -am 'Divide exactly'")] }),
        json!({ "when": "1 file changed", "text": "It divided whole numbers. The test passes now." }),
    ]);
    let shown = repo.chat(&["s"], "fix the test\n").exits(0).stdout;
    assert_says(
        &shown,
        &[
            "$ python3 -m unittest",
            "| FAILED (failures=1)\n  exit 1",
            "+    return sum(values) / len",
            "passes now",
        ],
    );
    assert!(
        repo.records("s", "approval-requested").is_empty()
            && repo.records("s", "condition-raised").is_empty()
    );
    assert_eq!(
        repo.sh("python3 -m unittest 2>/dev/null && git status --short && git log -1 --format=%s"),
        "Divide exactly\n"
    );
}

#[test]
fn shell_output_is_shown_as_a_terminal_would_leave_it_with_its_end() {
    let repo = Repository::new();
    let command =
        r"printf '10%%\r100%%\n\033[31mred\033[0m\033]0;title\007\nhalf '; sleep 0.1; echo line; seq 100";
    repo.script(&[json!({ "when": GO, "calls": [shell(command)] }), json!({ "text": "done" })]);
    let shown = repo.chat(&["s"], GO).exits(0).stdout;
    assert_says(
        &shown,
        &["  | 100%\n  | red\n  | half line\n", "  | 9\n  … 79 lines …\n  | 89\n", "  | 100\ndone"],
    );
}

#[test]
fn a_bare_chat_is_a_new_conversation_and_says_how_to_resume_the_last() {
    let repo = Repository::new();
    assert!(!repo.chat(&[], "one\n").exits(0).stderr.contains("last"));
    let first = repo.run(&["sessions"]).line()["session"].take();
    assert_says(
        &repo.chat(&[], "two\n").exits(0).stderr,
        &[&format!("`flatrun chat {}`", first.as_str().unwrap())],
    );
    assert_eq!(repo.run(&["sessions"]).lines().len(), 2);
    repo.write("script.jsonl", "broken");
    repo.chat(&[], "three\n").exits(1);
}

#[test]
fn lines_that_are_pasted_into_a_terminal_are_one_message() {
    let repo = Repository::new();
    repo.script(&[json!({ "text": "heard" })]);
    let mut script = Command::new("script");
    script
        .args(["-qefc", &format!("'{}' chat s", env!("CARGO_BIN_EXE_flatrun")), "/dev/null"])
        .current_dir(repo.path("."));
    script.env_clear().envs(repo.command(&[]).get_envs().filter_map(|(name, value)| Some((name, value?))));
    let (keys, mut typing) = std::io::pipe().unwrap();
    let terminal = Running::start(script, keys);
    terminal.await_output("\x1b[?2004h");
    typing.write_all(b"see:\x1b[200~ one\r/two\r  three\x1b[201~\r").unwrap();
    repo.await_record("s", "turn-ended", 1);
    typing.write_all(b"\x04").unwrap();
    assert_says(&terminal.wait().exits(0).stdout, &["heard", "flatrun chat s", "\x1b[?2004l"]);
    assert_eq!(
        Vec::from_iter(repo.records("s", "message-admitted").iter().map(|it| &it["body"])),
        ["see: one\n/two\n  three"]
    );
}
