//! Plans the mounts that give one command its view of the files.

use std::collections::BTreeSet;
use std::ffi::CStr;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};

use super::super::scratch::Scratch;
use super::enter::{MountAction, MountOp, c_path};
use super::git;
use super::survey::{Area, Survey, Treatment};
use crate::linked::repository_top;

/// Other programs keep their sockets and temporary files in these, so a command gets its own.
pub(super) const PRIVATE_FOLDERS: [&str; 4] = ["/tmp", "/var/tmp", "/run", "/dev"];
pub(super) const GIT_EXCLUDES: &str = "/run/flatrun/git-excludes";
const NULL: &str = "/dev/null";
const DEVICES: [&str; 6] = [NULL, "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];
const DEVICE_LINKS: [(&str, &CStr); 5] = [
    ("/dev/fd", c"/proc/self/fd"),
    ("/dev/stdin", c"/proc/self/fd/0"),
    ("/dev/stdout", c"/proc/self/fd/1"),
    ("/dev/stderr", c"/proc/self/fd/2"),
    ("/dev/ptmx", c"pts/ptmx"),
];

#[derive(Default)]
struct MountOps {
    ops: Vec<MountOp>,
    /// For each cloned tree: where to attach it, whether it is a folder, and the index of the operation that
    /// cloned it.
    cloned: Vec<(PathBuf, bool, usize)>,
}

pub(super) fn mount_ops(area: &Area, found: &Survey, scratch: &Scratch) -> io::Result<Vec<MountOp>> {
    let (mut view, writable) = (MountOps::default(), area.writable());
    let top = repository_top(&area.folder).unwrap_or(&area.folder);
    let hidden =
        found.paths.iter().filter(|(_, it)| **it == Treatment::Hidden).map(|(path, _)| path.as_path());
    let copies = git::tracked_copies(&Vec::from_iter(hidden.filter(|path| path.starts_with(top))), scratch)?;
    let excludes = excludes(area, top, found);
    // Name the file by its content, since a running job may still have an earlier one mounted.
    let excludes_file =
        scratch.join(&format!("excludes-{:.16}", flatrun_kernel::digest(excludes.as_bytes())));
    if !excludes_file.exists() {
        fs::write(&excludes_file, excludes)?;
    }
    fs::create_dir_all(scratch.join("tmp"))?;

    view.clone_tree(&excludes_file, GIT_EXCLUDES.as_ref(), false)?;
    for at in ["/tmp", "/var/tmp"].map(Path::new).into_iter().filter(|at| at.is_dir() && !at.is_symlink()) {
        view.clone_tree(&scratch.join("tmp"), at, true)?;
    }
    for device in DEVICES.map(Path::new).into_iter().filter(|device| device.exists()) {
        view.clone_tree(device, device, true)?;
    }
    let is_writable = |path: &Path| writable.iter().any(|root| path.starts_with(root));
    for (path, treatment) in &found.paths {
        match treatment {
            Treatment::ReadOnly if is_writable(path) => {
                view.add(path, MountAction::BindReadOnly(c_path(path)?))?
            }
            Treatment::Hidden => match copies.get(path) {
                Some(copy) => view.add(path, MountAction::BindReadOnly(c_path(copy)?))?,
                None => view.hide(path)?,
            },
            _ => {}
        }
    }
    view.add(scratch.root(), MountAction::EmptyFolder)?;
    for path in kept_visible(area, top).filter(|path| !is_writable(path)) {
        view.clone_tree(&path.canonicalize()?, &path, false)?;
    }
    writable.iter().try_for_each(|root| view.clone_tree(root, root, true))?;

    // Pin names by mounting something on them, since a mount point cannot be moved or removed. The cloned
    // trees are attached on top and cover these mounts. Were they visible, files could not be renamed across
    // them.
    let protected = found.paths.keys().map(PathBuf::as_path).chain([scratch.root()]);
    let is_inside = |path: &&Path| writable.iter().any(|root| path.starts_with(root) && path != root);
    let pinned: BTreeSet<_> = protected.flat_map(Path::ancestors).filter(is_inside).collect();
    pinned.into_iter().rev().try_for_each(|path| view.hide(path))?;

    view.add("/".as_ref(), MountAction::AllReadOnly)?;
    view.mount_private_folders()?;
    view.attach_cloned()?;
    Ok(view.ops)
}

/// A git excludes file: the user's own patterns, and every path that git would fail to read or remove.
fn excludes(area: &Area, top: &Path, found: &Survey) -> String {
    let lines = found.paths.iter().filter_map(|(path, treatment)| {
        let pattern = git::pattern(top, path)?;
        match treatment {
            Treatment::Pinned => None,
            // Git would refuse to add a tracked file whose folder is excluded.
            Treatment::ReadOnly if path.is_dir() => Some(format!("\n{pattern}/**\n!{pattern}/**/\n")),
            _ => Some(format!("\n{pattern}\n")),
        }
    });
    let own = git::own_excludes(top).and_then(|path| read_if_visible(&path, area, top, found));
    own.into_iter().chain(lines).collect()
}

/// Reads a file unless the sandbox would hide it. It checks the opened file and not the name, since a command
/// may have made `path` a link.
fn read_if_visible(path: &Path, area: &Area, top: &Path, found: &Survey) -> Option<String> {
    let file = File::from(rustix::fs::open(path, OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty()).ok()?);
    let real = fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd())).ok()?;
    let is_private = PRIVATE_FOLDERS.iter().chain(&["/proc"]).any(|folder| real.starts_with(folder))
        && !kept_visible(area, top).any(|folder| real.starts_with(folder));
    let is_hidden = real.ancestors().any(|it| found.paths.get(it) == Some(&Treatment::Hidden));
    let is_open = !is_private && !is_hidden && area.guard().may_read(&real, false);
    (is_open && file.metadata().ok()?.is_file()).then(|| io::read_to_string(file).ok())?
}

