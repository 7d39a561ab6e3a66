//! Walks a folder in order of name, and notes what it skips. It follows no link.

use std::collections::BTreeMap;
use std::ops::ControlFlow::{self, Break, Continue};
use std::path::Path;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use rustix::fs::{Dir, FileType};

use super::text::Text;
use super::{Call, disk};
use crate::linked;
use crate::resolve::{Folder, MAX_DEPTH, PathError, Purpose};

/// These folders are large and seldom wanted. They are entered only when `path` names them.
const NOT_ENTERED: [&str; 5] = [".git", ".venv", "__pycache__", "node_modules", "target"];
/// How many names are listed for each reason to skip.
const MAX_NAMED: usize = 8;

pub(super) struct Walk<'a> {
    pub call: &'a Call,
    pub depth: usize,
    pub excluding: Excluding,
    pub skipped: Skipped,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Excluding {
    /// What `NOT_ENTERED` lists.
    ByName,
    /// What git ignores. Outside a repository, `NOT_ENTERED` too.
    Ignored,
    /// Only git's own folders.
    Nothing,
}

pub(super) struct Visited<'a> {
    pub folder: &'a Folder,
    pub name: &'a str,
    /// The path as the caller would write it.
    pub shown: &'a str,
    pub kind: FileType,
}

/// For each reason to skip: the first few names, and how many there are in all.
#[derive(Default)]
pub(super) struct Skipped(BTreeMap<&'static str, (Vec<String>, usize)>);

type Visitor<'a> = &'a mut dyn FnMut(&Visited, &mut Skipped) -> ControlFlow<()>;

impl Walk<'_> {
    /// Only a failure to read `folder` itself is an error.
    pub fn run(&mut self, folder: &Folder, shown: &str, visit: Visitor) -> std::io::Result<ControlFlow<()>> {
        let top = linked::repository_top(&folder.path);
        let mut rules =
            top.filter(|_| self.excluding == Excluding::Ignored).map(|top| rules_above(&folder.path, top));
        let by_name =
            self.excluding == Excluding::ByName || (self.excluding == Excluding::Ignored && top.is_none());
        self.enter(folder, shown, 1, (rules.get_or_insert_default(), by_name), visit)
    }

    fn enter(
        &mut self,
        folder: &Folder,
        shown: &str,
        depth: usize,
        (rules, by_name): (&mut Vec<Gitignore>, bool),
        visit: Visitor,
    ) -> std::io::Result<ControlFlow<()>> {
        let (entries, outer) = (self.entries(folder, shown)?, rules.len());
        if self.excluding == Excluding::Ignored && entries.iter().any(|(name, _)| name == ".gitignore") {
            let text = disk::read(folder, ".gitignore").ok().as_deref().and_then(Text::of);
            rules.extend(text.map(|text| read_rules(&folder.path, &text.content)));
        }
        for (name, kind) in entries {
            let is_folder = kind == FileType::Directory;
            let shown = joined(shown, &name) + if is_folder { "/" } else { "" };
            let path = folder.path.join(&name);
            let verdict =
                rules.iter().rev().map(|rules| rules.matched(&path, is_folder)).find(|it| !it.is_none());
            if verdict.is_some_and(|verdict| verdict.is_ignore()) {
                self.skipped.add("as git ignores them (set `include_ignored` to look there)", &shown);
                continue;
            }
            let visited = Visited { folder, name: &name, shown: &shown, kind };
            if self.call.cancel.is_cancelled() || visit(&visited, &mut self.skipped).is_break() {
                return Ok(Break(()));
            }
            if !is_folder || name == ".git" || depth == self.depth {
                continue;
            }
            if (by_name && NOT_ENTERED.contains(&&*name)) || depth == MAX_DEPTH {
                self.skipped.add("as large folders (name one in `path` to look there)", &shown);
                continue;
            }
            let allowed = self.call.grants.rules().resolve(folder, &name, false, Purpose::Read);
            let entered = allowed.and_then(|_| {
                Ok(self.enter(&folder.enter(&name)?, &shown, depth + 1, (rules, by_name), visit)?)
            });
            match entered {
                Ok(Break(())) => return Ok(Break(())),
                Ok(Continue(())) => {}
                Err(why) => self.skipped.add_refused(&why, &shown),
            }
        }
        rules.truncate(outer);
        Ok(Continue(()))
    }

    fn entries(&mut self, folder: &Folder, shown: &str) -> std::io::Result<Vec<(String, FileType)>> {
        let mut entries = Vec::new();
        for entry in Dir::read_from(&*folder.file)? {
            let entry = entry?;
            match (entry.file_name().to_str(), entry.file_type()) {
                (Ok("." | ".."), _) => {}
                (Ok(name), FileType::Unknown) => {
                    let found = self.call.grants.rules().resolve(folder, name, false, Purpose::Stat);
                    entries.extend(found.ok().and_then(|found| Some((name.to_owned(), found.kind?))));
                }
                (Ok(name), kind) => entries.push((name.to_owned(), kind)),
                (Err(_), _) => {
                    self.skipped.add(UNREADABLE, &joined(shown, &entry.file_name().to_string_lossy()))
                }
            }
        }
        entries.sort_unstable_by(|one, other| one.0.cmp(&other.0));
        Ok(entries)
    }
}

