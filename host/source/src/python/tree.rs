//! Takes a module, or a package with its data, from disk.

use std::ffi::OsStr;
use std::path::Path;

use flatrun_kernel::protected::Protection;

use crate::disk::{Disk, Kind};
use crate::members::Members;
use crate::sources::package_of;

/// Deeper than any package, so only a link to a folder above it comes this far.
const DEEPEST: usize = 32;

pub(super) fn is_left_out(name: &OsStr) -> bool {
    let name = name.as_encoded_bytes();
    name.starts_with(b".") || name.ends_with(b"~") || name == b"__pycache__"
}

/// Such a file is taken only if the program names it, and never with its folder.
fn may_hold_secrets(path: &Path) -> bool {
    path.extension().is_none_or(|it| it != "py")
        && Protection::of(&Path::new("/").join(path), "/".as_ref()).holds_secrets
}

/// Adds the file or folder at `path` in `root`, if there is one. Gives the names of the Python files that are new.
///
/// A native module cannot be loaded, so an empty `NAME.native` stands for it.
pub(super) fn add_tree(
    disk: &Disk,
    root: &Path,
    path: &Path,
    members: &mut Members,
) -> Result<Vec<String>, String> {
    let (whole, name) = (root.join(path), path.to_string_lossy().into_owned());
    match disk.kind(&whole) {
        Some(Kind::Folder) if path.iter().count() > DEEPEST => Err(format!("{name} is a loop of links")),
        Some(Kind::Folder) => {
            let mut added = Vec::new();
            for inner in disk.list(&whole)?.iter().filter(|inner| !is_left_out(inner)) {
                if package_of(&whole).is_none() && may_hold_secrets(&path.join(inner)) {
                    continue;
                }
                added.extend(add_tree(disk, root, &path.join(inner), members)?);
            }
            Ok(added)
        }
        Some(Kind::File) if path.extension().is_some_and(|it| it == "so" || it == "pyd") => {
            let module = path.with_file_name(path.file_prefix().unwrap_or_default()).with_extension("native");
            members.insert(module.to_string_lossy().into_owned(), Vec::new());
            Ok(Vec::new())
        }
        Some(Kind::File) if !members.contains_key(&name) => {
            members.insert(name.clone(), disk.read(&whole)?);
            Ok(Vec::from_iter(name.ends_with(".py").then_some(name)))
        }
        _ => Ok(Vec::new()),
    }
}
