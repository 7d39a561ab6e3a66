//! Writes sessions as JSON Lines. It reads only journals and blobs, from which all else follows.

use std::collections::BTreeSet;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flatrun_kernel::json::Json;
use flatrun_kernel::state::{State, Tables};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use sha2::{Digest, Sha256};
use tokio::sync::mpsc;

use super::Task;
use super::journal::damaged;
use super::transfer::{BLOB_PART, FORMAT, Frame};
use crate::error::{Error, Result};
use crate::runtime::Runtime;
use crate::store::{HOST, Head};

const CHUNK: usize = 256 * 1024;
const CHUNKS_AHEAD: usize = 4;

/// An export on its way out. It is written no faster than it is read.
pub(crate) struct Export {
    chunks: mpsc::Receiver<Vec<u8>>,
    task: Option<BoxFuture<'static, Result<()>>>,
}

/// How far each journal is written.
struct Heads {
    /// Present when the whole store is exported.
    host: Option<HostHead>,
    sessions: Vec<(String, Head)>,
}

struct HostHead {
    seq: u64,
    reducer: Option<String>,
}

struct Lines {
    chunks: mpsc::Sender<Vec<u8>>,
    chunk: Vec<u8>,
    hash: Sha256,
}

impl Export {
    /// Of `session` and those below it, or of every session and the host.
    pub async fn start(runtime: &Arc<Runtime>, session: Option<String>) -> Result<Self> {
        let begin = move |task: &Task| {
            let shared = &task.runtime.history;
            let _changing = task.changing()?;
            Ok((heads_at_one_instant(task, session.as_deref())?, Arc::clone(&shared.exports)))
        };
        let (heads, under_way) = super::run(runtime, begin).await?;
        let (sender, chunks) = mpsc::channel(CHUNKS_AHEAD);
        let lines = Lines { chunks: sender, chunk: Vec::new(), hash: Sha256::new() };
        let task = super::run(runtime, move |task| {
            let _under_way = under_way;
            write(task, &heads, lines)
        });
        Ok(Self { chunks, task: Some(task.boxed()) })
    }

    pub async fn next(&mut self) -> Option<Result<Vec<u8>>> {
        match self.chunks.recv().await {
            Some(chunk) => Some(Ok(chunk)),
            None => self.task.take()?.await.err().map(Err),
        }
    }
}

/// Otherwise a post could have left its sender's journal and not yet be in its target's.
fn heads_at_one_instant(task: &Task, session: Option<&str>) -> Result<Heads> {
    if let Some(session) = session {
        return Ok(Heads { host: None, sessions: family_heads(task, session)? });
    }
    // In this order, the host's journal tells of all the code that the sessions have run, and of the reducer.
    let sessions = task.store().heads(HOST, usize::MAX)?;
    let reducer = task.runtime.deployer.confirmed_reducer()?;
    let seq = task.store().head(HOST)?.map_or(0, |head| head.seq);
    Ok(Heads { host: Some(HostHead { seq, reducer }), sessions })
}

fn family_heads(task: &Task, session: &str) -> Result<Vec<(String, Head)>> {
    let family = task.family(session)?;
    task.refuse_child(session, "export")?;
    if family.len() == 1 || family[0].1.seq == task.head(session)?.seq {
        return Ok(family);
    }
    let mut heads = task.store().heads(HOST, usize::MAX)?;
    let members: BTreeSet<String> = task.family(session)?.into_iter().map(|(id, _)| id).collect();
    heads.retain(|(id, _)| members.contains(id));
    Ok(heads)
}

fn write(task: &Task, heads: &Heads, mut lines: Lines) -> Result<()> {
    lines.frame(&Frame::FlatrunExport { format: FORMAT })?;
    if let Some(HostHead { seq, reducer }) = &heads.host {
        lines.frame(&Frame::Host { reducer: reducer.clone() })?;
        task.each_line(HOST, *seq, |text, _| lines.line(text))?;
    }
    let mut written = BTreeSet::new();
    for (session, head) in &heads.sessions {
        lines.frame(&Frame::Session { session: session.clone() })?;
        let (mut state, mut digests) = (State::new(session), BTreeSet::new());
        task.each_line(session, head.seq, |text, line| {
            let mut tables = Tables::default();
            state.apply(line, &mut tables).map_err(|misfit| damaged(session, misfit))?;
            digests.extend(tables.components.into_iter().chain(tables.attached));
            lines.line(text)
        })?;
        // Then it was deleted, and another was made under its id, before it was read.
        if state.at() > head.at {
            return Err(Error::UnknownSession(session.clone()));
        }
        for digest in digests.into_iter().filter(|digest| written.insert(digest.clone())) {
            let missing = || damaged(session, format_args!("the blob {digest} is missing"));
            lines.blob(&digest, &task.store().blob(&digest)?.ok_or_else(missing)?)?;
        }
    }
    lines.frame(&Frame::End { sha256: format!("{:x}", lines.hash.clone().finalize()) })?;
    lines.flush()
}

impl Lines {
    fn blob(&mut self, digest: &str, bytes: &[u8]) -> Result<()> {
        let mut rest = bytes;
        loop {
            let (part, more) = rest.split_at(rest.len().min(BLOB_PART));
            let (data, last) = (BASE64_STANDARD.encode(part), more.is_empty());
            self.frame(&Frame::Blob { digest: digest.to_owned(), data, last })?;
            if last {
                return Ok(());
            }
            rest = more;
        }
    }

    fn frame(&mut self, frame: &Frame) -> Result<()> {
        self.line(Json::of(frame).as_str())
    }

    fn line(&mut self, text: &str) -> Result<()> {
        for part in [text, "\n"] {
            self.hash.update(part);
            self.chunk.extend_from_slice(part.as_bytes());
        }
        if self.chunk.len() >= CHUNK { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        self.chunks.blocking_send(std::mem::take(&mut self.chunk)).map_err(|_reader_is_gone| Error::Closing)
    }
}
