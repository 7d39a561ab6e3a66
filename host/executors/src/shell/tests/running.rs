use super::*;

#[tokio::test]
async fn any_exit_seals_with_the_output() {
    let rig = Rig::new("");
    for (command, exit, stdout, stderr) in [
        ("printf 'a\\377\"'; echo b >&2; exit 3", 3, "a\u{fffd}\"", "b\n"),
        ("", 0, "", ""),
        ("echo $# \"$1$FLATRUN_COMMAND$FLATRUN_KEEPER\"", 0, "0 \n", ""),
        ("echo a; kill -KILL $$", 137, "a\n", ""),
        ("kill -TERM 0", 143, "", ""),
        ("echo a; kill -KILL 0", 137, "a\n", ""),
        ("exec >&- 2>&-; sleep 0.2; exit 4", 4, "", ""),
        ("yes | head -n 1", 0, "y\n", ""),
    ] {
        let expected = json!({ "exit": exit, "stdout": stdout, "stderr": stderr });
        assert_eq!(rig.run(command).await, expected, "{command}");
    }
    assert_eq!(rig.spawns.load(Ordering::SeqCst), 8);
    assert_eq!(rig.run("-x").await["exit"], 127, "a command is never taken for an option");
}

#[tokio::test]
async fn cwd_is_relative_to_the_sessions_folder() {
    let rig = Rig::new("");
    fs::create_dir(rig.file("a b")).unwrap();
    rig.run("touch here").await;
    ok(rig.shell.run(cx(&rig.dir, json!({ "command": "touch there", "cwd": "a b" }))).await);
    assert!(rig.file("here").exists() && rig.file("a b/there").exists());
}

#[tokio::test]
async fn wrong_input_starts_nothing() {
    let rig = Rig::new("");
    for (input, words) in [
        (json!("ls"), "JSON object"),
        (json!({}), "missing field `command`"),
        (json!({ "command": 1 }), "must be a string"),
        (json!({ "command": "ls", "dir": "." }), "unknown field `dir`"),
        (json!({ "command": "ls\0" }), "NUL"),
        (json!({ "command": "ls", "cwd": "nowhere" }), "nowhere"),
    ] {
        assert_failed(rig.shell.run(cx(&rig.dir, input)).await, "invalid-input", words);
    }
    assert_eq!(rig.spawns.load(Ordering::SeqCst), 0);
    assert_failed(rig.shell.run(rig.cx(&"#".repeat(7 << 20))).await, "too-large", "limit");
}

#[tokio::test]
async fn a_command_gets_neither_input_nor_a_terminal() {
    let seal =
        Rig::new("").run("cat; (: </dev/tty) 2>/dev/null || cut -d' ' -f6,7 /proc/$$/stat; echo $PPID").await;
    let words = Vec::from_iter(seal["stdout"].as_str().unwrap().split_whitespace());
    let [session, terminal, subreaper] = words[..] else { panic!("{seal}") };
    assert_eq!((session, terminal), (subreaper, "0"));
}

#[tokio::test]
async fn c3_the_environment_holds_only_what_is_listed_or_granted() {
    // Cargo sets both of these for a test, and here they stand in for keys.
    let rig = Rig::new(
        "[model]\nprovider = 'openai'\nname = 'm'\napi_key = { env = 'CARGO_PKG_DESCRIPTION' }\n\
         [secrets]\nfrom-file = { file = 'token' }\nfrom-env = { env = 'CARGO_PKG_LICENSE' }\nhome = { env = 'HOME' }\n\
         [shell]\nsecrets = ['from-file', 'from-env']\nenv = { CI = 'a b' }",
    );
    assert_eq!(rig.shell.run(rig.cx("env")).await, Attempt::NeedCredential { secret: "from-file".into() });
    fs::write(rig.file("token"), "t0ps3cret\n").unwrap();
    fs::write(rig.file(".env"), concat!("KEY=", env!("CARGO_PKG_DESCRIPTION"))).unwrap();
    let seal = rig.run("env >seen; echo $FROM_FILE; cat .env >&2").await;
    assert_eq!(seal, json!({ "exit": 0, "stdout": "[redacted]\n", "stderr": "KEY=[redacted]" }));
    let seen = rig.lines("seen", 1).await;
    for line in [
        "CI=a b",
        "FROM_FILE=t0ps3cret",
        concat!("CARGO_PKG_LICENSE=", env!("CARGO_PKG_LICENSE")),
        "FLATRUN_SESSION=s",
        "FLATRUN_IDEMPOTENCY_KEY=0123456789abcdef0123456789abcdef",
        &format!("PATH={}", std::env::var("PATH").unwrap()),
    ] {
        assert!(seen.iter().any(|seen| seen == line), "{line}");
    }
    let inherited = seen.iter().filter(|line| line.starts_with("CARGO_PKG") || line.starts_with("HOME="));
    assert_eq!(inherited.count(), 1);
}

#[tokio::test]
async fn a_flood_keeps_its_head_and_tail_and_fits_one_value() {
    let rig = Rig::new("");
    for source in ["urandom", "zero"] {
        let flood =
            format!("flood() {{ echo head; head -c 4000000 /dev/{source}; echo tail; }}; flood; flood >&2");
        let seal = rig.run(&flood).await;
        for text in [&seal["stdout"], &seal["stderr"]].map(|text| text.as_str().unwrap()) {
            assert!(
                text.starts_with("head\n") && text.ends_with("tail\n") && text.contains("bytes left out")
            );
            assert!(text.len() < MAX_KEPT_BYTES / 2 + 100);
        }
    }
}

#[tokio::test]
async fn output_is_shown_while_the_command_runs() {
    let rig = Rig::new("");
    let mut cx = rig.cx("echo one; until [ -e go ]; do sleep 0.01; done; echo two >&2");
    let shown = record(&mut cx);
    let (attempt, ()) = tokio::join!(rig.shell.run(cx), async {
        eventually(async || *shown.lock() == "one\n").await;
        fs::write(rig.file("go"), "").unwrap();
    });
    assert_eq!((&ok(attempt)["exit"], shown.lock().as_str()), (&json!(0), "one\ntwo\n"));
}

#[tokio::test]
async fn a_background_job_that_never_stops_writing_does_not_hold_the_seal() {
    let seal = Rig::new("").run("echo done; yes >&2 &").await;
    assert_eq!((&seal["exit"], &seal["stdout"]), (&json!(0), &json!("done\n")));
}

#[tokio::test]
async fn a_finished_command_leaves_no_process() {
    let rig = Rig::new("");
    rig.run("(sleep 0.2 &)").await;
    eventually(async || {
        processes::ProcessFinder::new(rig.shell.store.clone(), Default::default()).find().is_empty()
    })
    .await;
    eventually(async || subreaper::started_under(&rig.shell.store).is_empty()).await;
}
