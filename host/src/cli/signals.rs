//! SIGINT and SIGTERM.

use std::io;
use std::time::Duration;

use tokio::signal::unix::{self, SignalKind};
use tokio::time::{sleep, timeout};

use super::exit::Exit;

/// Longer than all the waits that follow a signal.
const ORDERLY_EXIT: Duration = Duration::from_secs(15);
/// For a command to end its processes, when it waits for nothing else.
const HURRIED_EXIT: Duration = Duration::from_secs(6);

pub(super) struct Signals {
    interrupt: unix::Signal,
    terminate: unix::Signal,
}

#[derive(Clone, Copy)]
pub(super) struct Signal {
    pub name: &'static str,
    pub exit: Exit,
}

impl Signals {
    /// From now on neither ends the process at once.
    pub fn listen() -> io::Result<Self> {
        tokio::spawn(Self::new()?.exit_if_stuck());
        Self::new()
    }

    /// A command that is blocked on a full stdout cannot act on a signal. The store is safe at any exit.
    async fn exit_if_stuck(mut self) {
        let first = self.next().await;
        let _second_or_overdue = timeout(ORDERLY_EXIT, self.next()).await;
        sleep(HURRIED_EXIT).await;
        std::process::exit(first.exit.code().into());
    }

    fn new() -> io::Result<Self> {
        Ok(Self {
            interrupt: unix::signal(SignalKind::interrupt())?,
            terminate: unix::signal(SignalKind::terminate())?,
        })
    }

    pub async fn next(&mut self) -> Signal {
        tokio::select! {
            _ = self.interrupt.recv() => Signal { name: "SIGINT", exit: Exit::Signal(2) },
            _ = self.terminate.recv() => Signal { name: "SIGTERM", exit: Exit::Signal(15) },
        }
    }
}
