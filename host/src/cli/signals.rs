//! SIGINT and SIGTERM.

use std::io;

use tokio::signal::unix::{self, SignalKind};

use super::exit::Exit;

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
    /// From now on neither ends the process by itself.
    pub fn listen() -> io::Result<Self> {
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