/// The paths inside `PRIVATE_FOLDERS` that commands still need to see.
fn kept_visible(area: &Area, top: &Path) -> impl Iterator<Item = PathBuf> {
    let tools = std::env::var_os("PATH").unwrap_or_default();
    let tools = std::env::split_paths(&tools).flat_map(|path| {
        let prefix = path.parent().filter(|_| path.ends_with("bin")).map(Path::to_owned);
        prefix.into_iter().chain([path])
    });
    let of_system = Path::new("/etc/resolv.conf").canonicalize().into_iter().chain(std::env::home_dir());
    let wanted: BTreeSet<_> =
        tools.chain(of_system).chain([top.to_owned()]).chain(area.read.clone()).collect();
    let is_private =
        |path: &PathBuf| PRIVATE_FOLDERS.iter().any(|it| path.starts_with(it) && path != Path::new(it));
    wanted.into_iter().filter(move |path| is_private(path) && path.exists())
}

impl MountOps {
    fn add(&mut self, at: &Path, action: MountAction) -> io::Result<()> {
        self.ops.push(MountOp { at: c_path(at)?, action });
        Ok(())
    }

    /// A hidden file cannot be opened. If it appeared empty instead, a command might copy or commit the empty
    /// file.
    fn hide(&mut self, path: &Path) -> io::Result<()> {
        if path.symlink_metadata().is_ok_and(|it| it.is_dir()) {
            return self.add(path, MountAction::EmptyFolder);
        }
        self.add(path, MountAction::BindReadOnly(c_path(NULL.as_ref())?))
    }

    fn clone_tree(&mut self, from: &Path, to: &Path, writable: bool) -> io::Result<()> {
        self.cloned.push((to.to_owned(), from.is_dir(), self.ops.len()));
        self.add(from, MountAction::CloneTree { writable, held: Default::default() })
    }

    fn mount_private_folders(&mut self) -> io::Result<()> {
        for (at, kind, options) in [
            ("/run", c"tmpfs", c"mode=755,size=16m"),
            ("/dev", c"tmpfs", c"mode=755,size=16m"),
            ("/dev/shm", c"tmpfs", c"mode=1777"),
            ("/dev/pts", c"devpts", c"newinstance,ptmxmode=0666,mode=620"),
        ] {
            self.add(at.as_ref(), MountAction::MakeFolder)?;
            self.add(at.as_ref(), MountAction::Mount(kind, options))?;
        }
        DEVICE_LINKS.into_iter().try_for_each(|(at, target)| self.add(at.as_ref(), MountAction::Link(target)))
    }

    /// Attaches the cloned trees, outer ones first.
    fn attach_cloned(&mut self) -> io::Result<()> {
        let mut cloned = std::mem::take(&mut self.cloned);
        cloned.sort();
        for (to, is_folder, op) in cloned {
            if PRIVATE_FOLDERS.iter().any(|covered| to.starts_with(covered)) {
                let above: Vec<_> = to.ancestors().skip(1).collect();
                above.into_iter().rev().try_for_each(|folder| self.add(folder, MountAction::MakeFolder))?;
                self.add(&to, if is_folder { MountAction::MakeFolder } else { MountAction::MakeFile })?;
            }
            self.add(&to, MountAction::AttachTree(op))?;
        }
        Ok(())
    }
}
