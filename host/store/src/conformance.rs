//! The tests that every store must pass.

mod ordered;

use std::any::Any;
use std::ops::Deref;
use std::sync::Arc;

use flatrun_kernel::error::Error;
use flatrun_kernel::json::Json;
use flatrun_kernel::limits::{KV_KEY, NAME, SESSION_ID};
use flatrun_kernel::report::SessionState;
use flatrun_kernel::state::Id;

pub(super) use self::ordered::*;
use super::*;

/// Makes each function below a test of the [`Subject`] that `$open` gives.
macro_rules! conformance {
    ($open:expr) => {
        conformance!(
            $open,
            the_journal_reads_from_any_record_across_rows,
            d1_a_commit_from_the_wrong_record_writes_nothing,
            a_scan_stays_within_its_session_program_and_prefix,
            what_is_due_reads_in_order_of_time_and_follows_the_head,
            ids_sort_by_their_bytes_and_any_text_may_be_asked_for,
            all_that_is_written_is_read_back,
            erasing_takes_one_session_and_the_blobs_that_were_its_alone,
            failures_read_newest_first_and_follow_the_head,
            a_snapshot_keeps_what_is_erased_after_it,
            a_closed_store_takes_no_call,
            a_search_finds_what_a_plain_scan_does,
            queued_rows_read_in_order_across_sessions,
        );
    };
    ($open:expr, $($test:ident,)+) => {$(
        #[test]
        fn $test() {
            $crate::conformance::$test(&$open());
        }
    )+};
}
pub(super) use conformance;

pub(super) struct Subject {
    store: Arc<dyn Store>,
    _place: Box<dyn Any>,
}

impl Subject {
    pub fn new(store: impl Store + 'static, place: impl Any) -> Self {
        Self { store: Arc::new(store), _place: Box::new(place) }
    }

    fn holding(&self, sessions: &[String], task: impl FnOnce() -> Result<()>) -> Result<()> {
        let Some(cluster) = Arc::clone(&self.store).into_cluster() else { return task() };
        sessions.iter().try_for_each(|session| cluster.claim(session).map(drop))?;
        task().and(cluster.release(sessions, false))
    }

    fn write(&self, writes: &[&Write]) -> Result<()> {
        let sessions = writes.iter().map(|write| write.session.clone()).filter(|id| id != HOST);
        self.holding(&Vec::from_iter(sessions), || self.commit(writes))
    }
}

impl Deref for Subject {
    type Target = dyn Store;

    fn deref(&self) -> &Self::Target {
        &*self.store
    }
}

pub(super) fn write(session: &str, after: u64, lines: &[String], kv: &[(&str, &str)]) -> Write {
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
        ..Write::default()
    }
}

pub(super) fn the_journal_reads_from_any_record_across_rows(store: &Subject) {
    let lines: Vec<String> = (1..=300).map(|seq| format!("{seq} {}", "x".repeat(seq * 7))).collect();
    store.write(&[&write("s", 0, &lines[..5], &[]), &write("s2", 0, &lines[..1], &[])]).unwrap();
    store.write(&[&write("s", 5, &lines[5..], &[])]).unwrap();
    for after in 0..=300 {
        assert_eq!(store.journal("s", after as u64, usize::MAX).unwrap(), lines[after..]);
    }
    assert_eq!(store.line("s", 200).unwrap(), lines[199]);
}

pub(super) fn d1_a_commit_from_the_wrong_record_writes_nothing(store: &Subject) {
    let line = ["one".to_owned()];
    store.write(&[&write("s", 0, &line, &[])]).unwrap();
    let stale =
        store.write(&[&write("other", 0, &line, &[("p", "k")]), &write("s", 0, &line, &[("p", "k")])]);
    assert!(matches!(stale, Err(Error::Conflict(why)) if why.contains("is at record 1")));
    assert_eq!((store.get("s", "p", "k").unwrap(), store.head("other").unwrap()), (None, None));
}

