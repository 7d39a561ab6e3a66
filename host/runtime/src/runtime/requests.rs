//! Requests that are not safe to send twice, such as a control or a deletion.
//!
//! A caller whose host closes sends its request to the next. So a host that closes in good order first
//! answers each of these that it has begun, and refuses the rest before they do anything.

use flatrun_kernel::error::{Error, Result};
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

#[derive(Default)]
pub struct Requests(TaskTracker);

impl Requests {
    /// The request counts as under way until the token is dropped.
    pub fn begin(&self) -> Result<TaskTrackerToken> {
        // Taken first, so that `finish` cannot miss it.
        let token = self.0.token();
        if self.0.is_closed() { Err(Error::Closing) } else { Ok(token) }
    }

    /// Takes no more, and waits for those under way.
    pub async fn finish(&self) {
        self.0.close();
        self.0.wait().await;
    }
}
