//! Checks the path in each `wasi:filesystem` call that takes one. The other calls use only descriptors that
//! these have opened.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use flatrun_kernel::protected::leads_on;
use rustix::fs::FileType;
use wasmtime::StoreContextMut;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi::filesystem::{Descriptor, WasiFilesystemCtxView, WasiFilesystemView};
use wasmtime_wasi::p2::FsResult;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    DescriptorFlags, ErrorCode, HostDescriptor, NewTimestamp, OpenFlags, PathFlags,
};

use super::guest::Guest;
use crate::guard::PathGuard;
use crate::off_limits::DenyList;
use crate::resolve::Purpose::{self, Read, Rename, Stat, Write};
use crate::resolve::{Folder, PathRules};

/// This must match wasmtime-wasi's name exactly, or its unchecked functions stay in use. A test checks that.
const INTERFACE: &str = "wasi:filesystem/types@0.2.12";

type Handle = Resource<Descriptor>;

struct GuardedCall<'a> {
    wasi: WasiFilesystemCtxView<'a>,
    deny_list: DenyList,
    guard: Arc<PathGuard>,
    /// The handles of folders that were opened only for this call, and are closed on drop.
    borrowed: Vec<u32>,
}

struct Target {
    folder: Handle,
    name: String,
    kind: Option<FileType>,
    path: PathBuf,
}

pub(super) fn guard(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    let mut types = linker.allow_shadowing(true).instance(INTERFACE)?;
    macro_rules! guard {
        ($method:literal, |$call:ident, $($name:ident: $type:ty),*| $body:block) => {
            types.func_wrap_async(
                concat!("[method]descriptor.", $method),
                |mut store: StoreContextMut<'_, Guest>, ($($name,)*): ($($type,)*)| Box::new(async move {
                    let mut $call = GuardedCall::new(store.data_mut());
                    let result: FsResult<_> = async $body.await;
                    Ok((match result {
                        Ok(value) => Ok(value),
                        Err(error) => Err(error.downcast()?),
                    },))
                }),
            )?;
        };
    }
    guard!("open-at", |call,
                       at: Handle,
                       how: PathFlags,
                       path: String,
                       open: OpenFlags,
                       access: DescriptorFlags| {
        let writes = open.intersects(OpenFlags::CREATE | OpenFlags::TRUNCATE)
            || access.contains(DescriptorFlags::WRITE);
        let how = if open.contains(OpenFlags::CREATE | OpenFlags::EXCLUSIVE) { no_follow() } else { how };
        let to = call.find(&at, &path, how, if writes { Write } else { Read })?;
        call.wasi.open_at(to.folder, no_follow(), to.name, open, access).await
    });
    guard!("stat-at", |call, at: Handle, how: PathFlags, path: String| {
        let to = call.find(&at, &path, how, Stat)?;
        call.wasi.stat_at(to.folder, no_follow(), to.name).await
    });
    guard!("metadata-hash-at", |call, at: Handle, how: PathFlags, path: String| {
        let to = call.find(&at, &path, how, Stat)?;
        call.wasi.metadata_hash_at(to.folder, no_follow(), to.name).await
    });
    guard!("readlink-at", |call, at: Handle, path: String| {
        let to = call.find(&at, &path, no_follow(), Stat)?;
        call.wasi.readlink_at(to.folder, to.name).await
    });
    guard!("set-times-at", |call,
                            at: Handle,
                            how: PathFlags,
                            path: String,
                            read: NewTimestamp,
                            written: NewTimestamp| {
        let to = call.find(&at, &path, how, Write)?;
        call.wasi.set_times_at(to.folder, no_follow(), to.name, read, written).await
    });
    guard!("create-directory-at", |call, at: Handle, path: String| {
        // Callers create each folder of a path in turn, and expect `Exist` for those that exist, even
        // protected ones.
        if call.find(&at, &path, no_follow(), Stat)?.kind.is_some() {
            return Err(ErrorCode::Exist.into());
        }
        let to = call.find(&at, &path, no_follow(), Rename)?;
        call.wasi.create_directory_at(to.folder, to.name).await
    });
    guard!("remove-directory-at", |call, at: Handle, path: String| {
        let to = call.find(&at, &path, no_follow(), Rename)?;
        call.wasi.remove_directory_at(to.folder, to.name).await
    });
    guard!("unlink-file-at", |call, at: Handle, path: String| {
        let to = call.find(&at, &path, no_follow(), Rename)?;
        call.wasi.unlink_file_at(to.folder, to.name).await
    });
    guard!("rename-at", |call, at: Handle, path: String, new_at: Handle, new_path: String| {
        let (from, to) = (call.source(&at, &path)?, call.find(&new_at, &new_path, no_follow(), Rename)?);
        if from.kind == Some(FileType::Directory)
            && (from.may_hold_protected_paths() || to.may_hold_protected_paths())
        {
            return Err(ErrorCode::Access.into());
        }
        call.wasi.rename_at(from.folder, from.name, to.folder, to.name).await
    });
    guard!("link-at", |call, at: Handle, _how: PathFlags, path: String, new_at: Handle, new_path: String| {
        let (from, to) = (call.source(&at, &path)?, call.find(&new_at, &new_path, no_follow(), Rename)?);
        call.wasi.link_at(from.folder, no_follow(), from.name, to.folder, to.name).await
    });
    // Forbid new links. The host follows links when it opens a granted folder, so a plugin's link could widen
    // a grant.
    types.func_wrap("[method]descriptor.symlink-at", |_, _: (Handle, String, String)| {
        Ok((Err::<(), _>(ErrorCode::NotPermitted),))
    })
}

