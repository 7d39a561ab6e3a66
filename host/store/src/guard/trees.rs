//! Reads the trees into which fjall flushes, one for each keyspace, without changing them.
//!
//! lsm-tree's own opening deletes each file that a tree's manifest does not name. If the manifest is the
//! thing that is wrong, those hold the data. So tables are opened singly, with calls that it does not document.

use std::fs;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lsm_tree::table::filter::standard_bloom::Builder as Bloom;
use lsm_tree::{Cache, Checksum, SeqNo, Table};
use xxhash_rust::xxh3::xxh3_128;

use super::{DATA, Fault, LINK_KEY, Link, missing, shown};

/// Ours are numbered from 1. Tree 0 is fjall's own list of them.
pub(super) const KEYSPACES: usize = 2;

/// A table, as a manifest names it.
struct Listed {
    id: u64,
    checksum: Checksum,
    seqno: SeqNo,
}

/// The newest commit that every keyspace has flushed.
pub(super) fn flushed(folder: &Path) -> Result<u64, Fault> {
    let newest = |id| {
        let tree = folder.join(format!("{DATA}/keyspaces/{id}"));
        newest_in(&tree, &manifest_of(folder, &tree)?).map_err(|error| match error {
            lsm_tree::Error::Io(error) if is_the_systems(&error) => error.into(),
            error => {
                let tables = shown(folder, &tree.join("tables"));
                Fault::Damaged(format!("a file in {tables} is missing or unreadable ({error:?})"))
            }
        })
    };
    newest(0)?;
    (1..=KEYSPACES).try_fold(u64::MAX, |least, id| Ok(least.min(newest(id)?)))
}

/// A table that is gone, or too short to seek in, is damage.
fn is_the_systems(error: &io::Error) -> bool {
    error.raw_os_error().is_some() && !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::InvalidInput)
}

/// `current` holds the manifest's number and its checksum, which lsm-tree writes and never reads.
fn manifest_of(folder: &Path, tree: &Path) -> Result<PathBuf, Fault> {
    let read = |path: &Path| {
        fs::read(path).map_err(|error| {
            if error.kind() == ErrorKind::NotFound { missing(folder, path) } else { error.into() }
        })
    };
    let wrong = || Fault::Damaged(format!("the list of files in {} fails its checksum", shown(folder, tree)));
    let current = read(&tree.join("current"))?;
    let (number, sum) = current.split_first_chunk().ok_or_else(wrong)?;
    let manifest = tree.join(format!("v{}", u64::from_le_bytes(*number)));
    sum.starts_with(&xxh3_128(&read(&manifest)?).to_le_bytes()).then_some(manifest).ok_or_else(wrong)
}

/// Every table must open. The first that has a link has the newest.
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

/// Newest first: it lists levels, their runs and those runs' tables, each after a count.
fn tables_in(manifest: &Path) -> lsm_tree::Result<Vec<Listed>> {
    let archive = sfa::Reader::new(manifest)?;
    let section = archive.toc().section(b"tables").ok_or(lsm_tree::Error::Unrecoverable)?;
    let (list, mut tables) = (&mut section.buf_reader(manifest)?, Vec::new());
    for _level in 0..u8::from_le_bytes(take(list)?) {
        for _run in 0..u8::from_le_bytes(take(list)?) {
            for _table in 0..u32::from_le_bytes(take(list)?) {
                let (id, [_checksum_kind]) = (u64::from_le_bytes(take(list)?), take(list)?);
                let checksum = Checksum::from_raw(u128::from_le_bytes(take(list)?));
                tables.push(Listed { id, checksum, seqno: u64::from_le_bytes(take(list)?) });
            }
        }
    }
    Ok(tables)
}

fn take<const N: usize>(from: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    from.read_exact(&mut bytes).map(|()| bytes)
}
