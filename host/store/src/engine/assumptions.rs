//! What this module assumes of fjall and lsm-tree beyond their documentation, tried on the linked versions.
//!
//! Each test is named for one assumption, and its comment names the code that must change if it fails.
//! A test that starts with `still_` shows a behaviour that the store works around. If that one fails, the
//! workaround may be able to go.
//!
//! One assumption cannot be seen from inside the process, so check it in `Database::recover` before
//! taking a new version: fjall syncs its log as it opens. [`Engine::open`] sets the mark on that ground.

use std::collections::BTreeSet;
use std::sync::mpsc;

use fjall::Readable;
use tempfile::TempDir;
use xxhash_rust::xxh3::xxh3_128;

use super::log::{Log, MAX_DRIFT};
use super::*;

/// A folder for one store.
struct Scratch(TempDir);

impl Scratch {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// A closed store in which `a` is flushed, and `b` and then `c` are only in the log.
    fn with_rows() -> Self {
        let store = Self::new();
        let engine = store.open();
        put(&engine, "a", b"1");
        let engine = engine.replace_log().unwrap();
        put(&engine, "b", b"2");
        put(&engine, "c", b"the last value");
        drop(engine);
        // Drops the zeros that pad the log.
        drop(store.open());
        store
    }

    /// Skips the damage check, so that a failure is fjall's own.
    fn open(&self) -> Engine {
        Engine::open_unchecked(self.0.path(), PersistMode::SyncData, 0).unwrap()
    }

    fn open_fjall_alone(&self) -> fjall::Result<Database> {
        Database::builder(self.path("")).open()
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(DATA).join(name)
    }

    fn log(&self) -> PathBuf {
        log::list(&self.path("")).unwrap().pop().expect("fjall keeps a log named NUMBER.jnl")
    }

    /// The files in the `tables` folder of the keyspace `tables`.
    fn table_files(&self) -> Vec<PathBuf> {
        fs::read_dir(self.path("keyspaces/2/tables")).unwrap().map(|entry| entry.unwrap().path()).collect()
    }
}

/// Returns the commit's link.
fn put(engine: &Engine, key: &str, value: &[u8]) -> Link {
    let mut batch = engine.batch();
    batch.insert(&engine.tables, key, value);
    commit(engine, batch)
}

fn remove(engine: &Engine, key: &str) -> Link {
    let mut batch = engine.batch();
    batch.remove(&engine.tables, key);
    commit(engine, batch)
}

fn commit(engine: &Engine, batch: OwnedWriteBatch) -> Link {
    engine.commit(batch).unwrap();
    Link::from_bytes(&engine.tables.get(LINK_KEY).unwrap().unwrap()).unwrap()
}

/// The keys that a snapshot sees, joined, without the link's.
fn keys(engine: &Engine) -> String {
    let rows = engine.snapshot().range(&engine.tables, ..LINK_KEY);
    rows.map(|row| String::from_utf8(row.key().unwrap().to_vec()).unwrap()).collect()
}

/// Bytes that do not compress.
fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::fill(&mut bytes);
    bytes
}

fn edit(file: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(file).unwrap();
    change(&mut bytes);
    fs::write(file, bytes).unwrap();
}

fn length(file: &Path) -> u64 {
    file.metadata().unwrap().len()
}

/// `check::follow_links` and `trees::newest_flushed_commit`. A file of a new kind would go unchecked.
#[test]
fn a_database_is_a_version_file_a_lock_logs_and_three_numbered_trees() {
    let store = Scratch::new();
    let engine = store.open();
    let names = |folder| {
        let entries = fs::read_dir(store.path(folder)).unwrap();
        BTreeSet::from_iter(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()))
    };
    assert_eq!(Vec::from_iter(names("")), ["0.jnl", "keyspaces", "lock", "version"]);
    assert_eq!(fs::read(store.path("version")).unwrap(), b"FJL\x03");
    assert_eq!(Vec::from_iter(names("keyspaces")), ["0", "1", "2"]);
    assert_eq!(Vec::from_iter(names("keyspaces/2")), ["current", "tables", "v0"]);
    assert!(engine.journal.path().ends_with("keyspaces/1") && engine.tables.path().ends_with("keyspaces/2"));
}

