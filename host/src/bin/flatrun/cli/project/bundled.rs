//! The templates, SDKs and WIT inside the binary.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use flatrun::project::{Kind, Language};

/// Where a project keeps all that can be made again.
pub(super) const BUILD: &str = "build";

/// From `build.rs`.
static FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/bundled.rs"));

/// By their paths in the folder.
fn under(folder: &str) -> impl Iterator<Item = (&'static str, &'static [u8])> + use<> {
    let folder = format!("{folder}/");
    FILES
        .iter()
        .filter_map(move |&(path, bytes)| Some((path.strip_prefix(&folder)?, bytes)))
        .map(|(path, bytes)| (path.strip_suffix(".in").unwrap_or(path), bytes))
}

pub(super) fn has_template(language: Language, kind: Kind) -> bool {
    under(&format!("sdk/{}/templates/{}", language.name(), kind.name())).next().is_some()
}

/// The files of a new project, by path. With an `entry`, its config runs that file and not what is built.
pub(super) fn template(
    language: Language,
    kind: Kind,
    name: &str,
    entry: Option<&str>,
) -> BTreeMap<&'static str, String> {
    let component = entry.unwrap_or("build/{{name}}.wasm");
    let (language, kind) = (language.name(), kind.name());
    let layers = [
        format!("sdk/templates/{kind}"),
        format!("sdk/{language}/templates/common"),
        format!("sdk/{language}/templates/{kind}"),
    ];
    let filled = |bytes| {
        let text = String::from_utf8_lossy(bytes).replace("{{component}}", component);
        text.replace("{{name}}", name).replace("{{language}}", language)
    };
    layers.iter().flat_map(|layer| under(layer)).map(|(path, bytes)| (path, filled(bytes))).collect()
}

/// Brings a project's copy of the SDK and the WIT in step with this binary.
pub(super) fn write_sdk(project: &Path, language: Language) -> Result<()> {
    let build = project.join(BUILD);
    write(&build.join(".gitignore"), b"*\n")?;
    for (path, bytes) in under("wit") {
        // Each package needs a folder of its own.
        let folder = if path.contains('/') { "wit" } else { "wit/program" };
        write(&build.join(folder).join(path), bytes)?;
    }
    for (path, bytes) in under(&format!("sdk/{}", language.name())) {
        match path {
            "Cargo.toml" | "macros/Cargo.toml" => {
                write(&build.join("sdk").join(path), standing_alone(bytes)?.as_bytes())?;
            }
            _ if path.starts_with("templates/") => {}
            _ => write(&build.join("sdk").join(path), bytes)?,
        }
    }
    let files =
        under(&format!("sdk/{}", language.name())).filter(|(path, _)| !path.starts_with("templates/"));
    remove_others_beside(&files.map(|(path, _)| build.join("sdk").join(path)).collect())
}

/// Removes the sources that an older SDK left beside `files`, since Go compiles every file of a folder.
fn remove_others_beside(files: &BTreeSet<PathBuf>) -> Result<()> {
    let kinds = BTreeSet::from_iter(files.iter().filter_map(|file| file.parent().zip(file.extension())));
    for (folder, extension) in kinds {
        for other in fs::read_dir(folder)?.flatten().map(|entry| entry.path()) {
            if other.extension() == Some(extension) && !files.contains(&other) {
                fs::remove_file(&other).with_context(|| format!("cannot remove {}", other.display()))?;
            }
        }
    }
    Ok(())
}

/// A manifest of the Rust SDK, without its ties to the workspace that it is developed in.
fn standing_alone(manifest: &[u8]) -> Result<String> {
    let mut manifest: toml::Table = toml::from_slice(manifest)?;
    manifest.remove("lints");
    if let Some(toml::Value::Table(package)) = manifest.get_mut("package") {
        package.remove("workspace");
    }
    Ok(manifest.to_string())
}

/// A file that is right already keeps its time, so that compilers skip it.
pub(super) fn write(file: &Path, bytes: &[u8]) -> Result<()> {
    if fs::read(file).is_ok_and(|old| old == bytes) {
        return Ok(());
    }
    let written = file.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(file, bytes));
    written.with_context(|| format!("cannot write {}", file.display()))
}