const UNREADABLE: &str = "as unreadable";

impl Skipped {
    pub fn add(&mut self, why: &'static str, shown: &str) {
        let (names, count) = self.0.entry(why).or_default();
        names.extend((*count < MAX_NAMED).then(|| shown.to_owned()));
        *count += 1;
    }

    pub fn add_refused(&mut self, why: &PathError, shown: &str) {
        let why = match why {
            PathError::System(error) if error.kind() == std::io::ErrorKind::FileTooLarge => "as over 64 MiB",
            PathError::OffLimits | PathError::HoldsSecrets => "as protected",
            _ => UNREADABLE,
        };
        self.add(why, shown);
    }

    /// A line for each reason, of about `most` bytes in all.
    pub fn lines(&self, most: usize) -> impl Iterator<Item = String> {
        let share = most / self.0.len().max(1);
        self.0.iter().map(move |(why, (names, count))| {
            let mut used = why.len();
            let fitting = names.iter().take_while(|name| {
                used += name.len() + 2;
                used < share
            });
            let mut names: Vec<String> = fitting.cloned().collect();
            names.extend((*count > names.len()).then(|| format!("{} more", count - names.len())));
            format!("[Skipped {why}: {}]", names.join(", "))
        })
    }
}

fn joined(folder: &str, name: &str) -> String {
    match folder {
        "" | "." | "./" => name.to_owned(),
        folder => format!("{}/{name}", folder.trim_end_matches('/')),
    }
}

/// The ignore rules that apply to `folder` from outside it, weakest first. `top` is the top of its
/// repository.
fn rules_above(folder: &Path, top: &Path) -> Vec<Gitignore> {
    let read = |root: &Path, file: &Path| Some(read_rules(root, &linked::text(file)?));
    let whole =
        ignore::gitignore::gitconfig_excludes_path().into_iter().chain([top.join(".git/info/exclude")]);
    let above: Vec<_> = folder.ancestors().skip(1).take_while(|it| it.starts_with(top)).collect();
    let above = above.into_iter().rev().filter_map(|it| read(it, &it.join(".gitignore")));
    whole.filter_map(|file| read(top, &file)).chain(above).collect()
}

fn read_rules(root: &Path, text: &str) -> Gitignore {
    let mut rules = GitignoreBuilder::new(root);
    // Git too passes over a line that is no pattern.
    text.trim_start_matches('\u{feff}').lines().for_each(|line| drop(rules.add_line(None, line)));
    rules.build().unwrap_or_else(|_| Gitignore::empty())
}
