//! The holder: a process that keeps alive the namespaces which a session's confined commands share. Any host
//! process on the machine can find it.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use rustix::fs::{Mode, OFlags};
use rustix::process::{Pid, Signal, getegid, geteuid, kill_process_group, setsid};
use rustix::thread::{self, CapabilitySet, UnshareFlags};

use super::super::marker;
use super::super::processes::{Process, ProcessIdentity};
use super::super::scratch::Scratch;

/// The holder's own processes: a shell outside the namespaces, its subshell inside them, and the subshell's
/// `sleep`.
pub(super) const PROCESSES: usize = 3;
/// The file that the holder touches each second.
pub(super) const HEARTBEAT: &str = "alive";

/// Open namespaces, in the order in which a command joins them.
pub(super) type Namespaces = Vec<File>;

/// The caller must hold the scratch folder's lock. `marker_value` is the value of the holder's marker
/// variable.
pub(super) fn find_or_start(
    scratch: &Scratch,
    has_network: bool,
    marker_value: &str,
) -> io::Result<Namespaces> {
    let open = |holder: ProcessIdentity| {
        let kinds =
            ["user", "ipc", "pid_for_children", "net"].into_iter().filter(|it| *it != "net" || !has_network);
        let files = kinds
            .map(|kind| File::open(format!("/proc/{}/ns/{kind}", holder.pid)))
            .collect::<io::Result<_>>()?;
        // Check after opening, since the pid may have been reused. The signal keeps a holder that was about
        // to exit. It goes to the holder's whole process group, which contains no command.
        let is_kept = holder.is_alive() && kill_process_group(holder.pid, Signal::USR1).is_ok();
        is_kept.then_some(files).ok_or_else(|| io::Error::other("its holder has gone"))
    };
    if let Some(Ok(namespaces)) = stored(scratch, has_network).map(open) {
        return Ok(namespaces);
    }
    let holder = start(scratch, has_network, marker_value)
        .map_err(|why| io::Error::other(format!("the system gives this user no namespaces: {why}")))?;
    fs::write(scratch.join(file_name(has_network)), holder.to_string())?;
    open(holder)
}

pub(super) fn is_running(scratch: &Scratch) -> bool {
    [false, true].iter().any(|&has_network| stored(scratch, has_network).is_some_and(|it| it.is_alive()))
}

/// Whether the holder has adopted a process from a command. A scan of `/proc` can miss one that keeps forking
/// and exiting.
pub(super) fn has_orphans(scratch: &Scratch, has_network: bool) -> bool {
    let children = |pid: Pid| {
        let list = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap_or_default();
        Vec::from_iter(list.split_whitespace().filter_map(|pid| Pid::from_raw(pid.parse().ok()?)))
    };
    stored(scratch, has_network).is_some_and(|holder| {
        let mut inside = children(holder.pid).into_iter().flat_map(children);
        inside.any(|pid| Process::read(pid).is_none_or(|it| it.session != Some(holder.pid)))
    })
}

/// Tells the holder which paths to set aside if they appear: `at_once` within a second, and `at_end` when the
/// session's last process has exited.
pub(super) fn watch(scratch: &Scratch, at_once: Vec<PathBuf>, at_end: Vec<PathBuf>) -> io::Result<()> {
    for (file, paths) in [("at-once", at_once), ("at-end", at_end)] {
        let lines = paths.iter().filter_map(|path| path.to_str()).filter(|path| !path.contains('\n'));
        // Write and then rename, so that the holder never reads half of a line.
        fs::write(scratch.join("list"), lines.flat_map(|line| [line, "\n"]).collect::<String>())?;
        fs::rename(scratch.join("list"), scratch.join(file))?;
    }
    Ok(())
}

/// The paths that the holder has set aside since the last call, each with its new name.
pub(super) fn take_moved(scratch: &Scratch) -> Vec<(PathBuf, PathBuf)> {
    let taken = scratch.join("moved-taken");
    let text = fs::rename(scratch.join("moved"), &taken).and_then(|()| fs::read_to_string(taken));
    let paths = Vec::from_iter(text.unwrap_or_default().lines().map(PathBuf::from));
    paths.chunks_exact(2).map(|pair| (pair[0].clone(), pair[1].clone())).collect()
}

