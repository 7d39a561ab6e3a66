//! Reads the LSM trees into which fjall flushes, one for each keyspace, without changing them.
//!
//! A tree is a set of sorted files, which lsm-tree calls tables, and a manifest that lists them. When
//! lsm-tree opens a tree, it deletes every table that is not listed. If the manifest is what is wrong,
//! those tables hold the data. So each table is opened by itself here.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use byteorder_lite::{LE, ReadBytesExt};
use lsm_tree::table::filter::standard_bloom::Builder as Bloom;
use lsm_tree::{Cache, Checksum, SeqNo, Table};
use xxhash_rust::xxh3::xxh3_128;

use super::DATA;
use super::chain::{LINK_KEY, Link};
use super::error::{OpenError, relative};

/// The store's keyspaces have the trees from 1 to this. Tree 0 is fjall's own list of keyspaces.
pub(super) const KEYSPACES: usize = 2;

/// A manifest's entry for a table.
pub(super) struct Listed {
    pub id: u64,
    pub checksum: Checksum,
    seqno: SeqNo,
}

/// The newest commit that every keyspace has flushed.
pub(super) fn newest_flushed_commit(folder: &Path) -> Result<u64, OpenError> {
    let newest = |id| {
        let tree = folder.join(format!("{DATA}/keyspaces/{id}"));
        newest_in(&tree, &manifest_of(folder, &tree)?).map_err(|error| match error {
            lsm_tree::Error::Io(error) if !is_damage(&error) => error.into(),
            error => {
                let tables = relative(folder, &tree.join("tables"));
                OpenError::Damaged(format!("a file in {tables} is missing or unreadable ({error:?})"))
            }
        })
    };
    newest(0)?;
    (1..=KEYSPACES).try_fold(u64::MAX, |least, id| Ok(least.min(newest(id)?)))
}

/// Of the operating system's errors, only a missing table or one too short to seek in means damage.
fn is_damage(error: &io::Error) -> bool {
    error.raw_os_error().is_none() || matches!(error.kind(), ErrorKind::NotFound | ErrorKind::InvalidInput)
}

/// The file `current` holds the manifest's number and its checksum, which lsm-tree itself never checks.
pub(super) fn manifest_of(folder: &Path, tree: &Path) -> Result<PathBuf, OpenError> {
    let read = |path: &Path| {
        fs::read(path).map_err(|error| {
            if error.kind() == ErrorKind::NotFound { OpenError::missing(folder, path) } else { error.into() }
        })
    };
    let wrong =
        || OpenError::Damaged(format!("the list of files in {} fails its checksum", relative(folder, tree)));
    let current = read(&tree.join("current"))?;
    let (number, sum) = current.split_first_chunk().ok_or_else(wrong)?;
    let manifest = tree.join(format!("v{}", u64::from_le_bytes(*number)));
    sum.starts_with(&xxh3_128(&read(&manifest)?).to_le_bytes()).then_some(manifest).ok_or_else(wrong)
}

/// The newest commit in a tree. It fails unless every table opens.
fn newest_in(tree: &Path, manifest: &Path) -> lsm_tree::Result<u64> {
    let (cache, mut row) = (Arc::new(Cache::with_capacity_bytes(1 << 20)), None);
    for Listed { id, checksum, seqno } in tables_in(manifest)? {
        let (path, cache) = (tree.join(format!("tables/{id}")), Arc::clone(&cache));
        let table = Table::recover(path, checksum, seqno, 0, cache, None, false, false, Arc::default())?;
        if row.is_none() && table.metadata.key_range.contains_key(LINK_KEY) {
            row = table.get(LINK_KEY, SeqNo::MAX, Bloom::get_hash(LINK_KEY))?;
        }
    }
    Ok(row.and_then(|row| Link::from_bytes(&row.value)).map_or(0, |link| link.number))
}

/// The tables that a manifest lists, newest first.
pub(super) fn tables_in(manifest: &Path) -> lsm_tree::Result<Vec<Listed>> {
    let archive = sfa::Reader::new(manifest)?;
    let section = archive.toc().section(b"tables").ok_or(lsm_tree::Error::Unrecoverable)?;
    let (mut list, mut tables) = (section.buf_reader(manifest)?, Vec::new());
    for _level in 0..list.read_u8()? {
        for _run in 0..list.read_u8()? {
            for _table in 0..list.read_u32::<LE>()? {
                let (id, _checksum_kind) = (list.read_u64::<LE>()?, list.read_u8()?);
                let checksum = Checksum::from_raw(list.read_u128::<LE>()?);
                tables.push(Listed { id, checksum, seqno: list.read_u64::<LE>()? });
            }
        }
    }
    Ok(tables)
}
