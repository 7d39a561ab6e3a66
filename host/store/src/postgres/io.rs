//! What drives the store's sockets and timers. The store's calls block, and its client does not.

use tokio::runtime::{Builder, Runtime};

use super::fault::Fault;

pub(super) struct Io(Option<Runtime>);

impl Io {
    /// With a thread of its own, so that no busy embedder costs the host its lease.
    pub fn apart() -> Result<Self, Fault> {
        Self::build(Builder::new_multi_thread().worker_threads(1).thread_name("flatrun-db"))
    }

    /// Driven only by whoever waits on it, which saves two changes of thread in each call.
    pub fn inline() -> Result<Self, Fault> {
        Self::build(&mut Builder::new_current_thread())
    }

    fn build(builder: &mut Builder) -> Result<Self, Fault> {
        let runtime = builder.enable_all().build().map_err(|why| Fault::Away(why.to_string()))?;
        Ok(Self(Some(runtime)))
    }

    /// It must not be called from a task.
    pub fn wait<T>(&self, future: impl Future<Output = T>) -> T {
        self.0.as_ref().expect("only the drop takes it").block_on(future)
    }
}

/// A runtime's own drop would block, and may not in a task.
impl Drop for Io {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(Runtime::shutdown_background);
    }
}
