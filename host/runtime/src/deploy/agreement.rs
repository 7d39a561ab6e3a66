//! How hosts that share a store come to run the same programs: each runs those that were published last.
//!
//! A host publishes its own when its files change. Differing is not enough, or two hosts would take
//! turns for ever, and so would a host with old files each time that it starts.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::convert::Infallible;
use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::json::Json;
use flatrun_kernel::record::Record;
use flatrun_kernel::setup::Program;
use flatrun_kernel::state::Tables;
use flatrun_store::{Cluster, DEPLOYED, HOST, Store};
use parking_lot::Mutex;

use super::HostJournal;
use super::programs::{Load, programs_in_force};
use super::seating::{Offer, Seating};

const PUBLISHED: &str = "published";
const PUBLISHED_FROM: &str = "published-from";

pub struct Agreement {
    /// Keeps `seen` for the next host that runs on this config.
    file: PathBuf,
    /// The digest of the programs that the files had when they last loaded.
    seen: Mutex<Option<String>>,
    insists: AtomicBool,
    /// A command may be run from any checkout, so it leaves the programs of other hosts alone.
    is_visiting: bool,
    /// The store's, as the last load that has ended began.
    pub(super) edition: AtomicU64,
    /// This host's problems, as the store last heard of them.
    pub(super) told: Mutex<Option<Vec<String>>>,
}

pub(super) struct Agreed {
    pub seating: Seating<Offer>,
    /// Says so, if the files hold other programs.
    pub warning: Option<String>,
}

/// Two digests of one seating.
struct Names {
    whole: String,
    /// With each built-in's name in place of its code.
    files: String,
}

impl Names {
    fn of(seating: &Seating<Offer>) -> Self {
        let [whole, files] = [false, true].map(|by_name| {
            let Ok(programs) = seating.map(|Offer { program, source, bytes }| {
                let is_named = by_name && matches!(bytes, Ok(Cow::Borrowed(_)));
                let digest = if is_named { source } else { &program.digest }.clone();
                Ok::<_, Infallible>(Program { digest, ..program.clone() })
            });
            flatrun_kernel::digest(Json::of(&programs).as_str().as_bytes())
        });
        Self { whole, files }
    }
}

fn published(store: &dyn Store) -> Result<Option<Seating<Program>>> {
    store.get(HOST, DEPLOYED, PUBLISHED)?.map(|json| json.read().map_err(Error::damaged)).transpose()
}

/// The code that is adopted, and that which is only published, such as a reducer that waits to be confirmed.
pub fn digests_in_force(store: &dyn Store) -> Result<BTreeSet<String>> {
    let (adopted, published) = (programs_in_force(store)?, published(store)?);
    let programs = adopted.values().chain(published.iter().flat_map(Seating::seats));
    Ok(programs.map(|program| program.digest.clone()).collect())
}

