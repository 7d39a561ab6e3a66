//! `flatrun check`.

use std::path::Path;

use anyhow::Result;
use flatrun_config::Source;
use flatrun_runtime::deploy::read_component;
use serde_json::json;

use crate::Builder;
use crate::cli::exit::Exit;
use crate::cli::output::{Output, one_line};

#[cfg_attr(not(feature = "plugins"), expect(unused_variables))]
pub(in crate::cli) fn run(builder: &Builder, file: &Path, out: Output) -> Result<Exit> {
    // No store is opened, so a check works anywhere and beside any host.
    let scratch = tempfile::tempdir()?;
    let sandbox = crate::embed::sandbox(scratch.path())?;
    let name = file.display().to_string();
    #[cfg(feature = "plugins")]
    if name == Source::FILES.to_string() {
        return super::check_plugin::run(builder, &Source::FILES, &[], &sandbox.cache_dir, out);
    }
    let source = Source::File(file.to_owned());
    let bytes = read_component(&source);
    #[cfg(feature = "plugins")]
    if let Some(bytes) = bytes.as_ref().ok().filter(|bytes| flatrun_executors::plugin::is_plugin(bytes)) {
        return super::check_plugin::run(builder, &source, bytes, &sandbox.cache_dir, out);
    }
    let program = match bytes.and_then(|bytes| sandbox.load(&bytes).map_err(|why| why.to_string())) {
        Ok(program) => program,
        Err(reason) => return refuse(&name, &reason, out),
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

pub(super) fn refuse(name: &str, reason: &str, out: Output) -> Result<Exit> {
    out.complain("error", &format!("{name} is refused: {reason}"));
    if out.json {
        out.value(&json!({ "file": name, "ok": false, "reason": reason }))?;
    }
    Ok(Exit::Failed)
}
