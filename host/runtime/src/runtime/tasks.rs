//! The host's tasks on tokio, and the real clock that the driver is given.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use flatrun_kernel::driver::{Callback, Clock, Duty};
use flatrun_kernel::error::{Error, Result};
use tokio::runtime::Handle;
use tokio::sync::Notify;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

pub(crate) struct Tasks {
    tokio: Handle,
    /// Every task ends with it.
    pub over: CancellationToken,
    duties: [Notify; Duty::COUNT],
}

/// Sets its flag when it is dropped, which tells work on another thread to give up.
#[derive(Default)]
pub(crate) struct CancelOnDrop(pub Arc<AtomicBool>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Release);
    }
}

impl Tasks {
    pub fn on_current_runtime() -> Self {
        Self { tokio: Handle::current(), over: CancellationToken::new(), duties: Default::default() }
    }

    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) -> JoinHandle<Option<()>> {
        self.tokio.spawn(self.over.clone().run_until_cancelled_owned(task))
    }

    /// Polls `task` once on this thread. If it is not done, it must be spawned, since nothing will wake it.
    pub fn poll_here<F: Future + ?Sized>(&self, task: Pin<&mut F>) -> Poll<F::Output> {
        // Within `block_on`, a loop that is always ready is made to yield, as it would be in a task.
        self.tokio.block_on(async { task.poll(&mut Context::from_waker(Waker::noop())) })
    }

    /// Starts `task` at once, on a thread that may block.
    pub fn blocking<T: Send + 'static, F: FnOnce() -> Result<T> + Send + 'static>(
        &self,
        task: F,
    ) -> impl Future<Output = Result<T>> + use<T, F> {
        let started = self.tokio.spawn_blocking(task);
        async {
            match started.await {
                Ok(result) => result,
                Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
                Err(_) => Err(Error::Closing),
            }
        }
    }

    /// Gives `None` if the host is over first.
    pub fn block_on<T>(&self, task: impl Future<Output = T>) -> Option<T> {
        self.tokio.block_on(self.over.run_until_cancelled(task))
    }

    /// Notified when the driver asks for the duty.
    pub fn asked_for(&self, duty: Duty) -> &Notify {
        &self.duties[duty as usize]
    }
}

impl Clock for Tasks {
    fn now_ms(&self) -> u64 {
        flatrun_system::now_ms()
    }

    fn after(&self, ms: u64, then: Callback) {
        self.spawn(async move {
            tokio::time::sleep(Duration::from_millis(ms)).await;
            then();
        });
    }

    fn wake(&self, duty: Duty) {
        self.asked_for(duty).notify_one();
    }
}
