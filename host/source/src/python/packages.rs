//! The packages of the virtual environment that a Python program is in.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::imports;
use super::tree::add_tree;
use crate::disk::{Disk, Kind};
use crate::members::Members;

/// Where a script keeps its packages. No file of the author's can have this name, since it is hidden.
const FOLDER: &str = ".packages";

pub(super) struct Packages<'a> {
    disk: &'a Disk,
    /// `site-packages`, and the names in it.
    folder: PathBuf,
    names: Vec<String>,
}

impl<'a> Packages<'a> {
    /// Those of the nearest `.venv` in or above `folder`. There may be none.
    pub fn near(disk: &'a Disk, folder: &Path) -> Self {
        let names_in = |folder: &Path| {
            let names = disk.list(folder).unwrap_or_default();
            Vec::from_iter(names.into_iter().filter_map(|name| name.into_string().ok()))
        };
        let mut venvs = folder.ancestors().map(|above| above.join(".venv"));
        let found = venvs.find(|venv| disk.kind(venv) == Some(Kind::Folder)).and_then(|venv| {
            let versions = names_in(&venv.join("lib")).into_iter().filter(|name| name.starts_with("python"));
            // An environment that was made again has a folder for each version, and 3.12 is after 3.9.
            let version = versions.max_by_key(|name| name.len())?;
            Some(venv.join("lib").join(version).join("site-packages"))
        });
        Self {
            disk,
            names: found.as_deref().map(names_in).unwrap_or_default(),
            folder: found.unwrap_or_default(),
        }
    }

    pub fn has(&self, module: &str) -> bool {
        self.files_of(module).next().is_some()
    }

    /// The `wanted` modules, all that they import, and the metadata of the distributions that they are from.
    pub fn gather(
        &self,
        wanted: BTreeSet<String>,
        is_standard: impl Fn(&str) -> bool,
    ) -> Result<Members, String> {
        let (mut members, mut unread) = (Members::new(), Vec::from_iter(wanted.iter().cloned()));
        let mut seen = wanted;
        while let Some(module) = unread.pop() {
            for name in self.files_of(&module) {
                for file in add_tree(self.disk, &self.folder, name.as_ref(), &mut members)? {
                    let imported = imports::modules(&members[&file]).into_iter();
                    unread.extend(imported.filter(|name| !is_standard(name) && seen.insert(name.clone())));
                }
            }
        }
        for distribution in self.names.iter().filter(|name| name.ends_with(".dist-info")) {
            // It is not taken itself, since it names the paths of this machine's commands.
            let record =
                std::fs::read_to_string(self.folder.join(distribution).join("RECORD")).unwrap_or_default();
            if record.lines().filter_map(|line| line.split(',').next()).any(|file| members.contains_key(file))
            {
                for file in ["METADATA", "entry_points.txt"] {
                    add_tree(self.disk, &self.folder, &Path::new(distribution).join(file), &mut members)?;
                }
            }
        }
        Ok(members.into_iter().map(|(name, bytes)| (format!("{FOLDER}/{name}"), bytes)).collect())
    }

    /// The module's folder, its file, or its native library.
    fn files_of(&self, module: &str) -> impl Iterator<Item = &String> {
        self.names.iter().filter(move |name| {
            let ending = name.strip_prefix(module);
            ending.is_some_and(|it| {
                it.is_empty() || it == ".py" || (it.starts_with('.') && it.ends_with(".so"))
            })
        })
    }
}
