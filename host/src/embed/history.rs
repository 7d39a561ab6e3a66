//! Replaying, checking, copying and removing what is stored. The host goes on meanwhile.

use std::collections::BTreeMap;
use std::pin::pin;
use std::time::Duration;

use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::report::Status;
use flatrun_runtime::history::{self, Export, ForkPoint, Replayed, Spool, Task, Undone, Verified};
use futures_util::{Stream, TryStreamExt, stream};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::{Host, Session};

const READ: usize = 256 * 1024;

impl Host {
    /// As [`Session::replay`], for every session.
    pub async fn replay(&self, with: BTreeMap<String, Vec<u8>>) -> Result<Replayed> {
        history::run(self.history_tasks(), |task| history::replay(task, None, with)).await
    }

    /// As [`Session::verify`], for every session.
    pub async fn verify(&self) -> Result<Verified> {
        history::run(self.history_tasks(), |task| history::verify(task, None)).await
    }

    /// As [`Session::export`], for every session as it stood at one instant.
    pub async fn export(&self, out: impl AsyncWrite + Unpin) -> Result<()> {
        copy(self.export_stream(), out).await
    }

    /// As [`Host::export`], in chunks. The export is made no faster than it is read.
    pub fn export_stream(&self) -> impl Stream<Item = Result<Vec<u8>>> + Send + use<> {
        chunks(Export::start(self.history_tasks(), None))
    }

    /// Stores all the sessions of an export, or none, and says how many. None of them may exist.
    pub async fn import(&self, mut export: impl AsyncRead + Unpin) -> Result<usize> {
        let (mut spool, mut chunk) = (Spool::new(self.history_tasks())?, vec![0; READ]);
        loop {
            match export.read(&mut chunk).await {
                Ok(0) => return spool.import(self.actor.clone()).await,
                Ok(read) => spool.write(&chunk[..read]).await?,
                Err(why) => return Err(Error::Invalid(format!("cannot read the export: {why}"))),
            }
        }
    }

    /// As [`Host::import`], from chunks. An error in the stream ends the import, and is returned as it is.
    pub async fn import_stream<B: AsRef<[u8]>, E: From<Error>>(
        &self,
        chunks: impl Stream<Item = Result<B, E>>,
    ) -> Result<usize, E> {
        let (mut spool, mut chunks) = (Spool::new(self.history_tasks())?, pin!(chunks));
        while let Some(chunk) = chunks.try_next().await? {
            spool.write(chunk.as_ref()).await?;
        }
        Ok(spool.import(self.actor.clone()).await?)
    }

    /// Deletes the sessions that have nothing open and no record newer than `age`, and says how many.
    pub async fn prune(&self, age: Duration) -> Result<usize> {
        let actor = self.actor.clone();
        history::change(self.history_tasks(), move |task| history::prune(task, age, &actor)).await
    }

    /// As [`Host::prune`], with the config's `retention` as the age.
    pub async fn prune_expired(&self) -> Result<usize> {
        self.runtime().refresh().await?;
        let retention = self.runtime().deployer.current()?.config.retention;
        let unset = || Error::Invalid("the config has no `retention`, so an age must be given".to_owned());
        self.prune(retention.ok_or_else(unset)?).await
    }
}

/// Fails unless `start` is how an export that this version can import begins.
/// It needs the first [`EXPORT_HEADER`](crate::limits::EXPORT_HEADER) bytes.
pub fn check_export(start: &[u8]) -> Result<()> {
    history::check_header(start)
}

impl Session {
    /// Runs each recorded run again on what it was given then. Nothing comes of the outcomes.
    ///
    /// With `with` empty, each run has its stored component, and the replay ends at the first
    /// difference. Otherwise `with` holds components by program name, and every run that one of
    /// them would have changed is reported. Each open continuation of those programs is run on the new
    /// code too. [`Replayed::findings`] has all of it in groups, the worst first.
    pub async fn replay(&self, with: BTreeMap<String, Vec<u8>>) -> Result<Replayed> {
        self.task(|task, id| history::replay(task, Some(id), with)).await
    }

