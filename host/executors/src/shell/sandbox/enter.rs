//! The system calls that put a process in the sandbox. They run between fork and exec, so everything that
//! they need is prepared beforehand.

#![allow(unsafe_code)]

use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, IntoRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{AtomicI32, Ordering};

use rustix::fs::{CWD, Mode, OFlags};
use rustix::io::{Errno, Result};
use rustix::mount::{self, MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags};
use rustix::process::{Pid, WaitOptions, geteuid, waitpid};
use rustix::thread::{self, CapabilitiesSecureBits, CapabilitySet, CapabilitySets, UnshareFlags};

use super::holder::Namespaces;

/// The child can report only an error number to the host, so the stage that failed is added to it, multiplied
/// by this.
const STAGE_FACTOR: i32 = 1000;
/// Mount attributes that forbid writing, opening devices and set-user-id programs.
const RESTRICTED: u64 = libc::MOUNT_ATTR_RDONLY | libc::MOUNT_ATTR_NODEV | libc::MOUNT_ATTR_NOSUID;

pub(super) struct MountOp {
    pub at: CString,
    pub action: MountAction,
}

/// What to do at an operation's path. A link there is not followed. The first two actions skip a path that no
/// longer exists.
pub(super) enum MountAction {
    /// Mounts this file or folder there, read-only. A device that is mounted this way cannot be opened at
    /// all.
    BindReadOnly(CString),
    /// Mounts an empty, read-only folder there.
    EmptyFolder,
    /// Clones the mounts at the path as they are now, for a later `AttachTree`.
    CloneTree {
        writable: bool,
        held: AtomicI32,
    },
    /// Mounts the tree that the operation with this index cloned.
    AttachTree(usize),
    /// Makes every mount read-only.
    AllReadOnly,
    /// Mounts a new file system of this kind, with these options.
    Mount(&'static CStr, &'static CStr),
    /// `MakeFolder` and `MakeFile` leave an existing entry as it is.
    MakeFolder,
    MakeFile,
    Link(&'static CStr),
}

/// Everything that one command needs to enter the sandbox.
pub(super) struct EntryPlan {
    namespaces: Namespaces,
    ops: Vec<MountOp>,
    cwd: CString,
}

pub(super) fn c_path(path: &Path) -> io::Result<CString> {
    Ok(CString::new(path.as_os_str().as_bytes())?)
}

impl EntryPlan {
    pub fn new(namespaces: Namespaces, ops: Vec<MountOp>, cwd: &Path) -> io::Result<Self> {
        Ok(Self { namespaces, ops, cwd: c_path(cwd)? })
    }

    pub fn enter(&self) -> io::Result<()> {
        let failed = |stage: usize| {
            move |why: Errno| io::Error::from_raw_os_error(why.raw_os_error() + STAGE_FACTOR * stage as i32)
        };
        self.join().map_err(failed(1))?;
        for (index, op) in self.ops.iter().enumerate() {
            self.perform(op).map_err(failed(index + 3))?;
        }
        // Change folder again, since the new mounts cover the one that the process started in.
        rustix::process::chdir(&self.cwd).map_err(failed(2))?;
        give_up_privileges().map_err(failed(1))
    }

    pub fn explain(&self, error: &io::Error) -> String {
        let Some(code @ STAGE_FACTOR..) = error.raw_os_error() else { return error.to_string() };
        let cause = io::Error::from_raw_os_error(code % STAGE_FACTOR);
        match (code / STAGE_FACTOR) as usize {
            1 => format!("cannot enter the sandbox: {cause}"),
            2 => format!("the sandbox does not show {}: {cause}", self.cwd.to_string_lossy()),
            stage => {
                let at = self.ops.get(stage - 3).map(|op| op.at.to_string_lossy()).unwrap_or_default();
                format!("cannot mount the sandbox's {at}: {cause}")
            }
        }
    }