fn no_follow() -> PathFlags {
    PathFlags::empty()
}

/// The current path of an open folder.
fn path_of(folder: &File) -> io::Result<PathBuf> {
    cfg_select! {
        target_vendor = "apple" => Ok(rustix::fs::getpath(folder)?.to_string_lossy().into_owned().into()),
        _ => std::fs::read_link(format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(folder))),
    }
}

impl Target {
    /// Whether moving a folder from or to here could change which of its files are protected.
    fn may_hold_protected_paths(&self) -> bool {
        leads_on(&self.name) || self.path.iter().any(|name| name.eq_ignore_ascii_case(".git"))
    }
}

impl<'a> GuardedCall<'a> {
    fn new(guest: &'a mut Guest) -> Self {
        let (deny_list, guard) = (guest.off_limits.deny_list(), Arc::clone(&guest.guard));
        Self { deny_list, guard, wasi: guest.filesystem(), borrowed: Vec::new() }
    }

    fn find(&mut self, at: &Handle, path: &str, how: PathFlags, purpose: Purpose) -> FsResult<Target> {
        let Descriptor::Dir(root) = self.wasi.table.get(at)? else {
            return Err(ErrorCode::NotDirectory.into());
        };
        let start = Folder { file: Arc::clone(&root.dir), path: path_of(&root.dir)? };
        let (rules, follow) =
            (PathRules { deny_list: &self.deny_list, guard: &self.guard }, PathFlags::SYMLINK_FOLLOW);
        let found = rules.resolve(&start, path, how.contains(follow), purpose).map_err(io::Error::from)?;
        let path = found.path();
        // The clone keeps the root's permissions, which wasmtime enforces.
        let mut folder = root.clone();
        folder.dir = found.folder.file;
        let folder = self.wasi.table.push(Descriptor::Dir(folder))?;
        self.borrowed.push(folder.rep());
        Ok(Target { folder, name: found.name, kind: found.kind, path })
    }

    /// Resolves the source of a rename or a hard link. A symbolic link is refused, since moving one amounts
    /// to creating one.
    fn source(&mut self, at: &Handle, path: &str) -> FsResult<Target> {
        match self.find(at, path, no_follow(), Rename)? {
            Target { kind: Some(FileType::Symlink), .. } => Err(ErrorCode::NotPermitted.into()),
            target => Ok(target),
        }
    }
}

impl Drop for GuardedCall<'_> {
    fn drop(&mut self) {
        self.borrowed.drain(..).for_each(|folder| drop(self.wasi.table.delete(Handle::new_own(folder))));
    }
}
