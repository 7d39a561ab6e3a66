//! Finds the processes under a marker in `/proc`, and signals them without hitting another process that has
//! reused a pid.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use rustix::process::{Pid, Signal, getpid, kill_process};

use super::marker::Marker;
use crate::linked::entries;

/// `PF_FORKNOEXEC`, among a process's flags.
const FORKED_WITHOUT_EXEC: u32 = 0x40;
/// The position of `env_end` in `/proc/PID/stat`, counted from the process's name.
const ENVIRONMENT_END: usize = 49;
const MAX_EXEC_WAIT_MS: usize = 100;

/// A pid may be reused, but never with the same start time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct ProcessIdentity {
    pub pid: Pid,
    started: u64,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Process {
    pub identity: ProcessIdentity,
    pub parent: Option<Pid>,
    pub has_execed: bool,
    pub session: Option<Pid>,
}

pub(super) fn can_be_listed() -> bool {
    Path::new("/proc/self/stat").exists()
}

/// Finds the processes that have a marker, and all that descend from them or share a Unix session with them.
pub(super) struct ProcessFinder {
    marker: Marker,
    /// Processes from the last scan. They still count even if the parent that linked them to the marker has
    /// died.
    known: HashSet<ProcessIdentity>,
    /// Processes that are too old to descend from any that were found. Later scans skip them, since on a busy
    /// machine they take nearly all the time.
    unrelated: HashSet<Pid>,
}

impl ProcessFinder {
    pub fn new(marker: Marker, known: HashSet<ProcessIdentity>) -> Self {
        Self { marker, known, unrelated: HashSet::new() }
    }

    /// The processes that are alive now, oldest first. The order matters: a script that is signalled after
    /// its child would run its next line.
    pub fn find(&mut self) -> Vec<Process> {
        let had_some = !self.known.is_empty();
        let found = self.scan();
        if !found.is_empty() || !had_some {
            return found;
        }
        // Scan again, since a scan misses a child that was forked after the pids were listed, if its parent
        // then exited.
        self.unrelated.clear();
        self.scan()
    }

    fn scan(&mut self) -> Vec<Process> {
        let (unrelated, unread): (HashSet<_>, _) = pids().partition(|pid| self.unrelated.contains(pid));
        // Each command leads its own Unix session. So none is in the host's session, nor in the Linux
        // kernel's, which has no id.
        let own_session = Process::read(getpid()).and_then(|host| host.session);
        let is_outside_host = |process: &Process| process.session.is_some() && process.session != own_session;
        let mut others: Vec<_> = unread.into_iter().filter_map(Process::read).collect();
        let is_ours =
            |process: &Process| self.known.contains(&process.identity) || process.has_marker(&self.marker);
        let mut found: Vec<_> =
            others.extract_if(.., |other| is_outside_host(other) && is_ours(other)).collect();

        let (mut parents, mut sessions, mut followed) = (HashSet::new(), HashSet::new(), 0);
        while followed < found.len() {
            parents.extend(found[followed..].iter().map(|process| Some(process.identity.pid)));
            sessions.extend(found[followed..].iter().map(|process| process.session));
            followed = found.len();
            let is_related =
                |other: &Process| parents.contains(&other.parent) || sessions.contains(&other.session);
            found.extend(others.extract_if(.., |other| is_outside_host(other) && is_related(other)));
        }
        found.sort_by_key(|process| (process.identity.started, process.identity.pid.as_raw_nonzero()));

        let oldest = found.first().map_or(0, |process| process.identity.started);
        let older = others.iter().map(|other| other.identity).filter(|other| other.started < oldest);
        self.unrelated = older.map(|other| other.pid).chain(unrelated).collect();
        self.known = found.iter().map(|process| process.identity).collect();
        found
    }
}

fn pids() -> impl Iterator<Item = Pid> {
    entries("/proc".as_ref()).filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?))
}

