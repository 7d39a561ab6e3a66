//! A real background process, started by a session's command.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Project, wait_until};

/// It is killed when dropped, so a failing test leaves nothing behind.
pub struct Sleeper(i32);

impl Sleeper {
    /// A command that starts a sleeper, which leaves its process group, loses its parent and keeps the pipes open.
    pub fn command(name: &str) -> String {
        format!("(setsid sh -c 'echo $$ > {name}.pid; exec sleep 300' &)")
    }

    #[track_caller]
    pub fn find(project: &Project, name: &str) -> Self {
        let sleeper = Self(project.await_pid(&format!("{name}.pid")));
        wait_until("the sleeper to sleep", || sleeper.is_alive());
        sleeper
    }

    /// A zombie counts as dead.
    pub fn is_alive(&self) -> bool {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.0));
        stat.is_ok_and(|stat| stat.contains("(sleep) ") && !stat.contains("(sleep) Z"))
    }

    #[track_caller]
    pub fn await_death(&self) {
        wait_until("the sleeper to die", || !self.is_alive());
    }
}

impl Drop for Sleeper {
    fn drop(&mut self) {
        if self.is_alive() {
            let _may_be_gone = kill_process(Pid::from_raw(self.0).unwrap(), Signal::KILL);
        }
    }
}
