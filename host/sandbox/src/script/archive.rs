//! Named files in one WebAssembly component, each as a custom section.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use flatrun_kernel::limits;
use wasm_encoder::{Component, ComponentSection, CustomSection};
use wasmparser::BinaryReader;

/// A member with this ending appears as a folder, and is unpacked when that is first read.
const PACKED_FOLDER: &str = ".tar.zst";

pub struct Archive {
    bytes: Arc<[u8]>,
    members: BTreeMap<String, Range<usize>>,
    folders: BTreeMap<String, OnceLock<Option<Archive>>>,
}

type Member<'a> = wasmparser::Result<(&'a str, Range<usize>)>;

pub(super) fn pack<'a>(files: impl IntoIterator<Item = (&'a str, &'a [u8])>) -> Vec<u8> {
    let mut archive = Component::new().finish();
    files.into_iter().for_each(|(name, bytes)| append(&mut archive, name, bytes));
    archive
}

pub(super) fn append(archive: &mut Vec<u8>, name: &str, bytes: &[u8]) {
    CustomSection { name: name.into(), data: bytes.into() }.append_to_component(archive);
}

/// `None` unless `bytes` are a component. The members end at its first section of any other kind.
pub(super) fn members(bytes: &[u8]) -> Option<impl Iterator<Item = Member<'_>>> {
    let mut reader = BinaryReader::new(bytes.strip_prefix(&Component::HEADER)?, Component::HEADER.len());
    Some(std::iter::from_fn(move || {
        reader.read_u8().ok().filter(|id| *id == 0)?;
        Some(reader.read_reader().and_then(|mut section| {
            let name = section.read_unlimited_string()?;
            Ok((name, section.original_position()..section.range().end))
        }))
    }))
}

/// Stops at the limit on a component, since a few bytes can stand for any number.
pub(super) fn decompress(bytes: &[u8]) -> io::Result<Vec<u8>> {
    let mut whole = Vec::new();
    zstd::Decoder::new(bytes)?.take(limits::COMPONENT as u64).read_to_end(&mut whole)?;
    Ok(whole)
}

impl Archive {
    /// The archive with these files, in this order.
    pub fn pack<'a>(files: impl IntoIterator<Item = (&'a str, &'a [u8])>) -> Vec<u8> {
        pack(files)
    }

    pub fn read(bytes: Arc<[u8]>) -> Result<Self, String> {
        let found = members(&bytes).ok_or("it is not a component")?;
        let found = found.map(|member| member.map(|(name, range)| (name.to_owned(), range)));
        let members = found.collect::<Result<_, _>>().map_err(|error| error.to_string())?;
        Ok(Self::new(bytes, members))
    }

    fn new(bytes: Arc<[u8]>, members: BTreeMap<String, Range<usize>>) -> Self {
        let packed = members.keys().filter_map(|name| name.strip_suffix(PACKED_FOLDER));
        let folders = packed.map(|folder| (folder.to_owned(), OnceLock::new())).collect();
        Self { bytes, members, folders }
    }

    pub fn bytes(&self) -> &Arc<[u8]> {
        &self.bytes
    }

    pub fn file(&self, path: &str) -> Option<&[u8]> {
        match self.members.get(path) {
            Some(range) => self.bytes.get(range.clone()),
            None => self.packed_folder(path).and_then(|(folder, rest)| folder.file(rest)),
        }
    }

    /// The names in a folder, in order. The root is `""`. An empty folder does not exist.
    pub fn list(&self, path: &str) -> Option<Vec<&str>> {
        if let Some((folder, rest)) = self.packed_folder(path) {
            return folder.list(rest);
        }
        let prefix = if path.is_empty() { String::new() } else { format!("{path}/") };
        let below = self.members.range(prefix.clone()..).map_while(|(name, _)| name.strip_prefix(&prefix));
        let names = below.filter_map(|name| name.split('/').next());
        // A script's manifest and runtime are not among its files.
        let names = BTreeSet::from_iter(names.filter(|name| !name.starts_with("flatrun:")));
        (!names.is_empty()).then(|| Vec::from_iter(names))
    }

    /// The packed folder that `path` lies in, and the rest of the path.
    fn packed_folder<'a>(&self, path: &'a str) -> Option<(&Self, &'a str)> {
        let (name, rest) = path.split_once('/').unwrap_or((path, ""));
        let unpack = || untar(self.file(&format!("{name}{PACKED_FOLDER}"))?).ok();
        Some((self.folders.get(name)?.get_or_init(unpack).as_ref()?, rest))
    }
}

fn untar(packed: &[u8]) -> io::Result<Archive> {
    let (bytes, mut members) = (decompress(packed)?, BTreeMap::new());
    for entry in tar::Archive::new(&*bytes).entries()? {
        let entry = entry?;
        if entry.header().entry_type().is_file() {
            let (name, start) = (entry.path()?, entry.raw_file_position() as usize);
            let name = name.to_string_lossy().trim_start_matches("./").to_owned();
            members.insert(name, start..start.saturating_add(entry.size() as usize));
        }
    }
    Ok(Archive::new(bytes.into(), members))
}
