//! Ends every process under a marker: SIGTERM at once, and SIGKILL after a grace period.

use std::collections::HashSet;
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};

use super::marker::Marker;
use super::processes::{self, Process, ProcessFinder, ProcessIdentity};
use super::subreaper;

const GRACE: Duration = Duration::from_secs(1);
/// Another user's process, or one that is stuck in a system call, must not block a stop for ever.
const GIVE_UP_AFTER: Duration = Duration::from_secs(5);

/// Resolves once the processes are gone. If there are none, it costs one scan.
pub(super) async fn end(marker: Marker) {
    let subreapers = subreaper::started_under(&marker);
    let task = tokio::task::spawn_blocking(move || {
        if processes::can_be_listed() {
            let known = subreapers.iter().filter_map(|subreaper| subreaper.identity).collect();
            end_processes(ProcessFinder::new(marker, known))
        } else {
            end_groups(subreapers.iter().map(|subreaper| subreaper.group).collect())
        }
    });
    if let Ok(survivors @ 1..) = task.await {
        tracing::warn!("{survivors} of the processes that `shell` started could not be ended");
    }
}

/// Returns how many are left.
fn end_processes(mut finder: ProcessFinder) -> usize {
    let mut signalled = HashSet::new();
    poll_until_gone(|grace_is_over| {
        let found = finder.find();
        if grace_is_over {
            kill(&found);
        } else {
            send_sigterm(&found, &mut signalled);
        }
        found.len()
    })
}

/// Sends SIGTERM to each process once. After the first round it spares the children of a running command,
/// since a signal handler may have started them to clean up.
fn send_sigterm(found: &[Process], signalled: &mut HashSet<(ProcessIdentity, bool)>) {
    let everyone = signalled.is_empty();
    let inner: HashSet<_> = with_found_parent(found).map(|process| Some(process.identity.pid)).collect();
    for process in found.iter().filter(|process| everyone || !inner.contains(&process.parent)) {
        // A signal between fork and exec goes to the parent's handler and is lost, so it is sent again after
        // the exec.
        if signalled.insert((process.identity, process.has_execed)) {
            process.identity.signal(Signal::TERM);
            // A stopped process would not act on SIGTERM.
            process.identity.signal(Signal::CONT);
        }
    }
}

/// Subreapers are killed last, and are stopped until then, so that they still adopt anything that is forked
/// meanwhile.
fn kill(found: &[Process]) {
    let inner: HashSet<_> = with_found_parent(found).map(|process| process.identity).collect();
    for Process { identity, .. } in found {
        let is_due = inner.is_empty() || inner.contains(identity);
        identity.signal(if is_due { Signal::KILL } else { Signal::STOP });
    }
}

/// The processes whose parent was found too.
fn with_found_parent(found: &[Process]) -> impl Iterator<Item = &Process> {
    let pids: HashSet<_> = found.iter().map(|process| Some(process.identity.pid)).collect();
    found.iter().filter(move |process| pids.contains(&process.parent))
}

/// The fallback for systems without `/proc`. Returns how many groups are left.
pub(super) fn end_groups(mut groups: Vec<Pid>) -> usize {
    let signal_all =
        |groups: &[Pid], signal| groups.iter().for_each(|&group| _ = kill_process_group(group, signal));
    signal_all(&groups, Signal::TERM);
    signal_all(&groups, Signal::CONT);
    poll_until_gone(|grace_is_over| {
        groups.retain(|&group| test_kill_process_group(group).is_ok());
        if grace_is_over {
            signal_all(&groups, Signal::KILL);
        }
        groups.len()
    })
}

/// Runs `round` until it reports no process left. It polls often at first, since most processes exit at once.
fn poll_until_gone(mut round: impl FnMut(bool) -> usize) -> usize {
    let began = Instant::now();
    loop {
        let waited = began.elapsed();
        let left = round(waited >= GRACE);
        if left == 0 || waited >= GIVE_UP_AFTER {
            return left;
        }
        let in_this_phase = waited.checked_sub(GRACE).unwrap_or(waited);
        thread::sleep((in_this_phase / 4).clamp(Duration::from_millis(1), Duration::from_millis(25)));
    }
}
