//! Tracks requests that are not safe to send twice, such as a control or a deletion.
//!
//! When a host closes, its callers resend their requests to the next host. So in a graceful shutdown the host
//! answers each such request that it has begun, and refuses the others before they have any effect.

use flatrun_kernel::error::{Error, Result};
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

#[derive(Default)]
pub struct Requests(TaskTracker);

impl Requests {
    /// The request counts as under way until the token is dropped.
    pub fn begin(&self) -> Result<TaskTrackerToken> {
        // Take the token before the check, so that `finish` cannot miss this request.
        let token = self.0.token();
        if self.0.is_closed() { Err(Error::Closing) } else { Ok(token) }
    }

    /// Refuses new requests, and waits for the requests under way.
    pub async fn finish(&self) {
        self.0.close();
        self.0.wait().await;
    }
}
