//! Real stores that are opened again: intact, or damaged in one place each.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use fastrand::Rng;
use tempfile::TempDir;

use super::chain::{MARK, NEW_MARK};
use super::error::relative;
use super::*;
use crate::mutate::{fuzz, pick};
use crate::{Head, Local, Store, Write, conformance};

type Files = BTreeMap<String, Vec<u8>>;

const FLUSHED: u64 = 6;
const COMMITS: u64 = 12;
const LOG: &str = "data/1.jnl";
const TREES: [&str; 3] = ["data/keyspaces/0", "data/keyspaces/1", "data/keyspaces/2"];

/// A closed store with commits both in its tables and in its log.
static INTACT: LazyLock<Files> = LazyLock::new(|| {
    let dir = tempfile::tempdir().unwrap();
    let store = open(&dir).unwrap();
    (1..=FLUSHED).for_each(|seq| commit(&store, seq));
    store.replace_log().unwrap();
    (FLUSHED + 1..=COMMITS).for_each(|seq| commit(&store, seq));
    drop(store);
    // Opening the store again drops the zeros that pad the log.
    drop(open(&dir).unwrap());
    let mut files = files_in(dir.path());
    // A compaction that had time to run has left the list of files that it replaced.
    for tree in TREES {
        let current = format!("{tree}/v{}", files[&format!("{tree}/current")][0]);
        files.retain(|name, _| !name.starts_with(&format!("{tree}/v")) || *name == current);
    }
    files
});

fn open(dir: &TempDir) -> Result<Local> {
    Local::open(dir.path(), Durability::Sync)
}

/// Some lines are long enough for fjall to compress.
fn line(seq: u64) -> String {
    format!("line {seq} ").repeat(if seq.is_multiple_of(4) { 1000 } else { 3 })
}

fn commit(store: &Local, seq: u64) {
    let (head, journal) = (Head { seq, ..Head::default() }, format!("{}\n", line(seq)).into_bytes());
    store
        .commit(&[&Write { session: "s".into(), after: seq - 1, head, journal, ..Write::default() }])
        .unwrap();
}

/// How many commits the store holds. Asserts that each of them is right.
fn commits_in(store: &Local) -> Result<u64> {
    let (seq, lines) = (store.head("s")?.unwrap_or_default().seq, store.journal("s", 0, usize::MAX)?);
    assert_eq!(lines, (1..=seq).map(line).collect::<Vec<_>>());
    Ok(seq)
}

fn files_in(root: &Path) -> Files {
    let (mut files, mut paths) = (Files::new(), vec![root.to_owned()]);
    while let Some(path) = paths.pop() {
        if path.is_dir() {
            paths.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
        } else {
            files.insert(relative(root, &path), fs::read(&path).unwrap());
        }
    }
    files
}

fn store_with(change: impl FnOnce(&mut Files)) -> (TempDir, Files) {
    let (dir, mut files) = (tempfile::tempdir().unwrap(), INTACT.clone());
    change(&mut files);
    for (name, bytes) in &files {
        let path = dir.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, bytes)).unwrap();
    }
    (dir, files)
}

fn log_of(files: &mut Files) -> &mut Vec<u8> {
    files.get_mut(LOG).unwrap()
}

/// Where each batch of the log ends.
fn batch_ends() -> Vec<usize> {
    let trailers = INTACT[LOG].windows(4).enumerate().filter(|(_, bytes)| bytes == b"FJL\x03");
    trailers.map(|(at, _)| at + 4).collect()
}

#[track_caller]
fn assert_refused(words: &str, change: impl FnOnce(&mut Files)) {
    let (dir, files) = store_with(|files| {
        // Opening a tree deletes such files.
        for tree in TREES {
            files.extend(["v0", "tables/99"].map(|unlisted| (format!("{tree}/{unlisted}"), vec![1])));
        }
        change(files);
    });
    let refusal = open(&dir).err().expect("it is refused").to_string();
    assert!(refusal.contains("is damaged") && refusal.contains(words), "{refusal}");
    assert_untouched(&dir, &files);
}