pub(super) fn a_scan_stays_within_its_session_program_and_prefix(store: &Subject) {
    let kv = [("p", ""), ("p", "a"), ("p", "a\0"), ("p", "aé"), ("p", "b"), ("p2", "a1")];
    store
        .write(&[&write("s", 0, &["x".into()], &kv), &write("s2", 0, &["x".into()], &[("p", "a2")])])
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

pub(super) fn what_is_due_reads_in_order_of_time_and_follows_the_head(store: &Subject) {
    let set = |session: &str, after, due| {
        let mut write = write(session, after, &["x".into()], &[]);
        write.head.due = due;
        store.write(&[&write]).unwrap();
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

pub(super) fn ids_sort_by_their_bytes_and_any_text_may_be_asked_for(store: &Subject) {
    let ids = ["B", "a", "a b", "a~1", "b'; DROP TABLE x", "é"];
    ids.iter().rev().for_each(|id| store.write(&[&write(id, 0, &["x".into()], &[])]).unwrap());
    let after = |id, limit| Vec::from_iter(store.heads(id, limit).unwrap().into_iter().map(|(id, _)| id));
    assert_eq!(after("", usize::MAX), ids);
    assert_eq!(after("a", 2), ids[2..4]);
    assert_eq!(after("a\0z", 1), ids[2..3]);
    store.write(&[&write("a b", 1, &["y".into()], &[]), &write(HOST, 0, &["x".into()], &[])]).unwrap();
    let sound = ids.map(|id| (id.to_owned(), true));
    assert_eq!(store.journaled("", usize::MAX).unwrap(), sound);
    assert_eq!(store.journaled("a", 2).unwrap(), sound[2..4]);
    assert_eq!(store.ended("a", &Id::Message("\0".into())).unwrap(), None);
    assert!(!store.is_attached("a", "\0").unwrap());
    assert_eq!(store.journal("a", u64::MAX, 0).unwrap(), [""; 0]);
}

fn full(session: &str, blob: &[u8]) -> Write {
    let (mut write, digest) = (write(session, 0, &["x".into()], &[("p", "k")]), flatrun_kernel::digest(blob));
    write.head =
        Head { seq: 1, at: 5, state: SessionState::Blocked, turn: 2, due: Some(9), ..failing("need-fix", 4) };
    write.checkpoint = Some(vec![0, 255]);
    let tables = Arc::get_mut(&mut write.tables).unwrap();
    // The longest that the limits allow, and one that does not compress.
    let longest = |bytes| String::from_iter((0..bytes).map(|_| fastrand::alphanumeric()));
    tables.kv.entry(longest(NAME)).or_default().insert(longest(KV_KEY), Some(Json::null()));
    tables.ended.extend([(Id::Message("m".into()), 1), (Id::Compact("m".into()), 2), (Id::Turn(256), 3)]);
    tables.attached.insert(digest.clone());
    tables.components.insert(digest.clone());
    tables.blobs.insert(digest, blob.to_vec());
    write
}

pub(super) fn all_that_is_written_is_read_back(store: &Subject) {
    let id = String::from_iter((0..SESSION_ID).map(|_| fastrand::alphanumeric()));
    let written = full(&id, b"\0bytes");
    store.write(&[&written, &full("twin", b"\0bytes")]).unwrap();
    let dump = store.dump(&id).unwrap().unwrap();
    assert_eq!(
        (&dump.head, &dump.checkpoint, &dump.unlisted_blob),
        (&written.head, &written.checkpoint, &None)
    );
    assert!(dump.is_listed_as_due && dump.is_listed_as_failed && dump.is_listed_as_held);
    assert_eq!(dump.tables, Tables { blobs: Default::default(), ..(*written.tables).clone() });
    assert_eq!(store.ended(&id, &Id::Turn(256)).unwrap(), Some(3));
    assert_eq!(store.blob(&flatrun_kernel::digest(b"\0bytes")).unwrap().unwrap(), b"\0bytes");

    let mut removal = write(&id, 1, &["y".into()], &[]);
    Arc::get_mut(&mut removal.tables).unwrap().kv.insert("p".into(), [("k".into(), None)].into());
    store.write(&[&removal]).unwrap();
    assert_eq!([&*id, "twin"].map(|id| store.get(id, "p", "k").unwrap().is_some()), [false, true]);
}

pub(super) fn erasing_takes_one_session_and_the_blobs_that_were_its_alone(store: &Subject) {
    let blobs: [&[u8]; 3] = [b"own", b"shared", b"spared"];
    let [own, shared, spared] = blobs;
    store.write(&[&full("s", own), &full("s1", shared), &full("s2", shared), &full("s3", spared)]).unwrap();
    store.write(&[&write(HOST, 0, &["x".into()], &[])]).unwrap();
    let doomed = ["s", "s1", "s3"].map(String::from);
    store.holding(&doomed, || store.erase(&doomed)).unwrap();
    assert!(store.dump("s").unwrap().is_none() && store.journal("s", 0, 9).unwrap().is_empty());
    assert_eq!(store.get("s", "p", "k").unwrap(), None);
    assert_eq!(store.due(&Due::default(), u64::MAX, 9).unwrap(), [(9, "s2".to_owned())]);
    assert_eq!(store.held("", 9).unwrap(), ["s2"]);
    assert_eq!(store.wrongly_listed().unwrap(), []);

    let stored = || blobs.map(|blob| store.blob(&flatrun_kernel::digest(blob)).unwrap().is_some());
    let only = |blob| BTreeSet::from([flatrun_kernel::digest(blob)]);
    let unused = store.unused_blobs(&only(spared)).unwrap();
    assert_eq!(unused, only(own));
    assert_eq!((store.erase_blobs(&unused, 0).unwrap(), stored()), (false, [true; 3]));
    assert_eq!((store.erase_blobs(&unused, 1).unwrap(), stored()), (true, [false, true, true]));

    // A blob that was spared is found later, and stays if a session uses it again by then.
    let unused = store.unused_blobs(&BTreeSet::new()).unwrap();
    assert_eq!(unused, only(spared));
    store.write(&[&full("s", spared)]).unwrap();
    assert_eq!((store.erase_blobs(&unused, 1).unwrap(), stored()), (true, [false, true, true]));

    let mut adoption = write(HOST, 1, &["y".into()], &[]);
    Arc::get_mut(&mut adoption.tables).unwrap().blobs.insert(flatrun_kernel::digest(own), own.to_vec());
    store.write(&[&adoption]).unwrap();
    assert_eq!(store.unused_blobs(&BTreeSet::new()).unwrap(), only(own));
}

fn failing(kind: &str, at: u64) -> Head {
    let failed = serde_json::json!({ "kind": kind, "reason": "a \0 in it", "at": at, "count": 1 });
    let last_turn = serde_json::json!({ "status": "aborted", "reason": "a \0 in it", "at": at });
    let (failed, last_turn) = (serde_json::from_value(failed).ok(), serde_json::from_value(last_turn).ok());
    Head { failed, last_turn, ..Head::default() }
}

pub(super) fn failures_read_newest_first_and_follow_the_head(store: &Subject) {
    let set = |session: &str, after, head: Head| {
        let head = Head { seq: after + 1, ..head };
        store.write(&[&Write { head, ..write(session, after, &["x".into()], &[]) }]).unwrap();
    };
    for (session, at) in [("a", 7), ("b", 7), ("old", 1), ("moved", 2), ("mended", 5), ("given-up", 3)] {
        set(session, 0, failing("need-fix", at));
    }
    set("moved", 1, failing("need-fix", 8));
    set("mended", 1, Head::default());
    set("given-up", 1, failing("aborted", 3));
    set("sound", 0, Head::default());
    let failed = |since, before: (u64, &str), limit| -> Vec<String> {
        let page = store.failed(since, &(before.0, before.1.into()), limit).unwrap();
        page.into_iter().map(|(session, _)| session).collect()
    };
    assert_eq!(failed(0, (u64::MAX, ""), 9), ["moved", "b", "a", "given-up", "old"]);
    assert_eq!(failed(7, (u64::MAX, ""), 9), ["moved", "b", "a"]);
    assert_eq!(failed(0, (7, "b"), 2), ["a", "given-up"]);
    assert_eq!(failed(8, (7, "b"), 9), [""; 0]);
    assert_eq!(store.held("", 9).unwrap(), ["a", "b", "moved", "old"]);
    assert_eq!(store.held("a", 2).unwrap(), ["b", "moved"]);
    assert_eq!(store.wrongly_listed().unwrap(), []);
}

pub(super) fn a_snapshot_keeps_what_is_erased_after_it(store: &Subject) {
    let (doomed, digest) = (["s".to_owned()], flatrun_kernel::digest(b"own"));
    store.write(&[&full("s", b"own")]).unwrap();
    let snapshot = store.snapshot().unwrap();
    store.holding(&doomed, || store.erase(&doomed)).unwrap();
    assert!(store.erase_blobs(&store.unused_blobs(&BTreeSet::new()).unwrap(), 0).unwrap());
    store.reclaim(Reclaim::Eagerly).and_then(|()| store.tidy()).and_then(|()| store.tidy()).unwrap();
    store.write(&[&write("s", 0, &["another".into()], &[])]).unwrap();
    assert_eq!(store.blob(&digest).unwrap(), None);
    assert_eq!(snapshot.journal("s", 0, usize::MAX).unwrap(), ["x"]);
    assert_eq!(snapshot.blob(&digest).unwrap().unwrap(), b"own");
}

pub(super) fn a_closed_store_takes_no_call(store: &Subject) {
    store.close();
    assert!(matches!(store.head("s"), Err(Error::Closing)));
}
