//! How hosts that share a store come to run the same programs: each runs those that were published last.
//!
//! A host publishes its own when its files change. Differing is not enough, or two hosts would take
//! turns for ever, and so would a host with old files each time that it starts.

use std::borrow::Cow;
use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use flatrun_kernel::json::Json;
use flatrun_kernel::record::Record;
use flatrun_kernel::setup::Program;
use flatrun_kernel::state::Tables;
use parking_lot::Mutex;

use super::HostJournal;
use super::programs::Load;
use super::seating::{Offer, Seating};
use crate::error::{Error, Result};
use crate::store::{DEPLOYED, HOST, Store};

const PUBLISHED: &str = "published";

pub(crate) struct Agreement {
    /// Keeps `seen` for the next host that runs on this config.
    file: PathBuf,
    /// The digest of the programs that the files had when they last loaded.
    seen: Mutex<Option<String>>,
    insists: AtomicBool,
    /// The store's, as the last load that has ended began.
    pub(super) edition: AtomicU64,
}

pub(super) struct Agreed {
    pub seating: Seating<Offer>,
    /// Says so, if the files hold other programs.
    pub warning: Option<String>,
}

fn published(store: &dyn Store) -> Result<Option<Seating<Program>>> {
    store.get(HOST, DEPLOYED, PUBLISHED)?.map(|json| json.read().map_err(Error::damaged)).transpose()
}

/// Some may not be adopted yet, such as a reducer that waits to be confirmed.
pub(crate) fn published_digests(store: &dyn Store) -> Result<Vec<String>> {
    Ok(published(store)?.iter().flat_map(Seating::seats).map(|program| program.digest.clone()).collect())
}

impl Agreement {
    pub fn new(file: PathBuf) -> Self {
        let (seen, (insists, edition)) = (Mutex::new(fs::read_to_string(&file).ok()), Default::default());
        Self { file, seen, insists, edition }
    }

    /// The next load publishes, whether or not the files have changed.
    pub(super) fn insist(&self) {
        self.insists.store(true, Ordering::Release);
    }

    pub(super) fn reach(
        &self,
        files: Seating<Offer>,
        load: &mut Load,
        journal: &HostJournal,
    ) -> Result<Agreed> {
        let (store, insists) = (load.store, self.insists.swap(false, Ordering::AcqRel));
        let Ok(own) = files.map(|offer| Ok::<_, std::convert::Infallible>(offer.program.clone()));
        let (digest, stored) =
            (flatrun_kernel::digest(Json::of(&own).as_str().as_bytes()), published(store)?);
        let has_changed = match &*self.seen.lock() {
            Some(seen) => *seen != digest,
            None => store.get(HOST, DEPLOYED, &ever_key(&digest))?.is_none(),
        };
        let is_news = (has_changed || insists) && stored.as_ref() != Some(&own);
        let mut faults = Vec::new();
        if is_news || stored.is_none() {
            faults.extend(files.seats().filter_map(|offer| Some(offer.refusal(&load.code(offer).err()?))));
        }
        let stored = match stored {
            Some(stored) if !is_news || !faults.is_empty() => stored,
            // There is nothing else to run, and the load says why these do not.
            None if !faults.is_empty() => return Ok(Agreed { seating: files, warning: None }),
            _ => publish(&files, &own, &digest, journal).map(|()| own.clone())?,
        };
        let warning = (faults.is_empty() && stored != own).then(|| differing(&own, &stored));
        if faults.is_empty() {
            self.remember(digest);
        }
        load.problems.extend(faults.iter().map(|fault| format!("{fault}; the store's programs go on")));
        let seating = stored.map(|program| {
            let at_hand = files.seats().find(|offer| offer.program.digest == program.digest);
            let bytes = match at_hand {
                Some(offer) => offer.bytes.clone(),
                None => store.blob(&program.digest)?.map(Cow::Owned).ok_or("it is missing".to_owned()),
            };
            Ok::<_, Error>(Offer { program: program.clone(), source: "the store".to_owned(), bytes })
        })?;
        Ok(Agreed { seating, warning })
    }

    fn remember(&self, digest: String) {
        if self.seen.lock().replace(digest.clone()).is_none_or(|before| before != digest) {
            // In one step: to a host that starts meanwhile, half a file would be a change.
            let draft = self.file.with_extension(crate::random::id());
            if let Err(error) = fs::write(&draft, digest).and_then(|()| fs::rename(&draft, &self.file)) {
                tracing::warn!("cannot write {}: {error}", self.file.display());
            }
        }
    }
}

fn ever_key(digest: &str) -> String {
    format!("{PUBLISHED}/{digest}")
}

fn publish(
    files: &Seating<Offer>,
    own: &Seating<Program>,
    digest: &str,
    journal: &HostJournal,
) -> Result<()> {
    let mut tables = Tables::default();
    let entries = [(PUBLISHED.to_owned(), Some(Json::of(own))), (ever_key(digest), Some(Json::null()))];
    tables.kv.insert(DEPLOYED.to_owned(), entries.into());
    for Offer { program, bytes, .. } in files.seats() {
        tables.blobs.extend(bytes.iter().map(|bytes| (program.digest.clone(), bytes.to_vec())));
    }
    let programs = own.seats().map(|program| (program.name.clone(), program.digest.clone())).collect();
    journal.append(&[Record::ProgramsPublished { programs }], tables)
}

fn differing(own: &Seating<Program>, stored: &Seating<Program>) -> String {
    let is_in = |seating: &Seating<Program>, program: &Program| seating.seats().any(|other| other == program);
    let odd = own.seats().chain(stored.seats()).filter(|it| !is_in(own, it) || !is_in(stored, it));
    let names = std::collections::BTreeSet::from_iter(odd.map(|program| format!("`{}`", program.name)));
    let what = match Vec::from_iter(names).join(", ") {
        none if none.is_empty() => "the order of the mappers or the reducer's `sha256`".to_owned(),
        names => names,
    };
    format!(
        "this host's files differ from the store's programs in {what}, and the store's are in force; \
         update the files, or run `flatrun adopt` to put them in force on every host"
    )
}
