//! Imports an export. The whole export is saved to a temporary file and checked before any of it is stored.

mod adoptions;
mod host_part;
mod reader;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, BufReader, Seek};
use std::sync::Arc;

use flatrun_kernel::adoptions::{Adoptions, Change};
use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::limits::KV_KEY;
use flatrun_kernel::line::Line;
use flatrun_kernel::names::{CHILD_MARK, check_name, check_session, descendants_start};
use flatrun_kernel::record::Record;
use flatrun_kernel::state::{Id, State, Tables};
use flatrun_sandbox::script::runtime_needed;
use flatrun_store::HOST;
use tokio::io::AsyncWriteExt;

use self::adoptions::Imported;
use self::host_part::HostPart;
use self::reader::{Part, Reader};
use super::create::{Creation, NewSession};
use super::{HEADER_BYTES, History, Task, check_header};
use crate::deploy::Deployer;

/// Holds an incoming export in a temporary file.
pub struct Spool {
    history: Arc<History>,
    file: tokio::fs::File,
    start: Vec<u8>,
}

fn spool_error(error: io::Error) -> Error {
    Error::Store(format!("cannot keep the export in the store's folder while it is checked: {error}"))
}

impl Spool {
    pub fn new(history: &Arc<History>) -> Result<Self> {
        let runtime = &history.runtime;
        runtime.health()?;
        let file = tempfile::tempfile_in(runtime.folder.path()).map_err(spool_error)?.into();
        Ok(Self { history: Arc::clone(history), file, start: Vec::new() })
    }

    /// Fails as soon as the header shows that the input is not an export.
    pub async fn write(&mut self, bytes: &[u8]) -> Result<()> {
        if self.start.len() < HEADER_BYTES {
            self.start.extend(bytes.iter().take(HEADER_BYTES - self.start.len()));
            if self.start.len() == HEADER_BYTES {
                check_header(&self.start)?;
            }
        }
        self.file.write_all(bytes).await.map_err(spool_error)
    }

    /// Returns how many sessions were stored.
    pub async fn import(mut self, actor: String) -> Result<usize> {
        check_header(&self.start)?;
        self.file.flush().await.map_err(spool_error)?;
        let file = self.file.into_std().await;
        let _under_way = self.history.runtime.requests.begin()?;
        let (sessions, has_reducer) =
            super::change(&self.history, move |task| import_file(task, &file, actor)).await?;
        if has_reducer {
            self.history.runtime.refresh().await?;
        }
        Ok(sessions)
    }
}

/// Returns how many sessions were stored, and whether a reducer's confirmation came with them.
fn import_file(task: &Task, file: &File, actor: String) -> Result<(usize, bool)> {
    let (sessions, host, adoptions) = check(task, &mut read(file)?)?;
    let is_empty = task.store().heads(HOST, 1)?.is_empty();
    let (reducer, schedules, past) = match host {
        Some(mut host) if is_empty => {
            let inherited =
                (host.reducer.take(), std::mem::take(&mut host.schedules), host.into_new_lines(task)?);
            // Load the config's programs first. With none in force yet, they would be recorded as removed.
            task.runtime.redeploy(Deployer::refresh).map(|()| inherited)?
        }
        _ => Default::default(),
    };
    let mut records = task.runtime.deployer.adoptions_after(&past)?;
    records.push(Record::SessionsImported { sessions: sessions.len(), actor: actor.clone() });
    task.create(&sessions, &past, &records, |creation| {
        let mut adopted = Imported::new(task, &adoptions, &sessions, is_empty)?;
        fill(creation, &mut read(file)?, |digest, bytes| adopted.store_code(task, digest, bytes))?;
        adopted.put_in_force(task, &actor)
    })?;
    let schedules = crate::runtime::progress_tables(schedules.into_iter().map(|(name, it)| (name, Some(it))));
    task.check_write(task.runtime.deployer.journal.append(&[], schedules))?;
    // Confirm the reducer last, so that a failed import confirms nothing.
    let Some(digest) = reducer else { return Ok((sessions.len(), false)) };
    task.check_write(task.runtime.deployer.inherit_confirmation(digest, actor))
        .map(|()| (sessions.len(), true))
}

fn read(mut file: &File) -> Result<Reader<BufReader<&File>>> {
    file.rewind().map_err(spool_error)?;
    Ok(Reader::new(BufReader::new(file)))
}

