//! What a command shows while it waits on a session.

use std::time::Duration;

use anyhow::Result;

use super::link::Link;
use super::output::Spinner;

const POLL_EVERY: Duration = Duration::from_millis(400);

/// Shows a spinner on a terminal while `task` is slow, and names any code that the host is compiling.
pub(super) async fn awaiting<T>(
    link: &Link,
    session: &str,
    task: impl Future<Output = Result<T>>,
) -> Result<T> {
    let show = async {
        tokio::time::sleep(POLL_EVERY).await;
        let spinner = Spinner::start(session);
        while console::user_attended_stderr() {
            // Until its first message is stored, a session has no status.
            match link.status(session).await.map(|status| status.compiling) {
                Ok(names) if names.is_empty() => break,
                Ok(names) => spinner.say(&format!("compiling {}", names.join(", "))),
                Err(_) => {}
            }
            tokio::time::sleep(POLL_EVERY).await;
        }
        spinner.say(session);
        std::future::pending().await
    };
    tokio::select! {
        done = task => done,
        failed = show => failed,
    }
}
