use std::fs;

use super::*;
use crate::config::Durability;
use crate::error::Error;

fn open() -> (tempfile::TempDir, Arc<dyn Store>) {
    let dir = tempfile::tempdir().unwrap();
    let store = Local::open(dir.path(), Durability::Sync).unwrap();
    (dir, Arc::new(store))
}

fn write(session: &str, after: u64, lines: &[String], kv: &[(&str, &str)]) -> Write {
    let mut tables = Tables::default();
    for (program, key) in kv {
        tables.kv.entry(program.to_string()).or_default().insert(key.to_string(), Some(Json::from(*key)));
    }
    Write {
        session: session.into(),
        after,
        head: Head { seq: after + lines.len() as u64, ..Head::default() },
        journal: lines.iter().flat_map(|line| format!("{line}\n").into_bytes()).collect(),
        tables: Arc::new(tables),
        checkpoint: None,
    }
}

#[test]
fn the_journal_reads_from_any_record_across_rows() {
    let (_dir, store) = open();
    let lines: Vec<String> = (1..=300).map(|seq| format!("{seq} {}", "x".repeat(seq * 7))).collect();
    store.commit(&[&write("s", 0, &lines[..5], &[]), &write("s2", 0, &lines[..1], &[])]).unwrap();
    store.commit(&[&write("s", 5, &lines[5..], &[])]).unwrap();
    for after in 0..=300 {
        assert_eq!(store.journal("s", after as u64, usize::MAX).unwrap(), lines[after..]);
    }
    assert_eq!(store.line("s", 200).unwrap(), lines[199]);
}

#[test]
fn d1_a_commit_from_the_wrong_record_writes_nothing() {
    let (_dir, store) = open();
    let line = ["one".to_owned()];
    store.commit(&[&write("s", 0, &line, &[])]).unwrap();
    let stale =
        store.commit(&[&write("other", 0, &line, &[("p", "k")]), &write("s", 0, &line, &[("p", "k")])]);
    assert!(matches!(stale, Err(Error::Store(why)) if why.contains("is at record 1")));
    assert_eq!((store.get("s", "p", "k").unwrap(), store.head("other").unwrap()), (None, None));
}

#[test]
fn a_scan_stays_within_its_session_program_and_prefix() {
    let (_dir, store) = open();
    let kv = [("p", ""), ("p", "a"), ("p", "a\0"), ("p", "aé"), ("p", "b"), ("p2", "a1")];
    store
        .commit(&[&write("s", 0, &["x".into()], &kv), &write("s2", 0, &["x".into()], &[("p", "a2")])])
        .unwrap();
    let keys = |prefix, after| -> Vec<String> {
        store.scan("s", "p", prefix, after, 10).unwrap().into_iter().map(|(key, _)| key).collect()
    };
    assert_eq!(keys("", None), ["", "a", "a\0", "aé", "b"]);
    assert_eq!(keys("a", Some("a")), ["a\0", "aé"]);
    assert_eq!(keys("b", Some("a")), ["b"]);
    assert_eq!(keys("a", Some("z")), [""; 0]);
    assert_eq!(
        ["", "p", "p2"].map(|after| store.next_program("s", after).unwrap()),
        [Some("p".into()), Some("p2".into()), None]
    );
}

#[test]
fn what_is_due_reads_in_order_of_time_and_follows_the_head() {
    let (_dir, store) = open();
    let set = |session: &str, after, due| {
        let mut write = write(session, after, &["x".into()], &[]);
        write.head.due = due;
        store.commit(&[&write]).unwrap();
    };
    for (session, due) in [("late", u64::MAX), ("b", 7), ("a", 7), ("now", 0), ("moved", 3), ("over", 5)] {
        set(session, 0, Some(due));
    }
    set("moved", 1, Some(8));
    set("over", 1, None);
    let due = |after: (u64, &str), until, limit| -> Vec<String> {
        store.due(&(after.0, after.1.into()), until, limit).unwrap().into_iter().map(|due| due.1).collect()
    };
    assert_eq!(due((0, ""), u64::MAX, 9), ["now", "a", "b", "moved", "late"]);
    assert_eq!(due((0, ""), 7, 2), ["now", "a"]);
    assert_eq!(due((7, "a"), 7, 9), ["b"]);
    assert_eq!(due((8, ""), 7, 9), [""; 0]);
}

#[test]
fn later_writes_win_across_renewed_logs_and_openings() {
    let dir = tempfile::tempdir().unwrap();
    let mut seq = 0;
    for opening in 0..6 {
        let store = Local::open(dir.path(), Durability::Sync).unwrap();
        for round in 0..3 {
            assert_eq!(store.head("s").unwrap().unwrap_or_default().seq, seq);
            // Every other opening closes with a log that is large enough to retire.
            let line: String =
                (0..if opening % 2 == 0 { 1 << 20 } else { 9 }).map(|_| fastrand::alphabetic()).collect();
            store.commit(&[&write("s", seq, &[line], &[])]).unwrap();
            seq += 1;
            if round == 1 {
                store.renew().unwrap();
            }
        }
        assert_eq!(store.journal("s", 0, usize::MAX).unwrap().len() as u64, seq);
        store.close();
        let files = fs::read_dir(dir.path().join("data")).unwrap();
        let logs = files.filter(|file| file.as_ref().unwrap().path().extension() == Some("jnl".as_ref()));
        assert_eq!(logs.count(), opening % 2);
    }
}

#[test]
fn d4_a_newer_or_foreign_store_is_refused_untouched() {
    for (file, text, expected) in [
        ("format", "flatrun store 2\nabc\n", "has format 2"),
        ("format", "something else", "not a flatrun store"),
        ("notes.txt", "mine", "not a flatrun store"),
    ] {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join(file), text).unwrap();
        let refusal = Folder::lock(dir.path()).err().unwrap().to_string();
        assert!(refusal.contains(expected), "{refusal}");
        assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 1);
        assert_eq!(fs::read_to_string(dir.path().join(file)).unwrap(), text);
    }
}

#[test]
fn one_holder_has_the_folder_and_its_id_lasts() {
    let dir = tempfile::tempdir().unwrap();
    let first = Folder::lock(dir.path()).unwrap();
    assert!(matches!(Folder::lock(dir.path()), Err(Error::StoreBusy(_))));
    first.unlock();
    assert_eq!(Folder::lock(dir.path()).unwrap().id(), first.id());
}