#[track_caller]
fn assert_untouched(dir: &TempDir, before: &Files) {
    let now = files_in(dir.path());
    let changed = before.keys().chain(now.keys()).find(|name| now.get(*name) != before.get(*name));
    assert_eq!(changed, None);
}

#[test]
fn later_writes_win_across_replaced_logs_and_openings() {
    let dir = tempfile::tempdir().unwrap();
    let mut seq = 0;
    for opening in 0..6 {
        let store = Local::open(dir.path(), Durability::Sync).unwrap();
        for round in 0..3 {
            assert_eq!(store.head("s").unwrap().unwrap_or_default().seq, seq);
            // Every other opening closes with a log that is large enough to be deleted.
            let line: String =
                (0..if opening % 2 == 0 { 1 << 20 } else { 9 }).map(|_| fastrand::alphabetic()).collect();
            store.commit(&[&conformance::write("s", seq, &[line], &[])]).unwrap();
            seq += 1;
            if round == 1 {
                store.replace_log().unwrap();
            }
        }
        assert_eq!(store.journal("s", 0, usize::MAX).unwrap().len() as u64, seq);
        store.close();
        assert_eq!(log::list(&dir.path().join(DATA)).unwrap().len(), opening % 2);
    }
}

#[test]
fn what_fjall_would_take_for_a_crash_is_refused_untouched() {
    let ends = batch_ends();
    assert_refused(&format!("{LOG} is unreadable from byte {}", ends[1]), |files| log_of(files)[ends[1]] = 9);
    assert_refused("from byte 0", |files| log_of(files)[0] = 9);
    assert_refused("cut short", |files| log_of(files).truncate(ends[4]));
    assert_refused("is missing", |files| drop(files.remove(LOG)));
    assert_refused("data is missing", |files| files.retain(|name, _| name == MARK));
    for name in ["version", "keyspaces/0/current", "keyspaces/1/current", "keyspaces/2/current"] {
        assert_refused(&format!("{name} is missing"), |files| drop(files.remove(&format!("data/{name}"))));
    }
    for tables in ["keyspaces/0/tables", "keyspaces/1/tables", "keyspaces/2/tables"] {
        assert_refused(tables, |files| files.retain(|name, _| !name.contains(tables)));
        assert_refused(tables, |files| files.get_mut(&format!("data/{tables}/0")).unwrap().truncate(3));
    }
    // The low byte of the first batch's `seqno`.
    assert_refused("from byte 0", |files| log_of(files)[5] = 0);
}

#[test]
fn of_several_logs_none_may_be_missing() {
    let split = |files: &mut Files| {
        let newer = log_of(files).split_off(batch_ends()[2]);
        files.insert("data/2.jnl".into(), newer);
    };
    assert_eq!(commits_in(&open(&store_with(split).0).unwrap()).unwrap(), COMMITS);
    assert_refused("older commits", |files| {
        split(files);
        files.remove(LOG);
    });
}

#[test]
fn a_list_of_files_that_is_too_old_costs_none_of_the_newer_files() {
    let (dir, old) = store_with(|_| {});
    open(&dir).unwrap().replace_log().unwrap();
    let whole = files_in(dir.path());
    // As in a copy that was made while a host ran.
    let is_list = |name: &&String| ["current", "v"].iter().any(|it| name.contains(&format!("/1/{it}")));
    let put_lists = |from: &Files| {
        from.keys().filter(is_list).for_each(|name| fs::write(dir.path().join(name), &from[name]).unwrap());
    };
    put_lists(&old);
    let mixed = files_in(dir.path());
    assert!(open(&dir).err().unwrap().to_string().contains("left as it is"));
    assert_untouched(&dir, &mixed);

    put_lists(&whole);
    assert_eq!(commits_in(&open(&dir).unwrap()).unwrap(), COMMITS);
}