/// Checks the whole export. Returns its session ids, its host part if it has one, and its adoptions.
fn check(
    task: &Task,
    reader: &mut Reader<BufReader<&File>>,
) -> Result<(Vec<String>, Option<HostPart>, Adoptions)> {
    let (mut parents, mut needed, mut included) = (BTreeMap::new(), BTreeSet::new(), BTreeSet::new());
    let (mut code, mut adoptions) = (BTreeSet::new(), Adoptions::default());
    let (mut state, mut sessions, mut host) = (State::default(), Vec::new(), None);
    while let Some(part) = reader.next()? {
        task.check_active()?;
        match part {
            Part::Host(part) => host = Some(part),
            Part::Adoption(adoption) => {
                for name in [&adoption.program, &adoption.sessions].into_iter().chain(&adoption.owner) {
                    check_name("a name", name).map_err(|why| reader.damaged(why))?;
                }
                needed.extend(adoption.digests().cloned());
                adoptions.apply(Change::to(adoption));
            }
            Part::Record(_, line) if let (Some(host), []) = (&mut host, &sessions[..]) => {
                host.push(*line).map_err(|why| reader.damaged(why))?;
            }
            Part::Session(session) => {
                check_session(&session).map_err(|why| reader.damaged(why))?;
                state = State::new(&session);
                sessions.push(session);
            }
            Part::Record(_, line) => {
                let mut tables = Tables::default();
                apply_untrusted(&mut state, *line, &mut tables).map_err(|why| reader.damaged(why))?;
                code.extend(tables.components.iter().cloned());
                needed.extend(tables.components.into_iter().chain(tables.attached));
                let parent = || state.origin().parent.as_ref().map(|parent| parent.session.clone());
                if state.seq() == 1 && parents.insert(state.id().to_owned(), parent()).is_some() {
                    return Err(reader.damaged(format_args!("`{}` is there twice", state.id())));
                }
            }
            Part::Blob(digest, bytes) => {
                needed.extend(runtime_needed(&bytes).filter(|_| code.contains(&digest)));
                included.insert(digest);
            }
        }
    }
    let empty = sessions.iter().find(|session| !parents.contains_key(*session));
    let orphaned = parents.values().flatten().find(|parent| !parents.contains_key(*parent));
    match (empty.or(orphaned), needed.difference(&included).next()) {
        (Some(session), _) => Err(reader.damaged(format_args!("it lacks the records of `{session}`"))),
        (_, Some(digest)) => Err(reader.damaged(format_args!("it lacks the blob {digest}"))),
        _ if sessions.len() > parents.len() => Err(reader.damaged("a session is there twice")),
        _ => Ok((sessions, host, adoptions)),
    }
}

/// Applies a record from an untrusted source. Fails if no host could have written the record.
fn apply_untrusted(state: &mut State, line: Line, tables: &mut Tables) -> Result<(), String> {
    let is_in_place = match &line.record {
        Record::SessionOpened(origin) => {
            let is_child_of =
                |parent: &str| parent != state.id() && state.id().starts_with(&descendants_start(parent).0);
            let parent = origin.parent.as_ref();
            line.seq == 1 && parent.map_or(!state.id().contains(CHILD_MARK), |up| is_child_of(&up.session))
        }
        _ => line.seq > 1,
    };
    let seq = line.seq;
    let applied = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| state.apply(line, tables)));
    if !is_in_place || !matches!(applied, Ok(Ok(()))) {
        return Err(format!("record {seq} of `{}` does not follow from those before it", state.id()));
    }
    if tables.kv.values().flat_map(BTreeMap::keys).any(|key| key.len() > KV_KEY) {
        return Err(format!("a key is over the limit of {KV_KEY} bytes"));
    }
    let ids = tables.ended.keys().filter_map(|id| match id {
        Id::Message(id) | Id::Compact(id) => Some(id),
        Id::Turn(_) | Id::Content(_) | Id::File(_) => None,
    });
    ids.chain(tables.kv.keys()).try_for_each(|name| check_name("a name", name))
}

fn fill(
    creation: &mut Creation,
    reader: &mut Reader<BufReader<&File>>,
    mut see_blob: impl FnMut(&str, &[u8]) -> Result<()>,
) -> Result<()> {
    let mut open: Option<NewSession> = None;
    while let Some(part) = reader.next()? {
        match (part, &mut open) {
            // Records before the first session belong to the host's journal.
            (Part::Host(_) | Part::Adoption(_), _) | (Part::Record(..), None) => {}
            (Part::Session(session), open) => {
                open.replace(NewSession::new(&session)).map(|done| creation.finish(done)).transpose()?;
            }
            (Part::Record(text, line), Some(new_session)) => {
                new_session.push(text.as_str(), *line).map_err(|misfit| reader.damaged(misfit))?;
                creation.write_if_large(new_session)?;
            }
            (Part::Blob(digest, bytes), _) => {
                see_blob(&digest, &bytes).and_then(|()| creation.blob(digest, bytes))?
            }
        }
    }
    open.map_or(Ok(()), |last| creation.finish(last))
}
