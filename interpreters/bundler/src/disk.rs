//! The host's disk. The host watches every path that is asked about, so this asks about few.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex};

use oxc_resolver::{FileMetadata, FileSystem, ResolveError};

use crate::abi;

const MOST_LINKS: usize = 40;

#[derive(Clone)]
pub struct Disk {
    /// It and the folders above it are taken to be real folders, unasked.
    root: PathBuf,
    /// What each path was found to be, if it exists.
    kinds: Arc<Mutex<HashMap<OsString, Option<FileMetadata>>>>,
}

impl Disk {
    pub fn under(root: &Path) -> Self {
        Self { root: root.to_owned(), kinds: Arc::default() }
    }

    pub fn is_file(&self, path: &Path) -> bool {
        self.metadata(path).is_ok_and(FileMetadata::is_file)
    }

    /// `path` with its links followed, so that a file has one name. `known` is a path with no link in it.
    pub fn real(&self, path: &Path, known: &Path) -> io::Result<PathBuf> {
        let mut path = path.to_owned();
        'links: for _ in 0..MOST_LINKS {
            let (mut real, mut parts) = (PathBuf::new(), path.components());
            while let Some(part) = parts.next() {
                push(&mut real, part);
                if !known.starts_with(&real) && self.symlink_metadata(&real)?.is_symlink() {
                    path = link_target(&real)?.components().chain(parts).collect();
                    continue 'links;
                }
            }
            return Ok(real);
        }
        Err(io::Error::other("too many links"))
    }

    /// What messages and the manifest call a file.
    pub fn name(&self, path: &Path) -> String {
        let shared = self.root.iter().zip(path).take_while(|(ours, theirs)| ours == theirs).count();
        let up = self.root.iter().skip(shared).map(|_| "..".as_ref());
        up.chain(path.iter().skip(shared)).collect::<PathBuf>().display().to_string()
    }
}

/// `folder/relative`, with no `.` or `..` in it.
pub fn join(folder: &Path, relative: &str) -> PathBuf {
    let mut path = folder.to_owned();
    Path::new(relative).components().for_each(|part| push(&mut path, part));
    path
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

pub fn is_in_package(path: &Path) -> bool {
    path.iter().any(|part| part == "node_modules")
}

fn push(path: &mut PathBuf, part: Component) {
    match part {
        Component::CurDir => {}
        Component::ParentDir => drop(path.pop()),
        _ => path.push(part),
    }
}

fn ask(name: &str, path: &Path) -> io::Result<Vec<u8>> {
    abi::ask(name, &path.to_string_lossy()).ok_or_else(|| io::ErrorKind::NotFound.into())
}

fn link_target(link: &Path) -> io::Result<PathBuf> {
    Ok(folder_of(link).join(&*String::from_utf8_lossy(&ask("link", link)?)))
}

impl FileSystem for Disk {
    fn new() -> Self {
        Self::under(Path::new("/"))
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        ask("read", path)
    }

    fn read_to_string(&self, path: &Path) -> io::Result<String> {
        String::from_utf8(self.read(path)?).map_err(|_| io::Error::other("it is not UTF-8"))
    }

    fn metadata(&self, path: &Path) -> io::Result<FileMetadata> {
        match self.symlink_metadata(path)? {
            found if found.is_symlink() => self.symlink_metadata(&self.canonicalize(path)?),
            found => Ok(found),
        }
    }

    fn symlink_metadata(&self, path: &Path) -> io::Result<FileMetadata> {
        let mut kinds = self.kinds.lock().expect("there is one thread");
        let found = kinds.entry(path.into()).or_insert_with(|| {
            let kind =
                if self.root.starts_with(path) { b"folder".to_vec() } else { ask("stat", path).ok()? };
            Some(FileMetadata::new(kind == b"file", kind == b"folder", kind == b"link"))
        });
        found.ok_or_else(|| io::ErrorKind::NotFound.into())
    }

    fn read_link(&self, path: &Path) -> Result<PathBuf, ResolveError> {
        Ok(link_target(path)?)
    }

    fn canonicalize(&self, path: &Path) -> io::Result<PathBuf> {
        self.real(path, &self.root)
    }
}
