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
