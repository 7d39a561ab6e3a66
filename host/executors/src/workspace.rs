//! Describes the workspace for a model's prompt: the folder, the system, the date, and the repository's
//! instructions and skills.

use std::path::{Path, PathBuf};

use flatrun_config::secrets::Redactor;
use yaml_rust2::YamlLoader;
use yaml_rust2::scanner::{Scanner, Token, TokenType};

use super::guard::PathGuard;
use super::linked::{entries, repository_top};
use super::off_limits::OffLimits;

const INSTRUCTIONS: &str = "AGENTS.md";
const SKILL_FOLDERS: [&str; 2] = [".agents/skills", ".claude/skills"];
const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_BYTES: usize = 32 << 10;
/// The longest description that the skill format allows.
const DESCRIPTION_CHARS: usize = 1024;
/// A skill's front matter with more YAML tokens than this is read line by line instead.
const MAX_YAML_TOKENS: usize = 400;
/// Bounds the search for instruction files below the session's folder.
const MAX_ENTRIES: usize = 20_000;
const MAX_NESTED_INSTRUCTIONS: usize = 50;

#[derive(Clone)]
pub struct Workspace {
    pub folder: PathBuf,
    /// Whether the model can run commands, and so read what is above the folder.
    pub has_shell: bool,
    /// The most bytes for the instructions, and separately for the list of skills.
    pub room: usize,
    pub off_limits: OffLimits,
    pub redactor: Redactor,
}

#[derive(Clone, Default)]
pub struct Description {
    pub paragraphs: Vec<String>,
    /// Notices for people that say what was left out, and why.
    pub notices: Vec<String>,
}

impl Workspace {
    /// The same files give the same text all day, so that the provider's prompt cache stays valid.
    pub fn describe(mut self) -> Description {
        let named = self.folder.clone();
        (self.folder, self.room) =
            (self.folder.canonicalize().unwrap_or(self.folder), self.room.min(MAX_BYTES));
        let repository = repository_top(&self.folder);
        let top = repository.unwrap_or(&self.folder);
        let mut folders: Vec<_> = self.folder.ancestors().take_while(|it| it.starts_with(top)).collect();
        folders.reverse();
        let mut out = Description::default();
        let git = repository.map_or_else(|| "none".to_owned(), |top| top.display().to_string());
        out.paragraphs.push(format!(
            "Working folder: {}\nGit repository: {git}\nSystem: {} on {}\nDate: {}",
            named.display(),
            std::env::consts::OS,
            std::env::consts::ARCH,
            jiff::ZonedDateTime::now().strftime("%A, %Y-%m-%d"),
        ));
        let guard = PathGuard::new([(top.to_owned(), false)]);
        let read = |path: &Path| self.read(path, top, &guard);
        self.add_instructions(&folders, &read, &mut out);
        let reachable = if self.has_shell { &folders } else { &folders[folders.len() - 1..] };
        self.add_skills(reachable, &read, &mut out);
        out
    }

    /// Returns `Ok(None)` if there is no such file. Checks where links lead, so that a repository cannot get
    /// a secret into the prompt by linking to it.
    fn read(&self, path: &Path, top: &Path, guard: &PathGuard) -> Result<Option<String>, String> {
        let Ok(real) = path.canonicalize() else { return Ok(None) };
        let left_out =
            |why: &dyn std::fmt::Display| format!("The model is not told of {}: {why}.", path.display());
        let is_open = real.starts_with(top) && guard.may_read(&real, false);
        if !is_open || self.off_limits.deny_list().denies_path(&real) {
            return Err(left_out(&"it leads to a protected file, or out of the repository"));
        }
        if !real.metadata().is_ok_and(|it| it.is_file() && it.len() <= MAX_FILE_BYTES) {
            return Err(left_out(&"it is not a file of at most 1 MiB"));
        }
        let bytes = std::fs::read(&real).map_err(|why| left_out(&why))?;
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        Ok(Some(self.redactor.text(&text).replace("\r\n", "\n").trim().to_owned()))
    }

