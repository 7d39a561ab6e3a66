//! Gathers the files of a Python program: its entry, and all that it imports.

use std::collections::BTreeSet;
use std::path::{Component, Path};

use flatrun_sandbox::script::Archive;

use super::packages::Packages;
use super::tree::{add_tree, is_left_out};
use super::{BUILT_IN, imports};
use crate::disk::Disk;
use crate::members::Members;

/// With `whole_folder`, every file beside `entry` is taken, whether or not anything imports it.
pub(crate) fn gather(
    disk: &Disk,
    entry: &Path,
    whole_folder: bool,
    runtime: &Archive,
) -> Result<Members, String> {
    let (folder, name) = entry.parent().zip(entry.file_name()).ok_or("it is not a file")?;
    let built_in = String::from_utf8_lossy(runtime.file(BUILT_IN).unwrap_or_default());
    let built_in = BTreeSet::from_iter(built_in.lines().chain(["flatrun_guest"]));
    let is_standard = |name: &str| {
        built_in.contains(name)
            || runtime.file(&format!("lib/{name}.py")).is_some()
            || runtime.list(&format!("lib/{name}")).is_some()
    };

    let mut own = Members::new();
    let mut unread =
        add_tree(disk, folder, if whole_folder { "".as_ref() } else { name.as_ref() }, &mut own)?;
    let (mut seen, mut wanted) = (BTreeSet::new(), BTreeSet::new());
    while let Some(file) = unread.pop() {
        if own[&file].contains(&0) {
            return Err(format!("{file} is not UTF-8: save it as that, and not as UTF-16"));
        }
        let (modules, data) = (imports::modules(&own[&file]), imports::data_files(&own[&file]));
        for path in data.iter().map(|data| Path::new(&file).with_file_name(data)) {
            if path.components().all(|part| matches!(part, Component::Normal(name) if !is_left_out(name))) {
                add_tree(disk, folder, &path, &mut own)?;
                disk.await_missing(|missing| missing == folder.join(&path));
            }
        }
        for name in
            modules.into_iter().filter(|name| !built_in.contains(&**name) && seen.insert(name.clone()))
        {
            let module = format!("{name}.py");
            // A folder with no `__init__.py` is a package only if no other module has its name.
            if disk.exists(&folder.join(&name).join("__init__.py")) {
                unread.extend(add_tree(disk, folder, name.as_ref(), &mut own)?);
            } else if disk.exists(&folder.join(&module)) {
                unread.extend(add_tree(disk, folder, module.as_ref(), &mut own)?);
            } else if !is_standard(&name) {
                wanted.insert(name);
            }
        }
        if unread.is_empty() && !wanted.is_empty() {
            let packages = Packages::near(disk, folder);
            let (installed, others) = wanted.into_iter().partition(|name| packages.has(name));
            wanted = installed;
            for name in BTreeSet::<String>::into_iter(others) {
                unread.extend(add_tree(disk, folder, name.as_ref(), &mut own)?);
                let (package, module) = (folder.join(&name), folder.join(format!("{name}.py")));
                disk.await_missing(|path| {
                    path.starts_with(&package) || path == module || path.ends_with(".venv")
                });
            }
        }
    }
    if !wanted.is_empty() {
        own.extend(Packages::near(disk, folder).gather(wanted, is_standard)?);
    }
    Ok(own)
}
