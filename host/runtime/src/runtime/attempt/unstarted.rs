//! An attempt that has not been polled yet, and the handle that cancels it wherever it then runs.

use std::sync::Arc;
use std::task::Poll;

use flatrun_kernel::driver::{Mail, Task};
use futures_util::future::{AbortHandle, BoxFuture, abortable};
use tokio::sync::oneshot;

use crate::runtime::{Local, Mailbox, Runtime};

pub(in crate::runtime) struct Unstarted {
    /// Gives no mail if it is cancelled.
    attempt: BoxFuture<'static, Option<Mail>>,
    mailbox: Arc<Mailbox>,
    pub is_quick: bool,
}

/// Dropping it cancels the attempt.
pub(super) struct Handle {
    abort: AbortHandle,
    dropped: oneshot::Receiver<()>,
}

impl Unstarted {
    pub(super) fn new(
        attempt: impl Future<Output = Mail> + Send + 'static,
        mailbox: Arc<Mailbox>,
        is_quick: bool,
    ) -> (Self, Handle) {
        let ((attempt, abort), (alive, dropped)) = (abortable(attempt), oneshot::channel());
        let attempt = Box::pin(async move {
            let _until_the_attempt_is_dropped = alive;
            attempt.await.ok()
        });
        (Self { attempt, mailbox, is_quick }, Handle { abort, dropped })
    }

    pub fn spawn(self, runtime: &Runtime) {
        runtime
            .tasks
            .spawn(async move { self.attempt.await.into_iter().for_each(|it| self.mailbox.post(it)) });
    }

    /// Polls it on this thread, and spawns it if it has to wait. If it ends, this gives its session's next pass.
    pub fn begin_here(mut self, runtime: &Runtime) -> Option<Task<Local>> {
        let Poll::Ready(mail) = runtime.tasks.poll_here(self.attempt.as_mut()) else {
            self.spawn(runtime);
            return None;
        };
        self.mailbox.post_and_take(mail?)
    }
}

impl Handle {
    /// Resolves once the attempt has been dropped.
    pub async fn cancel(mut self) {
        self.abort.abort();
        let _never_sent = (&mut self.dropped).await;
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.abort.abort();
    }
}
