//! `export` and `import`.

use super::*;

pub(super) fn export(project: &Project, args: &[&str]) -> String {
    project.run(&[&["export"], args].concat()).exits(0).stdout
}

/// An export of these lines, with a new checksum that fits them.
fn resealed(lines: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let lines = lines.into_iter().map(|line| format!("{}\n", line.as_ref()));
    let body: String = lines.filter(|line| !line.starts_with(r#"{"kind":"end""#)).collect();
    format!("{body}{}\n", json!({ "kind": "end", "sha256": sha256(&body) }))
}

/// As an export of the same sessions would be with nothing of the host in it.
pub(super) fn sessions_only(export: &str) -> String {
    let sessions = export.lines().skip_while(|line| !line.starts_with(r#"{"kind":"session""#));
    resealed(export.lines().take(1).chain(sessions))
}

/// `s` has a child, an attachment, a number that no float holds, and has posted to `t`.
fn source() -> Project {
    let project = Project::puppet("");
    project.write("large.bin", noise(1, 1 << 20));
    project.write("empty.bin", "");
    let steps =
        [child(json!([]), json!([])), post("t", json!([])), json!({ "incr": "n" })].map(|it| it.to_string());
    let body = format!(r#"{{"z":18446744073709551617,"é":"\u2028","do":[{}]}}"#, steps.join(","));
    project.run(&["send", "s", "--data", &body, "--attach", "large.bin", "--attach", "empty.bin"]).exits(0);
    project
}

#[test]
fn an_export_is_whole_and_comes_back_byte_for_byte() {
    let from = source();
    let whole = export(&from, &[]);
    let (to, _host) = Project::of("steps", "").served();
    assert_eq!(to.import(&whole).exits(0).line(), json!({ "sessions": 3 }));
    assert!(sessions_only(&export(&to, &[])) == sessions_only(&whole) && sessions(&to) == sessions(&from));
    assert_eq!((log(&to, "s"), kv(&to, "s", "n")), (log(&from, "s"), json!([1])));
    // This store has never been told where the puppet is.
    assert_sound(&to);
    assert_eq!(to.run(&["send", "s", "--data", r#"{"chain": 3}"#]).reply(), 3);
    assert_eq!(to.run(&["log"]).lines().pop().unwrap()["kind"], "sessions-imported");
}

#[test]
fn one_session_comes_with_its_children_from_a_pipe_or_as_windows_saves_it() {
    let from = source();
    from.run(&["export", "s", "--output", "s.jsonl"]).exits(0);
    let clean = from.read("s.jsonl");
    let child = &sessions(&from)[1];
    assert_says(&from.run(&["export", child]).exits(1).stderr, &["export `s` instead"]);

    let to = Project::puppet("");
    let piped = to.start_with_input(&["import", "-"], &clean);
    assert_eq!(piped.wait().exits(0).stdout, "imported 2 sessions\n");
    to.run(&["delete", "s"]).exits(0);
    to.import(format!("\u{feff}\r\n{}", clean.trim_end().replace('\n', " \r\n\r\n"))).exits(0);
    assert!(export(&to, &["s"]) == clean);
}

#[test]
fn open_work_goes_on_in_the_host_that_imports_it() {
    let from = Project::puppet("");
    let asks = json!([spawn_ask("Go?", json!([{ "reply": "went" }]))]);
    from.tell("asking", json!([child(asks, json!(["reply-event"]))])).exits(3);
    let ticks =
        json!({ "do": [{ "incr": "n" }, { "again": { "executor": "timer", "input": { "ms": 50 } } }] });
    from.run(&["send", "ticking", "--data", &ticks.to_string(), "--no-wait"]).exits(0);

    let (to, _host) = Project::puppet("").served();
    to.import(export(&from, &[])).exits(0);
    to.await_record("ticking", "work-sealed", from.records("ticking", "work-sealed").len() + 2);
    assert_eq!(to.run(&["settle", "asking", "confirm"]).reply()["joined"]["seals"][0]["seal"]["ok"], "went");
}

#[test]
fn a_bad_export_says_what_to_do_and_leaves_nothing_behind() {
    let from = source();
    let whole = export(&from, &[]);
    let lines: Vec<&str> = whole.lines().collect();
    let without = |text: &str| resealed(lines.iter().filter(|line| !line.contains(text)));
    let edited = |from: &str, to: &str| resealed(whole.replace(from, to).lines());
    let (cut, again) = (["cut short", "copy it again"], "make it again with `flatrun export`");
    let cases: Vec<(String, [&str; 2])> = vec![
        (String::new(), ["empty", again]),
        (log(&from, "s"), ["not a flatrun export", "`flatrun export` wrote"]),
        (noise(2, 100_000), ["not a flatrun export", "uncompressed"]),
        (whole.replacen(r#""format":2"#, r#""format":3"#, 1), ["format 3", "newer flatrun"]),
        (whole[..whole.len() / 2].to_owned(), cut),
        (whole[..whole.len() - 9].to_owned(), cut),
        (lines[..lines.len() - 1].join("\n"), cut),
        (lines[0].to_owned(), cut),
        (whole.replacen("18446744073709551617", "1", 1), ["checksum", again]),
        (whole.replacen(lines[3], "oops", 1), ["line 4 ", "not JSON"]),
        (whole.repeat(2), ["after its end", "one export at a time"]),
        (without(r#""kind":"turn-started""#), ["does not follow", again]),
        (without(lines[2]), ["host's own journal is out of place", again]),
        (without(lines[1]), ["out of place", again]),
        (edited(r#"{"kind":"session","session":"t"}"#, lines[1]), ["own journal is out of place", again]),
        (without(r#""data":"""#), ["lacks the blob", again]),
        (without(r#""last":false"#), ["do not match its digest", again]),
        (without(r#"{"kind":"session""#), ["out of place", again]),
        (edited(r#""session":"t"}"#, r#""session":"s"}"#), ["twice", again]),
        (edited(r#""session":"t"}"#, r#""session":""}"#), ["cannot be empty", again]),
        (edited(r#""session":"t"}"#, r#""session":"t~1"}"#), ["does not follow", again]),
        (edited(r#""key":"n""#, &format!(r#""key":"{}""#, "n".repeat(70_000))), ["over the limit", again]),
        (edited("turn-started", "turn-dreamt"), ["does not know", "a newer"]),
    ];
    let to = Project::puppet("");
    let host = to.serve(&[]);
    let before = to.run(&["log"]).stdout;
    for (export, words) in cases {
        assert_says(&to.import(export).exits(2).stderr, &words);
    }
    let (status, refusal) = Client::local(&to).post("/v1/import", "{}");
    assert_eq!((status, &refusal["error"]), (400, &json!("invalid")));
    assert_says(&to.run(&["import", "absent.jsonl"]).exits(2).stderr, &["cannot read absent.jsonl"]);

    to.tell("t", json!([])).exits(0);
    assert_says(&to.import(&whole).exits(1).stderr, &["a session `t` already", "delete it first"]);
    assert_eq!((sessions(&to), to.run(&["log"]).stdout), (vec!["t".to_owned()], before));
    drop(host);
    let attachment = format!("b{}\0", sha256(noise(1, 1 << 20)));
    assert!(!tamper(&to, "journal", |journal| journal.contains_key(attachment).unwrap()));
}

#[test]
fn an_import_that_is_killed_is_all_there_or_not_at_all() {
    let from = Project::puppet("");
    for session in ["a", "b", "c", "d"] {
        from.tell(session, json!([{ "reply-bytes": 2 << 20 }])).exits(0);
    }
    let to = Project::puppet("");
    to.write("in.jsonl", export(&from, &[]));
    to.run(&["adopt"]).exits(0);
    let mut kills_amid_sessions = 0;
    for commits in 1.. {
        assert_eq!(to.start_to_die_after(commits, &["import", "in.jsonl"]).wait().code, None);
        // Before a host has had the chance to undo it.
        let heads =
            tamper(&to, "tables", |tables| ["ha\0", "hd\0"].map(|key| tables.contains_key(key).unwrap()));
        kills_amid_sessions += usize::from(heads == [true, false]);
        if !sessions(&to).is_empty() {
            break;
        }
    }
    assert_ne!(kills_amid_sessions, 0);
    assert_eq!(to.run(&["verify"]).exits(0).line()["sessions"], 4);
}