/// `log::list`.
#[test]
fn the_log_with_the_highest_number_is_the_newest() {
    let store = Scratch::with_rows();
    fs::rename(store.log(), store.path("9.jnl")).unwrap();
    File::create(store.path("10.jnl")).unwrap();
    let engine = store.open();
    put(&engine, "d", b"4");
    assert_eq!((keys(&engine), store.log()), ("abcd".to_owned(), store.path("10.jnl")));
    assert!(length(&store.log()) > 0);
}

/// `Engine::log_bytes`.
#[test]
fn a_new_log_takes_disk_only_for_what_is_written() {
    let store = Scratch::new();
    let engine = store.open();
    put(&engine, "a", &noise(1 << 20));
    assert!((1 << 20..4 << 20).contains(&engine.log_bytes()), "{}", engine.log_bytes());
}

/// `Log::read`.
#[test]
fn a_log_is_batches_in_format_3_and_then_zeros() {
    let store = Scratch::new();
    let engine = store.open();
    let links = [
        put(&engine, "empty", b""),
        put(&engine, "compressed", &[7; 100_000]),
        put(&engine, "longer than the reader's buffer", &noise(200_000)),
        // As long as a link.
        put(&engine, "k", &[1; 16]),
        remove(&engine, "empty"),
    ];
    drop(engine);
    let log = Log::read(store.log()).unwrap();
    assert_eq!((log.is_torn, &log.links[..]), (false, &links[..]));
    // fjall truncates the log to what it could read.
    drop(store.open());
    assert_eq!(log.intact_bytes, length(&store.log()));
}

/// `Engine::commit` and `log::MAX_DRIFT`.
#[test]
fn the_sequence_number_rises_with_each_commit_and_little_with_flushes_and_compactions() {
    let store = Scratch::new();
    let engine = store.open();
    let mut batch = engine.batch();
    (0..1000_u32).for_each(|key| batch.insert(&engine.tables, key.to_be_bytes(), []));
    let first = commit(&engine, batch);
    assert_eq!(put(&engine, "a", b"1"), Link { previous: first.number, number: first.number + 1 });
    engine.rewrite_files().unwrap();
    assert!((first.number + 3..first.number + MAX_DRIFT / 1000).contains(&engine.db.seqno()));
}

/// `Engine::close_and_delete_logs`, and the sequence number that `Engine::open_unchecked` sets.
#[test]
fn a_flushed_database_needs_no_log_once_its_sequence_number_is_set() {
    let store = Scratch::with_rows();
    store.open().close_and_delete_logs().unwrap();
    assert_eq!(log::list(&store.path("")).unwrap(), [] as [PathBuf; 0]);
    let engine = store.open();
    assert_eq!(keys(&engine), "abc");
    remove(&engine, "c");
    // A compaction keeps whichever version of a row has the higher number.
    engine.rewrite_files().unwrap();
    assert_eq!(keys(&engine.replace_log().unwrap()), "ab");
}

/// `Engine::flush_memtables`.
#[test]
fn persist_fails_after_a_flush_has_failed() {
    let store = Scratch::new();
    let engine = store.open();
    put(&engine, "a", b"1");
    fs::remove_dir(store.path("keyspaces/2/tables")).unwrap();
    let (sender, flushed) = mpsc::channel();
    thread::spawn(move || sender.send(engine.flush()));
    assert!(flushed.recv_timeout(Duration::from_secs(60)).expect("the flush ends").is_err());
}

/// `Engine::rewrite_files`.
#[test]
fn a_major_compaction_and_an_opening_take_removed_rows_off_the_disk() {
    let store = Scratch::new();
    let engine = store.open();
    let table_bytes = || store.table_files().iter().map(|file| length(file)).sum::<u64>();
    put(&engine, "a", &noise(1 << 20));
    engine.flush().unwrap();
    remove(&engine, "a");
    assert!(table_bytes() > 1 << 20);
    engine.rewrite_files().unwrap();
    drop(engine.replace_log().unwrap());
    assert!(table_bytes() < 1 << 16, "{}", table_bytes());
}

/// `trees::manifest_of` and `trees::tables_in`.
#[test]
fn current_names_a_manifest_that_lists_each_table_with_its_checksum() {
    let store = Scratch::new();
    let engine = store.open();
    // Too few flushes for fjall to start merging their tables.
    for key in ["a", "b", "c"] {
        put(&engine, key, b"1");
        engine.flush().unwrap();
    }
    drop(engine);
    let manifest = trees::manifest_of(store.0.path(), &store.path("keyspaces/2")).unwrap();
    let listed = trees::tables_in(&manifest).unwrap();
    assert_eq!((listed.len(), store.table_files().len()), (3, 3));
    for table in listed {
        let bytes = fs::read(store.path(&format!("keyspaces/2/tables/{}", table.id))).unwrap();
        assert_eq!(table.checksum.into_u128(), xxh3_128(&bytes));
    }
}

