//! Reads of a session. They come from the store, so they show only what is durable, and wake nothing.

use flatrun_kernel::cell::Cell;
use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::json::Json;
use flatrun_kernel::limits::KV_KEY;
use flatrun_kernel::report::{Question, Status};
use flatrun_store::Store;
use serde::{Deserialize, Serialize};

use super::{Events, Record, Session};

/// One value in one program's KV.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct KvEntry {
    /// The program whose KV it is in.
    pub program: String,
    /// Its key.
    pub key: String,
    /// Its value.
    pub value: Json,
}

impl Session {
    /// Its state, open work, questions and pending messages.
    pub async fn status(&self) -> Result<Status> {
        let (state, _) = self.read(|store, id| store.load(id)).await?;
        let runtime = self.host.runtime();
        runtime.refresh().await?;
        let deployment = runtime.deployer.current().ok();
        let mut status = state.status_under(deployment.as_ref().map(|it| &*it.setup));
        status.problems = [runtime.deployer.problems(), runtime.deployer.unknown_names()].concat();
        status.compiling = runtime.deployer.compiling();
        status.problems.extend(runtime.deployer.toolboxes.problems(&self.id));
        status.context_window = deployment.and_then(|it| it.setup.window_or_default(status.model.as_deref()));
        Ok(self.host.shown_status(status))
    }

    /// The open questions that an end user can answer: those that a program asks, and then the approvals.
    pub async fn questions(&self) -> Result<Vec<Question>> {
        Ok(self.host.questions_in(self.stored_status().await?))
    }

    /// A page of its journal after record `after`. An empty page is the end.
    pub async fn log(&self, after: u64) -> Result<Vec<Record>> {
        self.read(|_, _| Ok(())).await?;
        Record::page(self.host.runtime(), &self.id, after).await
    }

    /// Its journal after record `after` as it grows, with the progress of its work. The session
    /// need not exist yet.
    pub fn events(&self, after: u64) -> Result<Events> {
        self.check_id()?;
        self.host.runtime().reachable().map(|()| Events::new(self.host.runtime(), &self.id, after))
    }

    /// Every program's KV, or with `key` only that key of each.
    pub async fn kv(&self, key: Option<&str>) -> Result<Vec<KvEntry>> {
        if key.is_some_and(|key| key.len() > KV_KEY) {
            return Err(Error::TooLarge(format!("the key is over the limit of {KV_KEY} bytes")));
        }
        let key = key.map(str::to_owned);
        self.read(move |store, id| {
            let (mut entries, mut program) = (Vec::new(), String::new());
            while let Some(next) = store.next_program(id, &program)? {
                program = next;
                let found = match &key {
                    Some(key) => {
                        Vec::from_iter(store.get(id, &program, key)?.map(|value| (key.clone(), value)))
                    }
                    None => store.scan(id, &program, "", None, usize::MAX)?,
                };
                let entry = |(key, value)| KvEntry { program: program.clone(), key, value };
                entries.extend(found.into_iter().map(entry));
            }
            Ok(entries)
        })
        .await
    }

    /// The cells that a model would see now.
    pub async fn context(&self) -> Result<Vec<Json>> {
        Ok(self.context_cells().await?.iter().map(Json::of).collect())
    }

    /// As [`Session::context`], as Rust types.
    pub async fn context_cells(&self) -> Result<Vec<Cell>> {
        self.read(|store, id| {
            let (state, _) = store.load(id)?;
            Ok(state.context(store.live_cells(id, state.cutoff(), state.cells())?))
        })
        .await
    }

    /// Every cell, as it was appended.
    pub async fn transcript(&self) -> Result<Vec<Json>> {
        Ok(self.cells().await?.iter().map(Json::of).collect())
    }

    /// As [`Session::transcript`], as Rust types.
    pub async fn cells(&self) -> Result<Vec<Cell>> {
        self.read(|store, id| {
            Ok(store.cells(id, 0..u64::MAX)?.into_iter().map(|stored| stored.cell).collect())
        })
        .await
    }

    /// The ids of the child sessions that `work` opened, one for each attempt, oldest first.
    pub async fn children(&self, work: u64) -> Result<Vec<String>> {
        self.read(move |store, id| {
            let names = (1..).map(|attempt| flatrun_kernel::names::child_id(id, work, attempt));
            names.map_while(|child| store.head(&child).transpose().map(|head| head.map(|_| child))).collect()
        })
        .await
    }

    pub(super) async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&(dyn Store + 'static), &str) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.check_id()?;
        let id = self.id.clone();
        let read = move |store: &(dyn Store + 'static)| {
            let exists = || store.head(&id)?.map(drop).ok_or_else(|| Error::UnknownSession(id.clone()));
            exists()?;
            // A session that is deleted during the read would look damaged, so check again on an error.
            read(store, &id).or_else(|error| exists().and(Err(error)))
        };
        self.host.runtime().read(move |runtime| read(&*runtime.store)).await
    }
}