impl Agreement {
    pub fn new(file: PathBuf, is_visiting: bool) -> Self {
        let (seen, (insists, edition, told)) =
            (Mutex::new(fs::read_to_string(&file).ok()), Default::default());
        Self { file, seen, insists, is_visiting, edition, told }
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
        let Ok(own) = files.map(|offer| Ok::<_, Infallible>(offer.program.clone()));
        let (names, stored) = (Names::of(&files), published(store)?);
        let is_news = stored.as_ref() != Some(&own) && (insists || self.is_news(store, &names)?);
        let census = store.cluster().filter(|_| is_news && self.is_visiting && !insists).map(Cluster::census);
        let holds_back = census.transpose()?.is_some_and(|census| !census.peers.is_empty());
        let (is_news, mut faults) = (is_news && !holds_back, Vec::new());
        if is_news || stored.is_none() {
            faults.extend(files.seats().filter_map(|offer| Some(offer.refusal(&load.code(offer).err()?))));
        }
        let stored = match stored {
            Some(stored) if !is_news || !faults.is_empty() => stored,
            // There is nothing else to run, and the load says why these do not.
            None if !faults.is_empty() => return Ok(Agreed { seating: files, warning: None }),
            _ => publish(&files, &own, &names, journal).map(|()| own.clone())?,
        };
        let warning = (faults.is_empty() && stored != own).then(|| differing(&own, &stored));
        if faults.is_empty() && !holds_back {
            self.remember(names.files);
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

    fn is_news(&self, store: &dyn Store, names: &Names) -> Result<bool> {
        let is_unheard_of = |digest| store.get(HOST, DEPLOYED, &ever_key(digest)).map(|row| row.is_none());
        let has_changed = match &*self.seen.lock() {
            Some(seen) => *seen != names.files,
            None => is_unheard_of(&names.files)?,
        };
        // A new build of flatrun brings its built-ins, but must not bring old files back with them.
        let has_latest_files = store.get(HOST, DEPLOYED, PUBLISHED_FROM)? == Some(Json::of(&names.files));
        Ok(has_changed || (has_latest_files && is_unheard_of(&names.whole)?))
    }

    fn remember(&self, digest: String) {
        if self.seen.lock().replace(digest.clone()).is_none_or(|before| before != digest) {
            // In one step: to a host that starts meanwhile, half a file would be a change.
            let draft = self.file.with_extension(flatrun_system::random::id());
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
    names: &Names,
    journal: &HostJournal,
) -> Result<()> {
    let mut tables = Tables::default();
    let entries = [
        (PUBLISHED.to_owned(), Json::of(own)),
        (PUBLISHED_FROM.to_owned(), Json::of(&names.files)),
        (ever_key(&names.files), Json::null()),
        (ever_key(&names.whole), Json::null()),
    ];
    tables.kv.insert(DEPLOYED.to_owned(), entries.map(|(key, value)| (key, Some(value))).into());
    for Offer { program, bytes, .. } in files.seats() {
        tables.blobs.extend(bytes.iter().map(|bytes| (program.digest.clone(), bytes.to_vec())));
    }
    let programs = own.seats().map(|program| (program.name.clone(), program.digest.clone())).collect();
    journal.append(&[Record::ProgramsPublished { programs }], tables)
}

fn differing(own: &Seating<Program>, stored: &Seating<Program>) -> String {
    let is_in = |seating: &Seating<Program>, program: &Program| seating.seats().any(|other| other == program);
    let odd = own.seats().chain(stored.seats()).filter(|it| !is_in(own, it) || !is_in(stored, it));
    let names = BTreeSet::from_iter(odd.map(|program| format!("`{}`", program.name)));
    let what = match Vec::from_iter(names).join(", ") {
        none if none.is_empty() => "the order of the mappers or the reducer's `sha256`".to_owned(),
        names => names,
    };
    format!(
        "this host's files differ from the store's programs in {what}, and the store's are in force; \
         update the files, or run `flatrun adopt` to put them in force on every host"
    )
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use flatrun_config::{Config, Durability};
    use flatrun_store::Local;

    use super::*;
    use crate::deploy::writers::Writers;

    #[test]
    fn a_new_build_publishes_its_built_ins_only_with_the_latest_files() {
        let dir = tempfile::tempdir().unwrap();
        let store: Arc<dyn Store> = Arc::new(Local::open(dir.path(), Durability::Process).unwrap());
        let journal = HostJournal::new(Arc::clone(&store), Arc::default());
        let starts = |host: &str, files: u32, build: &str| {
            let text =
                format!("[[mapper]]\nname = 'a'\ncomponent = 'builtin:agent'\nsettings.files = {files}");
            let mut seating =
                Seating::from_files(&Config::parse(&text, dir.path()).unwrap(), &Writers::new());
            seating.strategy.program.digest = build.to_owned();
            let (agreement, names) = (Agreement::new(dir.path().join(host), false), Names::of(&seating));
            let is_news = agreement.is_news(&*store, &names).unwrap();
            if is_news {
                let Ok(own) = seating.map(|offer| Ok::<_, Infallible>(offer.program.clone()));
                publish(&seating, &own, &names, &journal).unwrap();
            }
            agreement.remember(names.files);
            is_news
        };
        assert!(starts("stale", 1, "old") && starts("fresh", 2, "old"));
        assert!(!starts("stale", 1, "new") && !starts("stale-and-new-here", 1, "new"));
        assert!(starts("fresh", 2, "new"));
        assert!(!starts("laggard", 2, "old") && !starts("fresh", 2, "old"));
    }
}