    fn add_instructions(&self, folders: &[&Path], read: &ReadFile, out: &mut Description) {
        let (mut room, mut texts) = (self.room, Vec::new());
        // Start with the nearest file, which matters most, so that it is the last to be cut.
        for path in folders.iter().rev().map(|folder| folder.join(INSTRUCTIONS)) {
            let found = read(&path).unwrap_or_else(|why| out.leave_out(why));
            let Some(mut text) = found.filter(|text| !text.is_empty()) else { continue };
            if text.len() > room {
                text.truncate(text.floor_char_boundary(room));
                text += "\n[… cut here; read the file for the rest …]";
                let notice =
                    format!("The model's prompt has only the first {room} bytes of {}.", path.display());
                out.notices.push(notice);
            }
            room = room.saturating_sub(text.len());
            texts.push(format!("The repository's instructions, from {}:\n\n{text}", path.display()));
        }
        out.paragraphs.extend(texts.into_iter().rev());
        let mut walk = ignore::WalkBuilder::new(&self.folder);
        let found = walk.require_git(false).sort_by_file_name(Ord::cmp).build().take(MAX_ENTRIES).flatten();
        let below = found.filter(|it| it.depth() > 1 && it.file_name() == INSTRUCTIONS);
        let below = below.take(MAX_NESTED_INSTRUCTIONS).map(|it| format!("\n- {}", self.shown(it.path())));
        let below: String = below.collect();
        if !below.is_empty() {
            let lead = "These have instructions for their own folders, which win over those further up. Read one \
                        before you change a file below it:";
            out.paragraphs.push(format!("{lead}{below}"));
        }
    }

    fn add_skills(&self, folders: &[&Path], read: &ReadFile, out: &mut Description) {
        let (mut skills, mut room) = (std::collections::BTreeMap::new(), self.room);
        for folder in folders.iter().rev().flat_map(|folder| SKILL_FOLDERS.map(|name| folder.join(name))) {
            let mut files: Vec<_> = entries(&folder).map(|it| it.path().join("SKILL.md")).collect();
            files.sort();
            for file in files {
                let Some(text) = read(&file).unwrap_or_else(|why| out.leave_out(why)) else { continue };
                let left_out = |why| format!("The model is not told of {}: {why}.", file.display());
                let Some((name, description)) = front_matter(&text, &file) else {
                    let why = "it must start with YAML between lines of `---`, which has a `description`";
                    out.notices.push(left_out(why));
                    continue;
                };
                // The file tools do not reach above the working folder.
                let how = if file.starts_with(&self.folder) { "" } else { ", to be read with `shell`" };
                let line = format!("\n- {name} ({}{how}): {description}", self.shown(&file));
                match room.checked_sub(line.len()) {
                    _ if skills.contains_key(&name) => {}
                    Some(left) => (room, _) = (left, skills.insert(name, line)),
                    None => out.notices.push(left_out("the prompt has no room for more skills")),
                }
            }
        }
        if !skills.is_empty() {
            let lead = "These skills are instructions for particular tasks. When a task fits one, read its file first:";
            out.paragraphs.push(format!("{lead}{}", skills.into_values().collect::<String>()));
        }
    }

    fn shown(&self, path: &Path) -> String {
        path.strip_prefix(&self.folder).unwrap_or(path).to_string_lossy().replace(char::is_control, "?")
    }
}

type ReadFile<'a> = dyn Fn(&Path) -> Result<Option<String>, String> + 'a;

impl Description {
    fn leave_out(&mut self, notice: String) -> Option<String> {
        self.notices.push(notice);
        None
    }
}

/// A skill's name and description, each on one line.
fn front_matter(text: &str, file: &Path) -> Option<(String, String)> {
    let (yaml, _) = text.strip_prefix("---")?.split_once("\n---")?;
    // The YAML loader expands aliases and recurses, so even a short text could exhaust memory or the stack.
    let mut tokens = Scanner::new(yaml.chars()).enumerate();
    let is_simple =
        tokens.all(|(at, Token(_, kind))| at < MAX_YAML_TOKENS && !matches!(kind, TokenType::Alias(_)));
    let parsed = is_simple.then(|| YamlLoader::load_from_str(yaml).ok()?.into_iter().next()).flatten();
    let field = |key: &str| {
        // Fall back to reading lines, since people write unquoted colons in descriptions, which is not valid
        // YAML.
        let as_line = || yaml.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'));
        let value = parsed.as_ref().map_or_else(as_line, |parsed| parsed[key].as_str())?;
        let line = Vec::from_iter(value.split_whitespace()).join(" ");
        Some(format!("{line:.DESCRIPTION_CHARS$}"))
    };
    let of_folder = || Some(file.parent()?.file_name()?.to_string_lossy().into_owned());
    Some((field("name").or_else(of_folder)?, field("description").filter(|it| !it.is_empty())?))
}
