use super::*;

#[test]
fn two_hundred_answers_of_four_parallel_edits_all_land_in_order() {
    let repo = Repository::new();
    repo.set("max_rounds = 0");
    repo.reconfigure("file = \"script.jsonl\"", "file = \"script.jsonl\"\ncontext_window = 1_000_000");
    repo.write("a.txt", "<0>");
    // Each edit needs the one before it.
    let step = |number: u32| edit("a.txt", &format!("<{number}>"), &format!("{number}\n<{}>", number + 1));
    let answers =
        (0..200).map(|answer| json!({ "calls": Vec::from_iter((4 * answer..4 * answer + 4).map(step)) }));
    repo.script(&Vec::from_iter(answers.chain([json!({ "text": "done" })])));
    repo.run(&["send", "s", "edit"]).exits(0);
    assert_eq!(
        repo.read("a.txt"),
        (0..800).map(|number| format!("{number}\n")).collect::<String>() + "<800>"
    );
    repo.run(&["undo", "s"]).exits(0);
    assert_eq!(repo.read("a.txt"), "<0>");
}

#[test]
fn two_hosts_that_edit_one_file_lose_nothing() {
    let (one, other) = (Repository::new(), Repository::new());
    one.write("a.txt", "end");
    let sending = [("x", &one), ("y", &other)].map(|(name, repo)| {
        let edits = (0..60).map(|number| edit("a.txt", "end", &format!("{name}{number}\nend")));
        repo.script(&[json!({ "calls": Vec::from_iter(edits) }), json!({ "text": "done" })]);
        let config = repo.path("flatrun.toml");
        Running::start(
            one.command(&["send", "s", "edit", "--config", config.to_str().unwrap()]),
            Stdio::null(),
        )
    });
    sending.into_iter().for_each(|send| drop(send.wait().exits(0)));
    for name in ["x", "y"] {
        let landed = Vec::from_iter(
            one.read("a.txt").lines().filter_map(|line| line.strip_prefix(name)?.parse::<u32>().ok()),
        );
        assert_eq!(landed, Vec::from_iter(0..60));
    }
}

#[test]
fn the_reads_and_commands_of_an_answer_see_the_edits_before_them_and_none_after() {
    let repo = Repository::new();
    let calls = [
        edit("a.txt", "one", "two"),
        shell("sleep 0.2; cat a.txt"),
        read("a.txt"),
        edit("a.txt", "two", "three"),
    ];
    let results = repo.calls(&calls);
    assert_says(&results[1], &[r#""stdout":"two\n""#]);
    assert_eq!((&*results[2], &*repo.read("a.txt")), ("1\ttwo\n", "three\n"));
}

#[test]
fn a_model_overwrites_only_a_file_that_it_has_seen_as_it_now_is() {
    let repo = Repository::new();
    repo.write("notes", "\u{feff}mine\r\n");
    let refused = |calls: &[Value]| assert_says(repo.calls(calls).last().unwrap(), &["have not read it"]);
    refused(&[write("notes", "x")]);
    refused(&[edit("notes", "mine", "mine too"), write("notes", "x")]);
    refused(&[read("notes"), write("notes", "x")]);
    repo.write("notes", "\u{feff}newer\r\n");
    refused(&[write("notes", "x")]);
    repo.one(read("notes"));
    repo.calls(&[write("notes", "a\n"), edit("notes", "a", "b"), write("notes", "c\nd\n")]);
    assert_eq!(repo.read("notes"), "\u{feff}c\r\nd\r\n");
    repo.run(&["verify"]).exits(0);
}

#[test]
fn the_file_tools_plant_no_command_and_send_no_secret() {
    let repo = Repository::new();
    let config = repo.read(".git/config");
    let results = repo.calls(&[
        edit(".git/config", "[core]", "[core]\nfsmonitor = touch planted"),
        write(".git/hooks/pre-commit", "touch planted"),
        read(".env"),
        call("files_search", json!({ "pattern": "^API_KEY", "include_ignored": true })),
    ]);
    results.iter().for_each(|result| assert_says(result, &["protected"]));
    assert_eq!(repo.read(".git/config"), config);
    assert!(!repo.run(&["log", "s"]).stdout.contains(SECRET));
}

#[test]
fn a_model_cannot_write_back_what_stood_for_bytes_that_are_not_text() {
    let repo = Repository::new();
    repo.write("odd", b"\xc3\xa9 \xff");
    repo.one(read("odd"));
    assert_says(&repo.one(write("odd", "e \u{fffd}")), &["would be lost"]);
    assert_eq!(fs::read(repo.path("odd")).unwrap(), b"\xc3\xa9 \xff");
}
