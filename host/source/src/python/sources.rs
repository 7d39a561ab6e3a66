//! Gathers the files of a Python program: its entry, and all that it imports.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use flatrun_sandbox::script::Archive;

use super::packages::Packages;
use super::tree::{add_tree, is_left_out};
use super::{BUILT_IN, imports};
use crate::disk::{Disk, Kind};
use crate::members::Members;

/// The member that lists each path beside the entry that was taken whole or found missing, one on each line. The
/// SDK refuses to say whether any other exists.
const LOOKED_AT: &str = ".looked-at";

/// The author's own files.
struct Own<'a> {
    disk: &'a Disk,
    folder: &'a Path,
    members: Members,
    looked_at: BTreeSet<String>,
    /// The Python files whose imports are yet to be followed.
    unread: Vec<String>,
}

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

    let mut own =
        Own { disk, folder, members: Members::new(), looked_at: BTreeSet::new(), unread: Vec::new() };
    own.add(if whole_folder { "".as_ref() } else { name })?;
    let (mut seen, mut wanted) = (BTreeSet::new(), BTreeSet::new());
    while let Some(file) = own.unread.pop() {
        let source = &own.members[&file];
        if source.contains(&0) {
            return Err(format!("{file} is not UTF-8: save it as that, and not as UTF-16"));
        }
        let (modules, data) = (imports::modules(source), imports::data_files(source));
        data.iter().try_for_each(|data| own.add_data(&Path::new(&file).with_file_name(data)))?;
        for name in
            modules.into_iter().filter(|name| !built_in.contains(&**name) && seen.insert(name.clone()))
        {
            if !own.add_module(&name)? && !is_standard(&name) {
                wanted.insert(name);
            }
        }
        if own.unread.is_empty() && !wanted.is_empty() {
            let packages = Packages::near(disk, folder);
            for name in wanted.extract_if(.., |name| !packages.has(name)) {
                own.add_last_resort(&name)?;
            }
        }
    }
    let Own { mut members, looked_at, .. } = own;
    if !wanted.is_empty() {
        members.extend(Packages::near(disk, folder).gather(wanted, is_standard)?);
    }
    members.insert(LOOKED_AT.to_owned(), Vec::from_iter(looked_at).join("\n").into_bytes());
    Ok(members)
}

impl Own<'_> {
    fn add(&mut self, path: impl AsRef<Path>) -> Result<(), String> {
        self.looked_at.insert(path.as_ref().to_string_lossy().into_owned());
        self.unread.extend(add_tree(self.disk, self.folder, path.as_ref(), &mut self.members)?);
        Ok(())
    }

    /// Adds the package or the module of this name. Returns whether there is one.
    fn add_module(&mut self, name: &str) -> Result<bool, String> {
        let module = format!("{name}.py");
        if self.disk.exists(&self.folder.join(name).join("__init__.py")) {
            self.add(name).map(|()| true)
        } else if self.disk.exists(&self.folder.join(&module)) {
            self.add(module).map(|()| true)
        } else {
            Ok(false)
        }
    }

    /// A folder with no `__init__.py` is a package only if no other module has its name.
    fn add_last_resort(&mut self, name: &str) -> Result<(), String> {
        self.add(name)?;
        let (package, module) = (self.folder.join(name), self.folder.join(format!("{name}.py")));
        let is_needed = |path: &Path| path.starts_with(&package) || path == module || path.ends_with(".venv");
        self.disk.sources.lock().await_missing(is_needed);
        Ok(())
    }

    fn add_data(&mut self, path: &Path) -> Result<(), String> {
        // It ends at the first name that is no folder, since a string after a file's name is some other argument.
        let mut named = PathBuf::new();
        for part in path.components() {
            match part {
                Component::Normal(name) if !is_left_out(name) => named.push(name),
                _ => return Ok(()),
            }
            if self.disk.kind(&self.folder.join(&named)) != Some(Kind::Folder) {
                break;
            }
        }
        self.disk.sources.lock().await_missing(|missing| missing == self.folder.join(&named));
        self.add(named)
    }
}
