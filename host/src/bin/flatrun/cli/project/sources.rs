//! The files that a build reads, and when each last changed.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use flatrun::project::{CASES_FOLDER, CONFIG_FILE};

use super::bundled::BUILD;

const CODE: [&str; 14] =
    ["c", "cjs", "go", "h", "js", "json", "mjs", "mod", "py", "rs", "sum", "toml", "ts", "wit"];
const NOT_SOURCE: [&str; 5] = [BUILD, CASES_FOLDER, "node_modules", "target", "venv"];

/// All of `src/`, and files of code elsewhere, so that a log which grows in the folder causes no build.
/// The config is left out too. Some compilers give other bytes each time, so a build after a reducer's
/// `sha256` was written there would make that digest wrong.
#[derive(Default, PartialEq)]
pub(super) struct Sources(BTreeMap<PathBuf, SystemTime>);

impl Sources {
    pub fn of(project: &Path) -> Self {
        let mut sources = Self::default();
        sources.add(project, &project.join("src"));
        sources
    }

    pub fn changed_since(&self, time: SystemTime) -> bool {
        self.0.values().any(|changed| *changed > time)
    }

    fn add(&mut self, folder: &Path, src: &Path) {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
            let in_src = path.starts_with(src);
            if name.starts_with('.')
                || name.ends_with('~')
                || [CONFIG_FILE, "__pycache__"].contains(&name.as_str())
            {
                continue;
            }
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                if in_src || !NOT_SOURCE.contains(&name.as_str()) {
                    self.add(&path, src);
                }
            } else if (in_src || path.extension().is_some_and(|it| CODE.iter().any(|code| it == *code)))
                && let Ok(changed) = path.metadata().and_then(|file| file.modified())
            {
                self.0.insert(path, changed);
            }
        }
    }
}