impl Process {
    /// Returns `None` if the process has exited, whether or not it has been reaped.
    pub fn read(pid: Pid) -> Option<Self> {
        // The fields that matter are well within this, and `fs::read` would make several calls.
        let mut stat = [0; 1024];
        let length = File::open(format!("/proc/{pid}/stat")).ok()?.read(&mut stat).ok()?;
        // The second field is a name in brackets, which may hold anything.
        let after_name = stat[..length].rsplit(|&byte| byte == b')').next()?;
        let fields: Vec<_> = str::from_utf8(after_name).ok()?.split_ascii_whitespace().take(20).collect();
        let [state, parent, _, session, _, _, flags, .., threads, _, started] =
            <[&str; 20]>::try_from(fields).ok()?;
        // A process whose first thread has exited looks like a zombie while the others run.
        if state == "X" || (state == "Z" && threads == "1") {
            return None;
        }
        let id = |field: &str| Pid::from_raw(field.parse().ok().filter(|&id| id > 0)?);
        let identity = ProcessIdentity { pid, started: started.parse().ok()? };
        let has_execed = flags.parse::<u32>().ok()? & FORKED_WITHOUT_EXEC == 0;
        Some(Self { identity, has_execed, parent: id(parent), session: id(session) })
    }

    fn has_marker(&self, marker: &Marker) -> bool {
        self.environment().is_some_and(|environment| marker.is_in(&environment)) && self.identity.is_alive()
    }

    /// During an `exec` the environment reads as empty, and `env_end` in `stat` is 0. This waits until that
    /// is over.
    fn environment(&self) -> Option<Vec<u8>> {
        let read = |name| {
            // Allow for a single read, since an `exec` between two reads would cut the environment short.
            let mut bytes = Vec::with_capacity(64 << 10);
            File::open(format!("/proc/{}/{name}", self.identity.pid)).ok()?.read_to_end(&mut bytes).ok()?;
            Some(bytes)
        };
        let mut was_laid_out = false;
        for _ in 0..MAX_EXEC_WAIT_MS {
            let environment = read("environ")?;
            if environment.ends_with(&[0]) || was_laid_out || !self.identity.is_alive() {
                return Some(environment);
            }
            let stat = read("stat")?;
            let end =
                stat.rsplit(|&byte| byte == b')').next()?.split(|&byte| byte == b' ').nth(ENVIRONMENT_END)?;
            was_laid_out = end != b"0";
            if !was_laid_out {
                std::thread::sleep(std::time::Duration::from_millis(1));
            }
        }
        None
    }
}

/// The form in which it is stored in a file.
impl std::fmt::Display for ProcessIdentity {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.pid, self.started)
    }
}

impl ProcessIdentity {
    #[cfg(target_os = "linux")]
    pub fn parse(text: &str) -> Option<Self> {
        let (pid, started) = text.split_once(' ')?;
        Some(Self { pid: Pid::from_raw(pid.parse().ok()?)?, started: started.parse().ok()? })
    }

    pub fn is_alive(self) -> bool {
        Process::read(self.pid).is_some_and(|now| now.identity == self)
    }

    /// Errors are dropped: the next scan shows whether the process is still there.
    pub fn signal(self, signal: Signal) {
        // Open the pidfd before the check. It then refers to the checked process even if the pid is reused.
        #[cfg(target_os = "linux")]
        if let Ok(pidfd) = rustix::process::pidfd_open(self.pid, rustix::process::PidfdFlags::empty()) {
            if self.is_alive() {
                let _ = rustix::process::pidfd_send_signal(pidfd, signal);
            }
            return;
        }
        if self.is_alive() {
            let _ = kill_process(self.pid, signal);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;
    use std::process::Command;

    use super::*;

    #[test]
    fn a_pid_with_another_start_time_is_not_signalled() {
        let mut child = Command::new("sleep").arg("300").spawn().unwrap();
        let identity = Process::read(Pid::from_child(&child)).unwrap().identity;
        ProcessIdentity { started: identity.started - 1, ..identity }.signal(Signal::KILL);
        identity.signal(Signal::TERM);
        assert_eq!(child.wait().unwrap().signal(), Some(Signal::TERM.as_raw()));
    }
}
