//! Rebuilds each table from the journal, and compares it with what is stored.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::state::{Id, State, Tables};
use flatrun_store::{Dump, HOST, Head};
use serde::{Deserialize, Serialize};

use super::Task;
use super::family::PAGE;
use super::journal::damaged;

/// What a check of the store found.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Verified {
    /// How many sessions were checked.
    pub sessions: u64,
    /// How many records those sessions have.
    pub records: u64,
    /// The first fault in each table of each session. A sound store has none.
    pub damage: Vec<Damage>,
}

/// A stored table that differs from the table rebuilt from the journal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Damage {
    /// The session that the table belongs to. The host's own journal has the empty id.
    pub session: String,
    /// Such as `kv`, `cells` or `journal`.
    pub table: String,
    /// What is wrong, in words.
    pub detail: String,
}

struct Check<'a> {
    task: &'a Task,
    /// What is wrong with each blob that has been looked at.
    blobs: HashMap<String, Option<&'static str>>,
    found: Verified,
}

pub fn verify(task: &Task, session: Option<&str>) -> Result<Verified> {
    let mut check = Check { task, blobs: HashMap::new(), found: Verified::default() };
    if session.is_none() {
        let end = task.store().head(HOST)?.map_or(0, |head| head.seq);
        check.readable(HOST, "journal", task.each_line(HOST, end, |_, _| Ok(())))?;
        check.find_headless()?;
        let listed = check.readable(HOST, "head", task.store().wrongly_listed())?;
        for (session, index) in listed.into_iter().flatten() {
            check.report(&session, index, "the index has an entry that the session itself lacks".into());
        }
    }
    task.each_session(session, |session| check.session(session).map(|()| check.found.sessions += 1))?;
    Ok(check.found)
}

impl Check<'_> {
    /// Reports the sessions that have a journal but no head, and so appear in no list of sessions.
    fn find_headless(&mut self) -> Result<()> {
        let mut after = HOST.to_owned();
        loop {
            self.task.check_active()?;
            let mut page = self.task.store().journaled(&after, PAGE)?;
            for (session, _) in page.iter().filter(|(_, has_head)| !has_head) {
                self.report(session, "head", "it is missing, so the session can only be deleted".into());
            }
            let Some((last, _)) = page.pop() else { return Ok(()) };
            after = last;
        }
    }

    fn session(&mut self, session: &str) -> Result<()> {
        let Some(dump) = self.readable(session, "tables", self.task.store().dump(session))? else {
            return Ok(());
        };
        let mut dump = dump.ok_or_else(|| Error::UnknownSession(session.to_owned()))?;
        // Loading a session ignores an unreadable checkpoint, so only a readable checkpoint can do harm.
        let mut checkpoint = dump.checkpoint.take().and_then(|bytes| State::from_checkpoint(&bytes).ok());
        let Dump { head, is_listed_as_due, tables: stored, .. } = &dump;
        let (mut state, mut rebuilt) = (State::new(session), Tables::default());
        let applied = self.task.each_line(session, head.seq, |_, line| {
            state.apply(line, &mut rebuilt).map_err(|misfit| damaged(session, misfit))?;
            rebuilt.values.clear();
            checkpoint
                .take_if(|saved| saved.seq() == state.seq() && saved.checkpoint() == state.checkpoint());
            Ok(())
        });
        self.found.records += state.seq();
        if self.readable(session, "journal", applied)?.is_none() {
            return Ok(());
        }
        let blob = self.first_bad_blob(rebuilt.attached.iter().chain(&rebuilt.components))?;
        if blob.is_some() {
            // A blob may be missing because the session was deleted meanwhile, which is not damage.
            self.task.head(session)?;
        }
        let listed = Head::of(&state, head.due);
        let unlisted = |is_unlisted: bool| is_unlisted.then(|| "the index lacks the session".to_owned());
        let is_late = state.alarm().is_some_and(|alarm| head.due.is_none_or(|due| due > alarm));
        let oversleeps = is_late || *is_listed_as_due != head.due.is_some();
        let checkpoint = checkpoint.map(|saved| format!("it is not the state after record {}", saved.seq()));
        let faults = [
            ("head", (listed != *head).then(|| format!("it has {head:?}, and the journal makes {listed:?}"))),
            ("due", oversleeps.then(|| "it would not wake in time".into())),
            ("failed", unlisted(head.failed.is_some() && !dump.is_listed_as_failed)),
            ("held", unlisted(head.is_held() && !dump.is_listed_as_held)),
            (dump.unordered.unwrap_or_default(), unlisted(dump.unordered.is_some())),
            ("search", dump.index_fault(session)),
            ("checkpoint", checkpoint),
            ("blobs", blob),
            ("blob-users", dump.unlisted_blob.as_ref().map(|digest| format!("{digest} lacks the session"))),
        ];
        for (table, detail) in faults.into_iter().chain(compare(stored, &rebuilt)) {
            detail.into_iter().for_each(|detail| self.report(session, table, detail));
        }
        Ok(())
    }

    fn first_bad_blob<'a>(&mut self, digests: impl Iterator<Item = &'a String>) -> Result<Option<String>> {
        for digest in digests {
            if !self.blobs.contains_key(digest) {
                let fault = match self.task.store().blob(digest)? {
                    Some(bytes) if flatrun_kernel::digest(&bytes) != *digest => Some("has other bytes"),
                    Some(bytes) => {
                        let runtime = flatrun_sandbox::script::runtime_needed(&bytes);
                        self.first_bad_blob(runtime.as_slice().iter())?.map(|_| "lacks a whole runtime")
                    }
                    None => Some("is missing"),
                };
                self.blobs.insert(digest.clone(), fault);
            }
            if let Some(fault) = self.blobs[digest] {
                return Ok(Some(format!("{digest} {fault}")));
            }
        }
        Ok(None)
    }

    /// Reports a failed read as damage, so that the check can continue with the rest.
    fn readable<T>(&mut self, session: &str, table: &str, read: Result<T>) -> Result<Option<T>> {
        match read {
            Err(Error::Store(why)) => {
                self.report(session, table, why);
                Ok(None)
            }
            read => read.map(Some),
        }
    }

    fn report(&mut self, session: &str, table: &str, detail: String) {
        self.found.damage.push(Damage { session: session.to_owned(), table: table.to_owned(), detail });
    }
}

