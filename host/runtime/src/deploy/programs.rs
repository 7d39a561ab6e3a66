//! Which code each seat gets: the config's, or what the store last adopted for it.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::json::Json;
use flatrun_kernel::record::Record;
use flatrun_kernel::setup::{Program, REDUCER};
use flatrun_kernel::state::Tables;
use flatrun_sandbox::Sandbox;
use flatrun_store::{DEPLOYED, HOST, Store};
use serde::{Deserialize, Serialize};

use super::compiles::{Compiles, LARGE, announce};
use super::seating::{Offer, Seating};
use super::{Component, Deployment, HostJournal};

/// Where [`Adopted`] lies in the host's own KV.
const ADOPTED: (&str, &str) = (DEPLOYED, "adopted");

/// What the last host had in force.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Adopted {
    pub programs: BTreeMap<String, Program>,
    /// A reducer's digest, and whether a person confirmed it or rejected it.
    pub decided: Option<(String, bool)>,
    /// Those that are in the journal already. Among hosts, they are those of the last whose own changed.
    pub problems: Vec<String>,
}

impl Adopted {
    pub fn read(store: &dyn Store) -> Result<Self> {
        store
            .get(HOST, ADOPTED.0, ADOPTED.1)?
            .map_or(Ok(Self::default()), |json| json.read().map_err(Error::damaged))
    }

    /// Stores `records` and `tables`, unless another host has changed this meanwhile. Says whether it did.
    pub fn replace(
        &self,
        store: &dyn Store,
        journal: &HostJournal,
        records: &[Record],
        tables: Tables,
    ) -> Result<bool> {
        journal.append_if(&[], records, tables, || Ok(Self::read(store)? == *self))
    }

    pub fn tables(&self) -> Tables {
        let mut tables = Tables::default();
        tables.kv.entry(ADOPTED.0.into()).or_default().insert(ADOPTED.1.into(), Some(Json::of(self)));
        tables
    }
}

/// By name, as the store last adopted them. It loads nothing.
pub fn programs_in_force(store: &dyn Store) -> Result<BTreeMap<String, Program>> {
    Adopted::read(store).map(|adopted| adopted.programs)
}

pub(super) struct Programs {
    pub mappers: Vec<Arc<Program>>,
    pub reducer: Option<Arc<Program>>,
    pub unconfirmed_reducer: Option<String>,
    pub strategy: Arc<Program>,
}

impl Programs {
    pub fn seated(&self) -> impl Iterator<Item = &Arc<Program>> {
        self.mappers.iter().chain(&self.reducer).chain([&self.strategy])
    }
}

/// One pass over a config's programs.
pub(super) struct Load<'a> {
    sandbox: &'a Arc<Sandbox>,
    compiles: &'a Compiles<Arc<Component>>,
    pub store: &'a dyn Store,
    old: Option<&'a Deployment>,
    pub adopted: Adopted,
    bytes: HashMap<String, Cow<'static, [u8]>>,
    pub components: HashMap<String, Arc<Component>>,
    pub problems: Vec<String>,
}

impl<'a> Load<'a> {
    pub fn new(
        sandbox: &'a Arc<Sandbox>,
        compiles: &'a Compiles<Arc<Component>>,
        store: &'a dyn Store,
        old: Option<&'a Deployment>,
    ) -> Result<Self> {
        let (bytes, components, problems) = Default::default();
        Ok(Self {
            sandbox,
            compiles,
            store,
            old,
            adopted: Adopted::read(store)?,
            bytes,
            components,
            problems,
        })
    }

    /// `None` where a seat has neither code that loads nor any from before.
    pub fn programs(&mut self, wanted: &Seating<Offer>) -> Result<Option<Programs>> {
        let Seating { mappers, reducer, reducer_sha256, strategy } =
            wanted.map(|offer| self.program(offer))?;
        let (Some(mappers), Some(strategy), None | Some(Some(_))) =
            (mappers.into_iter().collect(), strategy, &reducer)
        else {
            return Ok(None);
        };
        let mut programs =
            Programs { mappers, reducer: reducer.flatten(), unconfirmed_reducer: None, strategy };
        let pinned = reducer_sha256.as_ref();
        if let Some(candidate) =
            programs.reducer.take_if(|reducer| !self.is_confirmed(&reducer.digest, pinned))
        {
            let digest = &candidate.digest;
            if pinned.is_some() {
                self.problems
                    .push(format!("the reducer's SHA-256 is {digest}, not the `sha256` in the config"));
            }
            programs.reducer = self.earlier(REDUCER)?;
            let rejected =
                self.adopted.decided == Some((digest.clone(), false)) && programs.reducer.is_some();
            programs.unconfirmed_reducer = (!rejected).then(|| digest.clone());
        }
        Ok(Some(programs))
    }

