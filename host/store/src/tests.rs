//! What is particular to the store in a folder.

use std::fs;

use flatrun_config::Durability;
use flatrun_kernel::error::Error;

use super::conformance::{Subject, conformance};
use super::*;

conformance!(|| {
    let dir = tempfile::tempdir().unwrap();
    Subject::new(Local::open(dir.path(), Durability::Sync).unwrap(), dir)
});

#[test]
fn d4_a_newer_or_foreign_store_is_refused_untouched() {
    for (file, text, expected) in [
        ("format", "flatrun store 3\nabc\n", "has format 3"),
        ("format", "something else", "not a flatrun store"),
        ("notes.txt", "mine", "not a flatrun store"),
    ] {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join(file), text).unwrap();
        let refusal = Folder::lock(dir.path()).err().unwrap().to_string();
        assert!(refusal.contains(expected), "{refusal}");
        assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 1);
        assert_eq!(fs::read_to_string(dir.path().join(file)).unwrap(), text);
    }
}

#[test]
fn one_holder_has_the_folder_and_its_id_lasts() {
    let dir = tempfile::tempdir().unwrap();
    let first = Folder::lock(dir.path()).unwrap();
    assert!(matches!(Folder::lock(dir.path()), Err(Error::StoreBusy(_))));
    first.unlock();
    assert_eq!(Folder::lock(dir.path()).unwrap().id(), first.id());
}
