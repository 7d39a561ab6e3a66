//! `flatrun check`.

use std::path::Path;

use anyhow::Result;
use serde_json::json;

use crate::cli::exit::Exit;
use crate::cli::output::{Output, one_line};
use crate::config::Source;
use crate::deploy::read_component;

pub(in crate::cli) fn run(file: &Path, out: Output) -> Result<Exit> {
    // No store is opened, so a check works anywhere and beside any host.
    let scratch = tempfile::tempdir()?;
    let sandbox = crate::embed::sandbox(scratch.path())?;
    let name = file.display().to_string();
    let bytes = read_component(&Source::File(file.to_owned()));
    let program = match bytes.and_then(|bytes| sandbox.load(&bytes).map_err(|why| why.to_string())) {
        Ok(program) => program,
        Err(reason) => {
            out.complain("error", &format!("{name} is refused: {reason}"));
            if out.json {
                out.value(&json!({ "file": name, "ok": false, "reason": reason }))?;
            }
            return Ok(Exit::Failed);
        }
    };
    let (world, sha256, imports) = (&program.world, &program.digest, &program.imports);
    if out.json {
        out.value(&json!({ "file": name, "ok": true, "world": world, "sha256": sha256, "wrapped": program.wrapped, "imports": imports }))?;
    } else {
        let form = if program.wrapped { "a core module, which the host wraps" } else { "a component" };
        out.line(one_line(&format!("{name} is a flat program of {world} ({form})")))?;
        out.line(format_args!("sha256  {sha256}"))?;
        imports.iter().try_for_each(|import| out.line(format_args!("imports {}", one_line(import))))?;
    }
    Ok(Exit::Done)
}
