//! `flatrun new`.

use std::path::{self, Path};

use anyhow::{Result, bail};
use flatrun::Error;
use flatrun::project::{CONFIG_FILE, Kind, Language, Project};
use serde_json::json;

use super::bundled::{self, BUILD};
use super::languages;
use crate::cli::exit::Exit;
use crate::cli::output::{Output, one_line};

/// A plugin's name is the prefix of its tools' names, whose length the model providers limit.
const LONGEST_NAME: usize = 28;

pub(super) fn run(language: Language, kind: Kind, dir: &Path, out: Output) -> Result<Exit> {
    if !bundled::has_template(language, kind) {
        let kinds = Kind::ALL.into_iter().filter(|kind| bundled::has_template(language, *kind));
        let kinds = kinds.map(Kind::name).collect::<Vec<_>>().join(", ");
        let (language, kind) = (language.name(), kind.name());
        bail!(Error::Invalid(format!("{language} has no template for a {kind}; it has {kinds}")));
    }
    let (mut name, entry) = (name_for(dir), languages::entry(dir, language));
    let mut files = bundled::template(language, kind, &name, entry);
    // The config keeps some names for itself, such as `host` and `shell`.
    if Project::parse(&files[CONFIG_FILE], dir).is_err() {
        name.insert_str(0, "my-");
        files = bundled::template(language, kind, &name, entry);
    }
    let exists = |file: &str| dir.join(file).symlink_metadata().is_ok();
    if let Some(file) = files.keys().chain(&[BUILD]).find(|file| exists(file)) {
        let file = dir.join(file);
        bail!("{} exists already, so nothing was written; name a new or empty folder", file.display());
    }
    let ignored = match language {
        Language::Rust => "/target\n",
        Language::Python => "/.venv\n__pycache__\n",
        Language::Js => "/node_modules\n",
        Language::C | Language::Go => "",
    };
    if !ignored.is_empty() && !exists(".gitignore") {
        files.insert(".gitignore", ignored.to_owned());
    }
    files.iter().try_for_each(|(file, text)| bundled::write(&dir.join(file), text.as_bytes()))?;
    // Write the SDK now, so that an editor finds it before the first build.
    bundled::write_sdk(dir, language)?;

    let written: Vec<_> = files.into_keys().collect();
    if out.json {
        out.value(&json!({ "dir": dir.to_string_lossy(), "name": name, "written": written }))?;
    } else {
        out.line(one_line(&format!("Wrote {} in {}. There, try:", written.join(", "), dir.display())))?;
        let mut steps =
            entry.is_none().then_some(&"build").into_iter().chain(first_steps(kind)).chain(&["test"]);
        steps.try_for_each(|step| out.line(format_args!("  flatrun {step}")))?;
    }
    Ok(Exit::Done)
}

fn first_steps(kind: Kind) -> &'static [&'static str] {
    match kind {
        Kind::Mapper => &[r#"send demo --data '{"add": 2}'"#],
        Kind::Reducer => &["send demo hello", "settle demo confirm"],
        Kind::Compact => &["send demo hello", "send demo again", "compact demo", "transcript demo"],
        Kind::Plugin => &["send demo hello"],
    }
}

/// The folder's name, in the characters that the config and every language's manifest take.
fn name_for(dir: &Path) -> String {
    let dir = dir.canonicalize().or_else(|_| path::absolute(dir)).unwrap_or_default();
    let given = dir.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let words = given
        .trim_start_matches(|c: char| !c.is_ascii_alphabetic())
        .split(|c: char| !c.is_ascii_alphanumeric());
    let mut name = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
    name.truncate(LONGEST_NAME);
    if name.is_empty() { "program".to_owned() } else { name.trim_end_matches('-').to_owned() }
}
