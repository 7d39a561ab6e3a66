//! Files by path, on WASI's granted folders. The target has no `std::fs`.

use std::rc::Rc;

use wasip2::cli::environment::initial_cwd;
use wasip2::filesystem::preopens::get_directories;
use wasip2::filesystem::types::{
    Descriptor, DescriptorFlags, DescriptorType, DirectoryEntry, ErrorCode, OpenFlags, PathFlags,
};

use crate::Result;

const LARGEST_FILE: u64 = 16 << 20;
const FOLLOW: PathFlags = PathFlags::SYMLINK_FOLLOW;

/// A path within one granted folder.
pub struct Place {
    folder: Rc<Descriptor>,
    within: String,
    /// As the caller would write it.
    pub shown: String,
}

impl Place {
    /// In the innermost granted folder that holds `path`.
    pub fn find(path: &str) -> Result<Self> {
        let start = if path.starts_with('/') { None } else { initial_cwd() };
        let whole = format!("{}/{path}", start.unwrap_or_default());
        let (wanted, folders) = (parts(&whole), get_directories());
        let granted: Vec<_> = folders.iter().map(|(_, name)| name.clone()).collect();
        let holders = folders.into_iter().filter(|(_, name)| wanted.starts_with(&parts(name)));
        let Some((folder, name)) = holders.max_by_key(|(_, name)| parts(name).len()) else {
            return Err(format!("{path}: not in a granted folder (granted: [{}])", granted.join(", ")));
        };
        let rest = &wanted[parts(&name).len()..];
        let within = if rest.is_empty() { ".".to_owned() } else { rest.join("/") };
        Ok(Self { folder: Rc::new(folder), within, shown: path.to_owned() })
    }

    pub fn join(&self, name: &str) -> Self {
        let shown = match self.shown.as_str() {
            "" | "." => name.to_owned(),
            above => format!("{}/{name}", above.trim_end_matches('/')),
        };
        Self { folder: Rc::clone(&self.folder), within: format!("{}/{name}", self.within), shown }
    }

    pub fn is_folder(&self) -> Result<bool> {
        let found = self.folder.stat_at(FOLLOW, &self.within).map_err(|code| self.explain(code))?;
        Ok(found.type_ == DescriptorType::Directory)
    }

    /// In order of name.
    pub fn entries(&self) -> Result<Vec<DirectoryEntry>> {
        let folder = self.open(OpenFlags::DIRECTORY, DescriptorFlags::READ)?;
        let stream = folder.read_directory().map_err(|code| self.explain(code))?;
        let mut entries = Vec::new();
        loop {
            match stream.read_directory_entry() {
                Ok(Some(entry)) => entries.push(entry),
                Ok(None) => break,
                // Its name is not UTF-8, or it has just been removed.
                Err(ErrorCode::IllegalByteSequence | ErrorCode::NoEntry) => {}
                Err(code) => return Err(self.explain(code)),
            }
        }
        entries.sort_unstable_by(|one, other| one.name.cmp(&other.name));
        Ok(entries)
    }

    pub fn read_text(&self) -> Result<String> {
        let file = self.open(OpenFlags::empty(), DescriptorFlags::READ)?;
        let found = file.stat().map_err(|code| self.explain(code))?;
        if found.type_ == DescriptorType::Directory {
            return Err(self.explain(ErrorCode::IsDirectory));
        }
        if found.size > LARGEST_FILE {
            return Err(format!("{}: it is over the limit of {} MiB", self.shown, LARGEST_FILE >> 20));
        }
        let mut bytes = Vec::with_capacity(found.size as usize);
        loop {
            let (chunk, ended) = file.read(1 << 16, bytes.len() as u64).map_err(|code| self.explain(code))?;
            bytes.extend_from_slice(&chunk);
            if ended || chunk.contains(&0) {
                break;
            }
        }
        let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
        text.ok_or_else(|| format!("{}: it is not UTF-8 text", self.shown))
    }

    /// In place, since WASI could not give a new file the old one's mode.
    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        for (end, _) in self.within.match_indices('/') {
            // If one that is needed cannot be made, opening the file says so.
            let _made_or_there = self.folder.create_directory_at(&self.within[..end]);
        }
        let file = self.open(OpenFlags::CREATE, DescriptorFlags::WRITE)?;
        let mut written = 0;
        while written < bytes.len() {
            written +=
                file.write(&bytes[written..], written as u64).map_err(|code| self.explain(code))? as usize;
        }
        file.set_size(written as u64).map_err(|code| self.explain(code))
    }

    fn open(&self, how: OpenFlags, access: DescriptorFlags) -> Result<Descriptor> {
        self.folder.open_at(FOLLOW, &self.within, how, access).map_err(|code| self.explain(code))
    }

    fn explain(&self, code: ErrorCode) -> String {
        let why = match code {
            ErrorCode::NoEntry => "there is no such file or folder",
            ErrorCode::IsDirectory => "it is a folder",
            ErrorCode::NotDirectory => "a part of the path is not a folder",
            ErrorCode::NotPermitted => "the grants do not allow this",
            ErrorCode::Access => "access is denied; flatrun's own files are always out of reach",
            other => other.name(),
        };
        format!("{}: {why}", self.shown)
    }
}

/// `..` is left to the host, which knows where links lead.
fn parts(path: &str) -> Vec<&str> {
    path.split('/').filter(|part| !matches!(*part, "" | ".")).collect()
}
