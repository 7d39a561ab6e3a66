//! The tokio runtimes on which the store's blocking calls wait for its async client.

use tokio::runtime::{Builder, Runtime};

use super::error::DbError;

pub(super) struct Io(Option<Runtime>);

impl Io {
    /// Has a thread of its own, so that an embedder's busy runtime cannot delay the lease's renewal.
    pub fn on_own_thread() -> Result<Self, DbError> {
        Self::build(Builder::new_multi_thread().worker_threads(1).thread_name("flatrun-db"))
    }

    /// Runs only on the thread that waits on it, which saves two changes of thread in each call.
    pub fn inline() -> Result<Self, DbError> {
        Self::build(&mut Builder::new_current_thread())
    }

    fn build(builder: &mut Builder) -> Result<Self, DbError> {
        let runtime = builder.enable_all().build().map_err(|why| DbError::Unavailable(why.to_string()))?;
        Ok(Self(Some(runtime)))
    }

    /// Must not be called from an async task.
    pub fn wait<T>(&self, future: impl Future<Output = T>) -> T {
        self.0.as_ref().expect("only the drop takes it").block_on(future)
    }
}

/// A runtime's own drop blocks, which tokio forbids in an async task.
impl Drop for Io {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(Runtime::shutdown_background);
    }
}