#[test]
fn a_write_that_was_cut_short_or_has_a_hole_is_dropped() {
    let ends = batch_ends();
    let (dir, _) = store_with(|files| {
        log_of(files).truncate(ends[4]);
        files.remove(MARK);
    });
    drop(open(&dir).unwrap());
    let mark_before = fs::read(dir.path().join(MARK)).unwrap();
    let last = ends[4]..ends[5];
    for (cut, hole) in last.clone().step_by(17).flat_map(|at| [(at, None), (last.end, Some(at))]) {
        let (dir, _) = store_with(|files| {
            files.insert(MARK.into(), mark_before.clone());
            log_of(files).truncate(cut);
            hole.into_iter().for_each(|at| log_of(files)[at..last.end.min(at + 32)].fill(0));
        });
        let store = open(&dir).unwrap();
        assert_eq!(commits_in(&store).unwrap(), COMMITS - 1);
        commit(&store, COMMITS);
        drop(store);
        assert_eq!(commits_in(&open(&dir).unwrap()).unwrap(), COMMITS);
    }
}

#[test]
fn without_its_mark_a_damaged_store_opens_and_keeps_what_it_cut() {
    let at = batch_ends()[1];
    let (dir, files) = store_with(|files| {
        log_of(files)[at] = 9;
        files.remove(MARK);
    });
    assert_eq!(commits_in(&open(&dir).unwrap()).unwrap(), FLUSHED + 2);
    let kept = files_in(dir.path()).into_iter().find(|(name, _)| name.starts_with("cut-"));
    assert_eq!(kept.unwrap().1, files[LOG][at..]);
}

#[test]
fn a_store_whose_making_was_cut_short_is_made_again() {
    let (dir, _) = store_with(|files| {
        *files = [NEW_MARK, "data/lock", "data/0.jnl"].map(|name| (name.to_owned(), Vec::new())).into()
    });
    commit(&open(&dir).unwrap(), 1);
    assert_eq!(commits_in(&open(&dir).unwrap()).unwrap(), 1);
}

#[test]
fn commits_that_were_never_synced_may_be_gone() {
    let (dir, _) = store_with(|_| {});
    commit(&Local::open(dir.path(), Durability::Process).unwrap(), COMMITS + 1);
    fs::write(dir.path().join(LOG), &INTACT[LOG]).unwrap();
    assert_eq!(commits_in(&open(&dir).unwrap()).unwrap(), COMMITS);
}

fn damage(rng: &mut Rng, files: &mut Files) -> (String, usize) {
    let names: Vec<_> = files.keys().cloned().chain(vec![LOG.to_owned(); 8]).collect();
    let name = pick(rng, &names);
    let bytes = files.get_mut(&name).unwrap();
    let at = rng.usize(..bytes.len().max(1));
    match rng.u8(..8) {
        0 => drop(files.remove(&name)),
        1 => bytes.truncate(at),
        2 => bytes.iter_mut().skip(at).take(512).for_each(|byte| *byte = 0),
        _ => bytes.iter_mut().skip(at).take(1).for_each(|byte| *byte ^= 1 << rng.u8(..8)),
    }
    (name, at)
}

#[test]
fn fuzz_any_damage_is_harmless_or_reported_and_left_as_it_is() {
    fuzz(150, |rng| {
        let mut place = Default::default();
        let (dir, files) = store_with(|files| place = damage(rng, files));
        let read = || open(&dir).map(|store| commits_in(&store));
        match read() {
            Ok(Ok(count)) => {
                assert_eq!(count, COMMITS, "{place:?}");
                return true;
            }
            // A table's blocks are checked only when read, and by then fjall is at work on the other files.
            Ok(Err(error)) => {
                assert!(files_in(dir.path()).get(&place.0) == files.get(&place.0), "{place:?}: {error}");
                assert!(!matches!(read(), Ok(Ok(_))), "{place:?}: {error}, but only once");
            }
            Err(error) => {
                let mut now = files_in(dir.path());
                now.retain(|name, _| files.contains_key(name));
                assert!(now == files, "{place:?}: {error}");
            }
        }
        false
    });
}
