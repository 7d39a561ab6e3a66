//! `flatrun init`.

mod model;

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result, bail};
use flatrun::project::CONFIG_FILE;
use serde_json::json;

use self::model::Choice;
use crate::cli::args::Provider;
use crate::cli::exit::Exit;
use crate::cli::output::{Output, one_line};

const CONFIG: &str = include_str!("init/flatrun.toml");
const FILES: &str = if cfg!(feature = "plugins") { include_str!("init/files.toml") } else { "" };
const SCRIPT: &str = include_str!("init/script.jsonl");

pub(in crate::cli) fn run(
    file: Option<&Path>,
    provider: Option<Provider>,
    model: Option<&str>,
    out: Output,
) -> Result<Exit> {
    let file = file.unwrap_or(Path::new(CONFIG_FILE));
    let Choice { table, key_variable, warnings } = model::choose(provider, model)?;
    if let Some(folder) = file.parent() {
        fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    }
    if !create(file, &format!("{CONFIG}{FILES}\n{table}"))? {
        bail!("{} exists already, and is left as it is", file.display());
    }
    let mut written = vec![file.display().to_string()];
    let script = file.with_file_name("script.jsonl");
    if key_variable.is_none() && create(&script, SCRIPT)? {
        written.push(script.display().to_string());
    }
    for warning in warnings {
        out.complain("warning", &warning);
    }
    let first = key_variable.map_or_else(|| "Try".to_owned(), |key| format!("Set {key}, then try"));
    let files = written.join(" and ");
    let told = format!("Wrote {files}. {first} `flatrun chat`, or `flatrun send first hello`.");
    out.either(&json!({ "written": written }), one_line(&told))?;
    Ok(Exit::Done)
}

/// Says whether the file is new. One that exists is not touched.
fn create(path: &Path, text: &str) -> Result<bool> {
    match File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes())) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        written => written.map(|()| true).with_context(|| format!("cannot write {}", path.display())),
    }
}
