//! Checks the trees into which fjall flushes, one for each keyspace.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use lsm_tree::config::PinningPolicy;
use lsm_tree::{AbstractTree, Config, SeqNo, SequenceNumberCounter};
use xxhash_rust::xxh3::xxh3_128;

use super::{DATA, Fault, LINK_KEY, Link, missing, shown};

/// Ours are numbered from 1. Tree 0 is fjall's own list of them.
pub(super) const KEYSPACES: usize = 2;

/// The newest commit that every keyspace has flushed.
pub(super) fn flushed(folder: &Path) -> Result<u64, Fault> {
    let trees: Vec<_> = (0..=KEYSPACES).map(|id| folder.join(format!("{DATA}/keyspaces/{id}"))).collect();
    trees.iter().try_for_each(|tree| check_manifest(folder, tree))?;
    trees[1..].iter().try_fold(u64::MAX, |least, tree| match newest_in(tree) {
        Ok(newest) => Ok(least.min(newest)),
        Err(lsm_tree::Error::Io(error)) if error.raw_os_error().is_some() => Err(error.into()),
        Err(error) => {
            let tables = shown(folder, &tree.join("tables"));
            Err(Fault::Damaged(format!("a file in {tables} is missing or unreadable ({error:?})")))
        }
    })
}

/// `current` holds the number and the checksum of the tree's list of files. lsm-tree writes that checksum
/// and never reads it, and deletes each file that the list does not name.
fn check_manifest(folder: &Path, tree: &Path) -> Result<(), Fault> {
    let read = |path: &Path| {
        fs::read(path).map_err(|error| {
            if error.kind() == ErrorKind::NotFound { missing(folder, path) } else { error.into() }
        })
    };
    let wrong = || Fault::Damaged(format!("the list of files in {} fails its checksum", shown(folder, tree)));
    let current = read(&tree.join("current"))?;
    let (number, sum) = current.split_first_chunk().ok_or_else(wrong)?;
    let manifest = read(&tree.join(format!("v{}", u64::from_le_bytes(*number))))?;
    sum.starts_with(&xxh3_128(&manifest).to_le_bytes()).then_some(()).ok_or_else(wrong)
}

fn newest_in(tree: &Path) -> lsm_tree::Result<u64> {
    let tree = Config::new(tree, SequenceNumberCounter::default(), SequenceNumberCounter::default())
        .filter_block_pinning_policy(PinningPolicy::disabled())
        .index_block_pinning_policy(PinningPolicy::disabled())
        .open()?;
    let link = tree.get(LINK_KEY, SeqNo::MAX)?.and_then(|row| Link::from_bytes(&row));
    Ok(link.map_or(0, |link| link.number))
}