    /// Rebuilds its tables from its journal, and compares them with those that are stored.
    pub async fn verify(&self) -> Result<Verified> {
        self.task(|task, id| history::verify(task, Some(id))).await
    }

    /// Makes the session `id` from this one as it was at the end of `turn`, or else as it last was
    /// between turns. The fork has its KV and cells, and none of its open work or pending messages.
    pub async fn fork(&self, id: &str, turn: Option<u64>) -> Result<Session> {
        self.make_fork(id, turn.map_or(ForkPoint::Latest, ForkPoint::Turn)).await
    }

    /// As [`Session::fork`], at any point, and returns the fork's status. A host that is closing
    /// either refuses the call or finishes it, so a server's client never has to guess which.
    pub async fn fork_at(&self, id: &str, point: ForkPoint) -> Result<Status> {
        let _under_way = self.host.runtime().requests.begin()?;
        self.make_fork(id, point).await?.status().await
    }

    /// Writes it and its child sessions as JSON Lines, with their components and attachments.
    pub async fn export(&self, out: impl AsyncWrite + Unpin) -> Result<()> {
        copy(self.export_stream()?, out).await
    }

    /// As [`Session::export`], in chunks. The export is made no faster than it is read.
    pub fn export_stream(&self) -> Result<impl Stream<Item = Result<Vec<u8>>> + Send + use<>> {
        self.check_id()?;
        Ok(chunks(Export::start(self.host.history_tasks(), Some(self.id.clone()))))
    }

    /// Stops it, and deletes it with its child sessions. Says how many sessions that is.
    pub async fn delete(&self) -> Result<usize> {
        self.delete_if(|| Ok(true)).await
    }

    pub(super) async fn delete_if(
        &self,
        is_meant: impl FnOnce() -> Result<bool> + Send + 'static,
    ) -> Result<usize> {
        // The programs are needed only if the session has to be stopped, and then the stop reports the error.
        let _told_if_it_matters = self.host.deployed(false).await;
        let actor = self.host.actor.clone();
        self.change(|task, id| history::delete(task, id, actor, is_meant)).await
    }

    /// Takes back what the file tools changed in `turn`, or in the newest turn whose changes stand.
    ///
    /// If any of the files has changed since, it is an [`Error::Conflict`] and no file is touched.
    pub async fn undo(&self, turn: Option<u64>) -> Result<Undone> {
        self.host.deployed(true).await?;
        let actor = self.host.actor.clone();
        self.change(move |task, id| history::undo(task, id, turn, Some(actor))).await
    }

    /// What [`Session::undo`] would do now.
    pub async fn plan_undo(&self, turn: Option<u64>) -> Result<Undone> {
        self.host.deployed(true).await?;
        self.task(move |task, id| history::undo(task, id, turn, None)).await
    }

    async fn make_fork(&self, id: &str, point: ForkPoint) -> Result<Session> {
        self.host.deployed(false).await?;
        let (new, actor) = (id.to_owned(), self.host.actor.clone());
        self.change(move |task, id| history::fork(task, id, &new, point, actor)).await?;
        Ok(Self { id: id.to_owned(), ..self.clone() })
    }

    async fn change<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Task, &str) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.check_id()?;
        let id = self.id.clone();
        history::change(self.host.history_tasks(), move |task| work(task, &id)).await
    }

    pub(super) async fn task<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Task, &str) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.check_id()?;
        let id = self.id.clone();
        history::run(self.host.history_tasks(), move |task| work(task, &id)).await
    }
}

fn chunks(export: Export) -> impl Stream<Item = Result<Vec<u8>>> + Send {
    stream::unfold(export, |mut export| async move { Some((export.next().await?, export)) })
}

async fn copy(chunks: impl Stream<Item = Result<Vec<u8>>>, mut out: impl AsyncWrite + Unpin) -> Result<()> {
    let unwritten = |why| Error::Invalid(format!("cannot write the export: {why}"));
    let mut chunks = pin!(chunks);
    while let Some(chunk) = chunks.try_next().await? {
        out.write_all(&chunk).await.map_err(unwritten)?;
    }
    out.flush().await.map_err(unwritten)
}