/// `trees::newest_in`.
#[test]
fn the_first_listed_table_with_a_key_has_its_newest_value() {
    let store = Scratch::new();
    // Enough flushes for tables in several levels, both before and after a major compaction.
    for round in 0..12 {
        let engine = store.open();
        put(&engine, &round.to_string(), b"1");
        if round == 6 {
            engine.rewrite_files().unwrap();
        }
        let newest = commit(&engine, engine.batch());
        engine.close_and_delete_logs().unwrap();
        assert_eq!(trees::newest_flushed_commit(store.0.path()).unwrap(), newest.number, "round {round}");
    }
}

/// `Engine::replace_log` and `Engine::has_reopened_log`. A sync costs more when the file has to grow.
#[test]
fn still_only_a_new_log_has_its_length_set_ahead() {
    let store = Scratch::with_rows();
    let engine = store.open();
    engine.flush().unwrap();
    put(&engine, "d", b"4");
    assert!(engine.has_reopened_log && length(&store.log()) < 4096);
    assert_eq!(Log::read(store.log()).unwrap().links.len(), 3, "a flush does not start a new log");
    let engine = engine.replace_log().unwrap();
    assert!(!engine.has_reopened_log && length(&store.log()) >= 64 << 20);
}

/// The sequence number that `Engine::open_unchecked` sets.
#[test]
fn still_the_sequence_number_is_restored_only_if_there_is_a_log() {
    let store = Scratch::new();
    let engine = store.open();
    let newest = (0..100).map(|_| put(&engine, "a", b"1").number).max().unwrap();
    engine.close_and_delete_logs().unwrap();
    assert!(store.open_fjall_alone().unwrap().seqno() < newest);
    // That opening has left an empty log.
    assert!(store.open_fjall_alone().unwrap().seqno() > newest);
}

/// `check::follow_links`.
#[test]
fn still_a_log_is_cut_in_silence_at_an_unreadable_entry() {
    let store = Scratch::with_rows();
    edit(&store.log(), |log| log[0] = 9);
    assert_eq!((keys(&store.open()), length(&store.log())), ("a".to_owned(), 0));
}

/// `Log::cut`.
#[test]
fn still_a_last_batch_with_a_hole_in_it_stops_the_opening() {
    let store = Scratch::with_rows();
    edit(&store.log(), |log| {
        let at = log.windows(14).position(|bytes| bytes == b"the last value").unwrap();
        log[at..at + 14].fill(0);
    });
    assert!(matches!(store.open_fjall_alone(), Err(fjall::Error::JournalRecovery(_))));
}

/// The comparison with `log::MAX_DRIFT`.
#[test]
fn still_a_batch_whose_sequence_number_is_damaged_is_skipped_in_silence() {
    let store = Scratch::with_rows();
    edit(&store.log(), |log| log[5..13].fill(0));
    assert_eq!(keys(&store.open()), "ac");
}

/// `trees::manifest_of`.
#[test]
fn still_a_tree_without_its_current_file_is_deleted() {
    let store = Scratch::with_rows();
    fs::remove_file(store.path("keyspaces/2/current")).unwrap();
    drop(store.open_fjall_alone().unwrap());
    assert!(!store.path("keyspaces/2").exists());
}

/// `trees::manifest_of`.
#[test]
fn still_the_checksum_of_a_manifest_is_not_checked() {
    let store = Scratch::with_rows();
    edit(&store.path("keyspaces/2/current"), |current| current[8] ^= 1);
    assert_eq!(keys(&store.open()), "abc");
}

/// `trees::newest_in`, which opens tables one by one and not their tree.
#[test]
fn still_opening_a_tree_deletes_the_tables_that_its_manifest_does_not_list() {
    let store = Scratch::with_rows();
    let unlisted = store.path("keyspaces/2/tables/99");
    fs::copy(&store.table_files()[0], &unlisted).unwrap();
    trees::newest_flushed_commit(store.0.path()).unwrap();
    assert!(unlisted.exists());
    drop(store.open());
    assert!(!unlisted.exists());
}