    fn join(&self) -> Result<()> {
        self.namespaces.iter().try_for_each(|each| thread::move_into_link_name_space(each.as_fd(), None))?;
        // SAFETY: the table of descriptors is not among what is unshared.
        unsafe { thread::unshare_unsafe(UnshareFlags::NEWNS) }?;
        mount::mount_change(c"/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
        // Only the children of this process are in the session's PID namespace, so a child must mount its
        // `/proc`.
        let child = match unsafe { libc::fork() } {
            0 => {
                let flags = MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
                let mounted = mount::mount(c"proc", c"/proc", c"proc", flags, None);
                // SAFETY: `_exit` runs none of the host's exit handlers.
                unsafe { libc::_exit(mounted.map_or_else(Errno::raw_os_error, |()| 0)) }
            }
            ..0 => return Err(last_error()),
            child => Pid::from_raw(child),
        };
        let ended = rustix::io::retry_on_intr(|| waitpid(child, WaitOptions::empty()))?;
        match ended.and_then(|(_, it)| it.exit_status()) {
            Some(0) => Ok(()),
            code => Err(code.map_or(Errno::CHILD, Errno::from_raw_os_error)),
        }
    }

    fn perform(&self, MountOp { at, action }: &MountOp) -> Result<()> {
        let attach =
            |tree: BorrowedFd| mount::move_mount(tree, c"", CWD, at, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH);
        let done = match action {
            MountAction::BindReadOnly(source) => {
                copy_mounts(source, false).and_then(|tree| attach(tree.as_fd()))
            }
            MountAction::EmptyFolder => mount::mount(c"tmpfs", at, c"tmpfs", MountFlags::RDONLY, c"mode=555"),
            MountAction::CloneTree { writable, held } => {
                return copy_mounts(at, *writable)
                    .map(|tree| held.store(tree.into_raw_fd(), Ordering::Relaxed));
            }
            MountAction::AttachTree(index) => {
                let Some(MountAction::CloneTree { held, .. }) = self.ops.get(*index).map(|op| &op.action)
                else {
                    return Err(Errno::INVAL);
                };
                // SAFETY: the `CloneTree` operation has left the descriptor open until exec.
                return attach(unsafe { BorrowedFd::borrow_raw(held.load(Ordering::Relaxed)) });
            }
            MountAction::AllReadOnly => {
                set_attributes(CWD, c"/", libc::AT_RECURSIVE, (RESTRICTED, 0))?;
                // Make `/proc` writable again, except for root, who could change kernel settings there even
                // with no capability.
                let open = if geteuid().is_root() { 0 } else { libc::MOUNT_ATTR_RDONLY };
                return set_attributes(CWD, c"/proc", 0, (0, open));
            }
            MountAction::Mount(kind, options) => {
                return mount::mount(*kind, at, *kind, MountFlags::NOSUID, *options);
            }
            MountAction::MakeFolder => rustix::fs::mkdir(at, Mode::from_raw_mode(0o755)).or(Ok(())),
            MountAction::MakeFile => {
                let how = OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
                rustix::fs::open(at, how, Mode::from_raw_mode(0o644)).map(drop).or(Ok(()))
            }
            MountAction::Link(target) => return rustix::fs::symlink(*target, at),
        };
        done.or_else(|why| if why == Errno::NOENT { Ok(()) } else { Err(why) })
    }
}

fn copy_mounts(path: &CStr, writable: bool) -> Result<OwnedFd> {
    let flags =
        OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC | OpenTreeFlags::AT_RECURSIVE;
    let tree = mount::open_tree(CWD, path, flags | OpenTreeFlags::AT_SYMLINK_NOFOLLOW)?;
    if !writable {
        set_attributes(tree.as_fd(), c"", libc::AT_EMPTY_PATH | libc::AT_RECURSIVE, (RESTRICTED, 0))?;
    }
    Ok(tree)
}

fn set_attributes(at: BorrowedFd, path: &CStr, flags: libc::c_int, (set, clear): (u64, u64)) -> Result<()> {
    let attributes = libc::mount_attr { attr_set: set, attr_clr: clear, propagation: 0, userns_fd: 0 };
    let (at, size) = (at.as_raw_fd(), size_of_val(&attributes));
    // SAFETY: the path and the attributes outlive the call, and the size is theirs.
    let done = unsafe {
        libc::syscall(libc::SYS_mount_setattr, at, path.as_ptr(), flags, &raw const attributes, size)
    };
    if done == 0 { Ok(()) } else { Err(last_error()) }
}

/// Drops all capabilities, with which the command could undo the mounts. The secure bits keep root from
/// regaining them at each exec.
fn give_up_privileges() -> Result<()> {
    thread::set_no_new_privs(true)?;
    let no_root = CapabilitiesSecureBits::NO_ROOT | CapabilitiesSecureBits::NO_ROOT_LOCKED;
    thread::set_capabilities_secure_bits(no_root)?;
    let none = CapabilitySet::empty();
    thread::set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })
}

fn last_error() -> Errno {
    Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::INVAL)
}
