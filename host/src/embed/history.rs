//! Replaying, checking, copying and removing what is stored. The host goes on meanwhile.

use std::collections::BTreeMap;
use std::time::Duration;

use flatrun_kernel::error::{Error, Result};
use flatrun_runtime::history::{self, Export, ForkPoint, Replayed, Spool, Task, Undone, Verified};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::{Host, Session};

const ACTOR: &str = "library";
const READ: usize = 256 * 1024;

impl Host {
    /// As [`Session::replay`], for every session.
    pub async fn replay(&self, with: BTreeMap<String, Vec<u8>>) -> Result<Replayed> {
        history::run(self.runtime(), |task| history::replay(task, None, with)).await
    }

    /// As [`Session::verify`], for every session.
    pub async fn verify(&self) -> Result<Verified> {
        history::run(self.runtime(), |task| history::verify(task, None)).await
    }

    /// As [`Session::export`], for every session as it stood at one instant.
    pub async fn export(&self, out: impl AsyncWrite + Unpin) -> Result<()> {
        copy(Export::start(self.runtime(), None), out).await
    }

    /// Stores all the sessions of an export, or none, and says how many. None of them may exist.
    pub async fn import(&self, mut export: impl AsyncRead + Unpin) -> Result<usize> {
        let (mut spool, mut chunk) = (Spool::new(self.runtime())?, vec![0; READ]);
        loop {
            match export.read(&mut chunk).await {
                Ok(0) => return spool.import(ACTOR.to_owned()).await,
                Ok(read) => spool.write(&chunk[..read]).await?,
                Err(why) => return Err(Error::Invalid(format!("cannot read the export: {why}"))),
            }
        }
    }

    /// Deletes the sessions that have nothing open and no record newer than `age`, and says how many.
    pub async fn prune(&self, age: Duration) -> Result<usize> {
        history::change(self.runtime(), move |task| history::prune(task, age, ACTOR)).await
    }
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
        self.fork_at(id, turn.map_or(ForkPoint::Latest, ForkPoint::Turn)).await
    }

    /// Writes it and its child sessions as JSON Lines, with their components and attachments.
    pub async fn export(&self, out: impl AsyncWrite + Unpin) -> Result<()> {
        copy(self.start_export()?, out).await
    }

    /// Stops it, and deletes it with its child sessions. Says how many sessions that is.
    pub async fn delete(&self) -> Result<usize> {
        // Only one that has to be stopped needs the programs.
        let _told_if_it_matters = self.host.deployed(false).await;
        let actor = self.actor.clone();
        self.change(|task, id| history::delete(task, id, actor)).await
    }

    /// Takes back what the file tools changed in `turn`, or in the newest turn whose changes stand.
    ///
    /// If any of the files has changed since, it is an [`Error::Conflict`] and no file is touched.
    pub async fn undo(&self, turn: Option<u64>) -> Result<Undone> {
        self.host.deployed(true).await?;
        let actor = self.actor.clone();
        self.change(move |task, id| history::undo(task, id, turn, Some(actor))).await
    }

    /// What [`Session::undo`] would do now.
    pub async fn plan_undo(&self, turn: Option<u64>) -> Result<Undone> {
        self.host.deployed(true).await?;
        self.task(move |task, id| history::undo(task, id, turn, None)).await
    }

    pub(crate) async fn fork_at(&self, id: &str, point: ForkPoint) -> Result<Session> {
        self.host.deployed(false).await?;
        let (new, actor) = (id.to_owned(), self.actor.clone());
        self.change(move |task, id| history::fork(task, id, &new, point, actor)).await?;
        Ok(Self { id: id.to_owned(), ..self.clone() })
    }

    pub(crate) fn start_export(&self) -> Result<Export> {
        self.check_id()?;
        Ok(Export::start(self.host.runtime(), Some(self.id.clone())))
    }

    async fn change<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Task, &str) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.check_id()?;
        let id = self.id.clone();
        history::change(self.host.runtime(), move |task| work(task, &id)).await
    }

    pub(super) async fn task<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Task, &str) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.check_id()?;
        let id = self.id.clone();
        history::run(self.host.runtime(), move |task| work(task, &id)).await
    }
}

async fn copy(mut export: Export, mut out: impl AsyncWrite + Unpin) -> Result<()> {
    let unwritten = |why| Error::Invalid(format!("cannot write the export: {why}"));
    while let Some(chunk) = export.next().await {
        out.write_all(&chunk?).await.map_err(unwritten)?;
    }
    out.flush().await.map_err(unwritten)
}
