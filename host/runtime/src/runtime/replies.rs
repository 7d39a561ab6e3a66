//! The driver's replies as futures.

use flatrun_kernel::driver::Reply;
use flatrun_kernel::error::Result;
use tokio::sync::oneshot;

/// The future gives `None` if the reply is dropped unanswered. Dropping the future abandons the reply.
pub(super) fn channel<T: Send + 'static>() -> (Reply<T>, impl Future<Output = Option<Result<T>>> + use<T>) {
    let (sender, receiver) = oneshot::channel();
    let (reply, interest) = Reply::with_interest(move |result| drop(sender.send(result)));
    let answer = async move {
        let _interest = interest;
        receiver.await.ok().flatten()
    };
    (reply, answer)
}
