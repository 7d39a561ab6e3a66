//! Lists the SDKs, templates and WIT that are bundled in the binary for `flatrun new`.
//!
//! `sdk/` and `wit` are links, which `cargo package` turns into copies. It drops any folder that holds a
//! `Cargo.toml`, so a manifest in them is named `Cargo.toml.in`.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// What tools and tests leave in an SDK's folder.
const LEFT_OUT: [&str; 4] = ["__pycache__", "node_modules", "target", "tests"];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut files = Vec::new();
    for root in ["sdk", "wit"] {
        println!("cargo::rerun-if-changed={root}");
        list(Path::new(root), &mut files)?;
    }
    files.sort();
    let mut table = String::new();
    for file in files {
        writeln!(
            table,
            r#"({file:?}, include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/", {file:?}))),"#
        )?;
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("bundled.rs"), format!("&[{table}]"))?)
}

fn list(folder: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.starts_with('.') || LEFT_OUT.contains(&name.as_str()) {
            continue;
        }
        if entry.path().is_dir() { list(&entry.path(), files)? } else { files.push(entry.path()) }
    }
    Ok(())
}
