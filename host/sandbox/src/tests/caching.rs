use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::*;

/// Loads and runs a program in a new sandbox, as a new process would. Says whether it was cached before.
fn visit(cache: &Path) -> bool {
    let bytes = module("", "(call $say (i64.const 7))");
    let sandbox = Sandbox::new(cache.to_owned(), 1).unwrap();
    let was_cached = sandbox.is_cached(&flatrun_kernel::digest(&bytes));
    let program = sandbox.load(&bytes).unwrap();
    assert!(program.wrapped && program.imports.iter().any(|name| name == "wasi:cli/stdout@0.2.0"));
    assert_eq!(said(sandbox.run(&program, &env(), Arc::new(Session::default()), &BOUNDS)), [7]);
    was_cached
}

fn only_child(dir: &Path) -> PathBuf {
    let children: Vec<_> = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert_eq!(children.len(), 1, "{children:?}");
    children[0].clone()
}

fn inode(path: &Path) -> u64 {
    fs::metadata(path).unwrap().ino()
}

#[test]
fn a_second_load_comes_from_a_private_cache() {
    let root = tempfile::tempdir().unwrap();
    let cache = root.path().join("cache");
    assert!(!visit(&cache));
    let dir = only_child(&cache);
    assert_eq!([&cache, &dir].map(|dir| fs::metadata(dir).unwrap().mode() & 0o777), [0o700; 2]);
    let written = inode(&only_child(&dir));
    assert!(visit(&cache));
    assert_eq!(inode(&only_child(&dir)), written, "it was compiled again");
}

#[test]
fn a_damaged_entry_is_compiled_again() {
    let cache = tempfile::tempdir().unwrap();
    visit(cache.path());
    let entry = only_child(&only_child(cache.path()));
    let whole = fs::read(&entry).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() / 4] ^= 1;
    for damaged in [&flipped, &whole[..whole.len() / 2], &[]] {
        fs::write(&entry, damaged).unwrap();
        visit(cache.path());
        assert!(fs::read(&entry).unwrap() == whole);
    }
}

#[test]
fn a_directory_that_others_can_reach_is_not_trusted() {
    let cache = tempfile::tempdir().unwrap();
    visit(cache.path());
    fs::set_permissions(only_child(cache.path()), Permissions::from_mode(0o777)).unwrap();
    assert!(!visit(cache.path()));
}

#[test]
fn a_cache_that_cannot_be_written_only_costs_a_compile() {
    let not_a_directory = tempfile::NamedTempFile::new().unwrap();
    assert!(!visit(not_a_directory.path()));
    assert!(!visit(not_a_directory.path()));
}

#[test]
fn the_oldest_entries_make_room() {
    let dir = tempfile::tempdir().unwrap();
    for (name, seconds) in [("b", 1), ("a", 3), ("c", 2)] {
        let file = File::create(dir.path().join(name)).unwrap();
        file.set_len(10).unwrap();
        file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)).unwrap();
    }
    cache::trim(dir.path(), 20).unwrap();
    assert_eq!(["a", "b", "c"].map(|name| dir.path().join(name).exists()), [true, false, true]);
    cache::trim(dir.path(), 0).unwrap();
    assert!(only_child(dir.path()).ends_with("a"));
}