    fn is_confirmed(&self, digest: &String, pinned: Option<&String>) -> bool {
        pinned == Some(digest)
            || self.adopted.programs.get(REDUCER).is_some_and(|reducer| reducer.digest == *digest)
            || self.adopted.decided == Some((digest.clone(), true))
    }

    fn program(&mut self, offer: &Offer) -> Result<Option<Arc<Program>>> {
        let Err(why) = self.code(offer) else { return Ok(Some(Arc::new(offer.program.clone()))) };
        let earlier = self.earlier(&offer.program.name)?;
        let then = if earlier.is_some() { "; the one before it goes on" } else { "" };
        self.problems.push(format!("{}{then}", offer.refusal(&why)));
        Ok(earlier)
    }

    /// Compiles it, or starts to.
    pub fn code(&mut self, offer: &Offer) -> Result<(), String> {
        self.component(&offer.program, offer.bytes.clone()?)
    }

    fn earlier(&mut self, name: &str) -> Result<Option<Arc<Program>>> {
        let Some(program) = self.adopted.programs.get(name).cloned() else { return Ok(None) };
        let bytes = self
            .store
            .blob(&program.digest)?
            .ok_or_else(|| Error::damaged(format_args!("it lacks the code of `{name}`")))?;
        self.component(&program, Cow::Owned(bytes))
            .map_err(|why| Error::Store(format!("the stored code of `{name}` does not load: {why}")))?;
        Ok(Some(Arc::new(program)))
    }

    /// Code that is still being compiled is not among the `components`.
    fn component(&mut self, program: &Program, bytes: Cow<'static, [u8]>) -> Result<(), String> {
        let digest = program.digest.clone();
        let known = self.components.get(&digest).or_else(|| self.old?.components.get(&digest));
        let is_slow = || bytes.len() > LARGE && !self.sandbox.is_cached(&digest);
        let component = match (known, &bytes) {
            (Some(known), _) => Arc::clone(known),
            (None, Cow::Borrowed(builtin)) => Arc::new(Component::builtin(builtin)),
            (None, _) if self.compiles.has(&digest) => match self.compiles.result(&digest) {
                Some(compiled) => compiled?,
                None => return Ok(()),
            },
            (None, _) if is_slow() => {
                Sandbox::check(&bytes).map_err(|why| why.to_string())?;
                announce(&program.name, bytes.len());
                let sandbox = Arc::clone(self.sandbox);
                self.compiles.start(&digest, move || Component::compile(&sandbox, &bytes).map(Arc::new));
                return Ok(());
            }
            (None, _) => Arc::new(Component::compile(self.sandbox, &bytes)?),
        };
        self.components.insert(digest.clone(), component);
        self.bytes.insert(digest, bytes);
        Ok(())
    }

    /// What the host's journal and the store must learn of this load. Where hosts share a store, each
    /// has problems of its own, and after its first load says which it has `told` already.
    pub fn changes(
        &mut self,
        programs: Option<&Programs>,
        problems: &[String],
        told: Option<&[String]>,
    ) -> (Vec<Record>, Tables) {
        let before = &self.adopted;
        let mut after = before.clone();
        if told.is_none_or(|told| told != problems) {
            after.problems = problems.to_vec();
        }
        if let Some(programs) = programs {
            // Code is adopted only once it is known to load.
            let is_loaded = |program: &Program| self.components.contains_key(&program.digest);
            let adopted = programs.seated().filter_map(|program| {
                if is_loaded(program) { Some(&**program) } else { before.programs.get(&program.name) }
            });
            after.programs = adopted.map(|program| (program.name.clone(), program.clone())).collect();
            // A confirmation serves once: a reducer that is removed and comes back is asked about again.
            after
                .decided
                .take_if(|(_, confirmed)| *confirmed && programs.reducer.as_deref().is_none_or(is_loaded));
        }
        let mut tables = if after == *before { Tables::default() } else { after.tables() };
        let known = [told.unwrap_or_default(), &before.problems];
        let new_problems = problems.iter().filter(|problem| !known.iter().any(|all| all.contains(problem)));
        let mut records: Vec<Record> =
            new_problems.map(|reason| Record::LoadFailed { reason: reason.clone() }).collect();
        for Program { name, digest, settings, .. } in after.programs.values() {
            if before.programs.get(name).is_none_or(|old| (&old.digest, &old.settings) != (digest, settings))
            {
                records.push(Record::ProgramAdopted {
                    program: name.clone(),
                    digest: Some(digest.clone()),
                    settings: settings.clone(),
                });
                tables
                    .blobs
                    .extend(self.bytes.remove(digest).map(|bytes| (digest.clone(), bytes.into_owned())));
            }
        }
        let removed = before.programs.keys().filter(|name| !after.programs.contains_key(*name));
        records.extend(removed.map(|name| Record::ProgramAdopted {
            program: name.clone(),
            digest: None,
            settings: Json::null(),
        }));
        (records, tables)
    }
}