fn compare<'a>(stored: &'a Tables, rebuilt: &'a Tables) -> [(&'static str, Option<String>); 6] {
    let both = [stored, rebuilt];
    let kv = both.map(|tables| {
        let programs = tables.kv.iter();
        let entries =
            programs.flat_map(|(program, kv)| kv.iter().map(move |(key, value)| ((program, key), value)));
        entries.filter(|(_, value)| value.is_some()).collect()
    });
    let cells = both.map(|tables| tables.cells.iter().map(|cell| (cell.index, cell)).collect());
    let queued = both.map(|tables| tables.queued.iter().filter(|(_, value)| value.is_some()).collect());
    let digests = |sets: [&'a BTreeSet<String>; 2]| {
        first_difference(sets.map(|set| set.iter().map(|digest| (digest, ())).collect()), ToString::to_string)
    };
    let ended = |id: &&Id| match id {
        Id::Message(id) => format!("the message `{id}`"),
        Id::Compact(id) => format!("the command `{id}`"),
        Id::File(id) => format!("the read of a file, {id}"),
        Id::Turn(turn) => format!("turn {turn}"),
        Id::Content(id) => format!("the fingerprint of the message `{id}`"),
    };
    [
        ("kv", first_difference(kv, |(program, key)| format!("the key `{key}` of `{program}`"))),
        ("cells", first_difference(cells, |index| format!("cell {index}"))),
        ("ended", first_difference(both.map(|tables| tables.ended.iter().collect()), ended)),
        ("queued", first_difference(queued, |key| format!("the row {key:?}"))),
        ("attached", digests(both.map(|tables| &tables.attached))),
        ("components", digests(both.map(|tables| &tables.components))),
    ]
}

fn first_difference<K: Ord, V: PartialEq>(
    [stored, rebuilt]: [BTreeMap<K, V>; 2],
    name: impl Fn(&K) -> String,
) -> Option<String> {
    rebuilt.keys().chain(stored.keys()).find_map(|key| {
        let fault = match (stored.get(key), rebuilt.get(key)) {
            (None, _) => "is missing",
            (_, None) => "is not in the journal",
            (stored, rebuilt) if stored != rebuilt => "is not as the journal has it",
            _ => return None,
        };
        Some(format!("{} {fault}", name(key)))
    })
}