/// Ends a holder that no command is using.
pub(super) fn end(scratch: &Scratch) {
    if let Some(holder) = stored(scratch, false).filter(|holder| holder.is_alive()) {
        let _may_have_left = kill_process_group(holder.pid, Signal::TERM);
    }
}

fn file_name(has_network: bool) -> &'static str {
    if has_network { "holder-with-network" } else { "holder" }
}

fn stored(scratch: &Scratch, has_network: bool) -> Option<ProcessIdentity> {
    ProcessIdentity::parse(&fs::read_to_string(scratch.join(file_name(has_network))).ok()?)
}

fn start(scratch: &Scratch, has_network: bool, marker_value: &str) -> io::Result<ProcessIdentity> {
    let maps = [geteuid().as_raw(), getegid().as_raw()].map(|id| format!("{id} {id} 1"));
    let mut command = Command::new("/bin/sh");
    command.args(["-c", r#"eval "$FLATRUN_HOLDER""#, "flatrun-sandbox"]).arg(scratch.join("."));
    command.env_clear().env("FLATRUN_HOLDER", include_str!("holder.sh")).env(marker::VARIABLE, marker_value);
    command.current_dir("/").stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    // SAFETY: `unshare_namespaces` makes plain system calls: it takes no lock and allocates nothing.
    #[allow(unsafe_code)]
    let mut child = unsafe { command.pre_exec(move || unshare_namespaces(&maps, has_network)) }.spawn()?;
    let (holder, ready) = (Process::read(Pid::from_child(&child)), child.stdout.take());
    std::thread::Builder::new().name("flatrun-holder".into()).spawn(move || child.wait())?;
    ready.ok_or(io::ErrorKind::BrokenPipe)?.read_exact(&mut [0; "ready\n".len()])?;
    holder.map(|process| process.identity).ok_or_else(|| io::Error::other("/proc does not show its process"))
}

#[allow(unsafe_code)]
fn unshare_namespaces([users, groups]: &[String; 2], has_network: bool) -> io::Result<()> {
    setsid()?;
    let network = if has_network { UnshareFlags::empty() } else { UnshareFlags::NEWNET };
    // SAFETY: the table of descriptors is not among what is unshared.
    unsafe {
        thread::unshare_unsafe(UnshareFlags::NEWUSER | UnshareFlags::NEWPID | UnshareFlags::NEWIPC | network)
    }?;
    let write = |path, text: &str| {
        let file = rustix::fs::open(path, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?;
        rustix::io::write(file, text.as_bytes())
    };
    write(c"/proc/self/setgroups", "deny")?;
    write(c"/proc/self/uid_map", users)?;
    write(c"/proc/self/gid_map", groups)?;
    // Forbid nested user namespaces, in which a command could rename the folder that holds a hidden file.
    write(c"/proc/sys/user/max_user_namespaces", "0")?;
    if !has_network {
        raise_loopback()?;
    }
    // The holder sees files as the host does. Give it a capability that commands lack, so that they cannot
    // inspect it.
    let mut sets = thread::capabilities(None)?;
    sets.inheritable = CapabilitySet::WAKE_ALARM;
    thread::set_capabilities(None, sets)?;
    Ok(thread::configure_capability_in_ambient_set(CapabilitySet::WAKE_ALARM, true)?)
}

#[allow(unsafe_code)]
fn raise_loopback() -> io::Result<()> {
    use rustix::net::{AddressFamily, SocketFlags, SocketType, socket_with};
    let socket = socket_with(AddressFamily::INET, SocketType::DGRAM, SocketFlags::CLOEXEC, None)?;
    // SAFETY: zeroes are a valid `ifreq`, and the call reads no more than one.
    let done = unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&b"lo".map(|letter| letter as libc::c_char));
        request.ifr_ifru.ifru_flags = libc::IFF_UP as libc::c_short;
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &raw const request)
    };
    if done == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
