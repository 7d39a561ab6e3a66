//! SIGINT and SIGTERM.

use std::io;
use std::time::Duration;

use tokio::signal::unix::{self, SignalKind};
use tokio::time::{sleep, timeout};

use super::exit::Exit;

/// The time that a command gets after a signal. It is longer than all its own waits together.
const ORDERLY_EXIT: Duration = Duration::from_secs(15);
/// The time that it then gets, or gets after a second signal, to end its processes.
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
    /// From now on neither signal ends the process at once.
    pub fn listen() -> io::Result<Self> {
        tokio::spawn(Self::new()?.exit_if_stuck());
        Self::new()
    }

    /// Ends the process if a signal has no effect, as when the command is blocked on a full stdout.
    /// The store survives an exit at any moment.
    async fn exit_if_stuck(mut self) {
        let first = self.next().await;
        self.wait(ORDERLY_EXIT).await;
        sleep(HURRIED_EXIT).await;
        std::process::exit(first.exit.code().into());
    }

    fn new() -> io::Result<Self> {
        Ok(Self {
            interrupt: unix::signal(SignalKind::interrupt())?,
            terminate: unix::signal(SignalKind::terminate())?,
        })
    }

    /// Waits until `longest` has passed, or another signal comes.
    pub async fn wait(&mut self, longest: Duration) {
        let _signal_or_overdue = timeout(longest, self.next()).await;
    }

    pub async fn next(&mut self) -> Signal {
        tokio::select! {
            _ = self.interrupt.recv() => Signal { name: "SIGINT", exit: Exit::Signal(2) },
            _ = self.terminate.recv() => Signal { name: "SIGTERM", exit: Exit::Signal(15) },
        }
    }
}
