//! The store's rows for the code that sessions run in place of replaceable mappers, and this host's copy of them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicU64, Ordering};

use flatrun_kernel::adoptions::{Adoption, Adoptions, Change};
use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::json::Json;
use flatrun_kernel::line;
use flatrun_kernel::record::Record;
use flatrun_kernel::state::Tables;
use flatrun_store::{DEPLOYED, HOST, Store};
use parking_lot::{Mutex, RwLock, RwLockReadGuard};

/// Namespaces in the host's own KV. The second has the size of all stored code that each owner has brought.
const ADOPTIONS: &str = "adoptions";
const OWNED_CODE: &str = "owned-code";
/// A write to this row makes a new edition, from which other hosts learn of the change.
const LAST_CHANGE: &str = "adoptions-changed";
/// What each change counts for.
pub const RECORD_BYTES: usize = 1024;
const JOURNAL_PAGE: usize = 256 * 1024;

#[derive(Default)]
pub struct AdoptionsInForce {
    all: RwLock<Adoptions>,
    /// The host's newest record when `all` was last brought up to date.
    read_at: Mutex<Option<u64>>,
    changes: AtomicU64,
}

fn key(first: &str, second: &str) -> String {
    format!("{first}\0{second}")
}

fn rows<'a>(tables: &'a mut Tables, namespace: &str) -> &'a mut BTreeMap<String, Option<Json>> {
    tables.kv.entry(namespace.to_owned()).or_default()
}

impl AdoptionsInForce {
    pub fn get(&self) -> RwLockReadGuard<'_, Adoptions> {
        self.all.read()
    }

    /// It grows whenever they change.
    pub fn changes(&self) -> u64 {
        self.changes.load(Ordering::Acquire)
    }

    /// Takes up what the store has gained since the last call.
    pub fn catch_up(&self, store: &dyn Store) -> Result<()> {
        let (mut read_at, end) = (self.read_at.lock(), store.head(HOST)?.map_or(0, |head| head.seq));
        // The journal gets shorter only when a database is restored from a backup.
        let Some(mut seq) = read_at.filter(|seq| *seq <= end) else {
            *self.all.write() = stored_adoptions(store)?;
            *read_at = Some(end);
            self.changes.fetch_add(1, Ordering::Release);
            return Ok(());
        };
        while seq < end {
            let page = store.journal(HOST, seq, JOURNAL_PAGE)?;
            if page.is_empty() {
                return Err(Error::damaged(format!("the host's journal lacks record {}", seq + 1)));
            }
            seq += page.len() as u64;
            for text in page.iter().filter(|text| text.contains("code-adopted")) {
                // The row decides, since the record may be one that an import brought from another store.
                if let Record::CodeAdopted { program, sessions, .. } =
                    line::read(text).map_err(Error::damaged)?.record
                {
                    let adoption = stored_adoption(store, &program, &sessions)?;
                    self.all.write().apply(Change { program, sessions, adoption });
                    self.changes.fetch_add(1, Ordering::Release);
                }
            }
        }
        *read_at = Some(seq);
        Ok(())
    }
}

pub fn stored_adoption(store: &dyn Store, program: &str, sessions: &str) -> Result<Option<Adoption>> {
    store
        .get(HOST, ADOPTIONS, &key(program, sessions))?
        .map(|row| row.read().map_err(Error::damaged))
        .transpose()
}

pub fn stored_adoptions(store: &dyn Store) -> Result<Adoptions> {
    let mut all = Adoptions::default();
    for (_, row) in store.scan(HOST, ADOPTIONS, "", None, usize::MAX)? {
        all.apply(Change::to(row.read().map_err(Error::damaged)?));
    }
    Ok(all)
}

/// Adds the row of `change` to `tables`, and gives its record. `before` is the adoption that it replaces.
pub fn write_change(change: &Change, before: Option<&Adoption>, actor: &str, tables: &mut Tables) -> Record {
    let Change { program, sessions, adoption } = change.clone();
    rows(tables, ADOPTIONS).insert(key(&program, &sessions), adoption.as_ref().map(Json::of));
    rows(tables, DEPLOYED).insert(LAST_CHANGE.to_owned(), Some(Json::null()));
    let is_released =
        |digest: &&String| !adoption.iter().flat_map(Adoption::digests).any(|kept| kept == *digest);
    let released = before.into_iter().flat_map(Adoption::digests).filter(is_released).cloned().collect();
    Record::CodeAdopted {
        program,
        sessions,
        adoption: adoption.map(Box::new),
        released,
        actor: actor.to_owned(),
    }
}

/// Counts the code toward what `owner` has stored, until its blob is erased.
pub fn write_owned_code(owner: &str, digest: &str, bytes: usize, tables: &mut Tables) {
    rows(tables, OWNED_CODE).insert(key(owner, digest), Some(Json::of(&bytes)));
}

/// Counts a record in the host's journal, which is never erased, toward what `owner` has stored.
pub fn write_owned_record(store: &dyn Store, owner: &str, tables: &mut Tables) -> Result<()> {
    let before = store
        .get(HOST, OWNED_CODE, &key(owner, ""))?
        .map_or(Ok(0), |row| row.read().map_err(Error::damaged))?;
    write_owned_code(owner, "", before + RECORD_BYTES, tables);
    Ok(())
}

pub fn owns_code(store: &dyn Store, owner: &str, digest: &str) -> Result<bool> {
    Ok(store.get(HOST, OWNED_CODE, &key(owner, digest))?.is_some())
}

pub fn owned_code_bytes(store: &dyn Store, owner: &str) -> Result<u64> {
    let rows = store.scan(HOST, OWNED_CODE, &key(owner, ""), None, usize::MAX)?;
    rows.iter().map(|(_, bytes)| bytes.read::<u64>().map_err(Error::damaged)).sum()
}

/// The write that stops counting the code which has been erased. It looks at one owner's code, or else at `digests`.
pub fn disown_erased_code(
    store: &dyn Store,
    owner: Option<&str>,
    digests: &BTreeSet<String>,
) -> Result<Tables> {
    let (mut tables, start) = (Tables::default(), owner.map(|owner| key(owner, "")).unwrap_or_default());
    for (key, _) in store.scan(HOST, OWNED_CODE, &start, None, usize::MAX)? {
        let digest = key.rsplit('\0').next().unwrap_or_default();
        if !digest.is_empty()
            && (owner.is_some() || digests.contains(digest))
            && store.blob(digest)?.is_none()
        {
            rows(&mut tables, OWNED_CODE).insert(key, None);
        }
    }
    Ok(tables)
}
