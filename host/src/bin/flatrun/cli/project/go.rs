//! How a Go project becomes a WebAssembly file.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::bundled::{self, BUILD};
use super::tools::{Tool, does_not_compile, passes};

const GO: Tool = Tool { program: "go", install: "Install Go 1.26 or later from https://go.dev/dl" };

const FLAGS: [&str; 4] = [
    // A library has exports, where a command would only run `main`.
    "-buildmode=c-shared",
    // The same source then gives the same bytes, in any folder and at any commit.
    "-trimpath",
    "-buildvcs=false",
    // The SDK calls the runtime's `sbrk`, for memory that the collector does not manage.
    "-ldflags=-checklinkname=0",
];

/// Gives the file that it wrote.
pub(super) fn compile(project: &Path, world: &str) -> Result<PathBuf> {
    GO.ask(project, &["version"])?;
    // Go links again only if this file is out of date, so it is left as Go wrote it.
    let linked = Path::new(BUILD).join("last.go.wasm");
    let mut command = GO.command(project);
    command.envs([("GOOS", "wasip1"), ("GOARCH", "wasm"), ("CGO_ENABLED", "0")]);
    if !passes(command.arg("build").args(FLAGS).arg("-o").arg(&linked).arg("./src"))? {
        return Err(does_not_compile("Go"));
    }
    // The host needs a custom section that names the module's world, and Go's linker cannot add one.
    let section = Path::new(BUILD).join(format!("sdk/worlds/{world}.section"));
    let read = |file: PathBuf| {
        fs::read(project.join(&file)).with_context(|| format!("cannot read {}", file.display()))
    };
    let module = project.join(BUILD).join("last.draft.wasm");
    bundled::write(&module, &[read(linked)?, read(section)?].concat())?;
    Ok(module)
}
