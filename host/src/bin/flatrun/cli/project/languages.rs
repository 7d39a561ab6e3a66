//! How each language becomes a WebAssembly file.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, anyhow, bail};
use flatrun::project::{BuildConfig, Kind, Language, Project};
use serde::Deserialize;

use super::bundled::BUILD;
use super::tools::{Tool, does_not_compile, passes, results};

const RUST_TARGET: &str = "wasm32-unknown-unknown";
const RUSTUP: &str =
    "Install Rust from https://rustup.rs, and run `rustup target add wasm32-unknown-unknown`";
const CARGO: Tool = Tool { program: "cargo", install: RUSTUP };
const RUSTC: Tool = Tool { program: "rustc", install: RUSTUP };

/// The file that a project in this language starts at, if the host can run it with no build.
pub(super) fn entry(project: &Path, language: Language) -> Option<&'static str> {
    match language {
        Language::Python => Some("src/main.py"),
        Language::Js if !project.join("src/main.ts").exists() && project.join("src/main.js").exists() => {
            Some("src/main.js")
        }
        Language::Js => Some("src/main.ts"),
        _ => None,
    }
}

pub(super) fn compile(project: &Project, table: &BuildConfig) -> Result<Vec<u8>> {
    let dir = project.dir();
    let made = match table.language {
        Language::Python | Language::Js => {
            return script(project, entry(dir, table.language).unwrap_or_default());
        }
        Language::Rust => rust(dir)?,
        Language::Go => super::go::compile(dir, if table.kind == Kind::Plugin { "plugin" } else { "program" })?,
        Language::C if passes(c(dir)?.current_dir(dir))? => output_file(dir),
        Language::C => return Err(does_not_compile("clang")),
    };
    fs::read(&made).with_context(|| format!("cannot read {}", made.display()))
}

fn script(project: &Project, entry: &str) -> Result<Vec<u8>> {
    let file = project.dir().join(entry);
    if !file.exists() {
        bail!("there is no {entry}");
    }
    project.bundle(&file)?.map_err(|why| {
        anyhow!(
            "{why}\nThe build failed, so the component is unchanged"
        )
    })
}

/// Where a compiler writes. The name cannot clash with a component's, as no project's name has a dot in it.
fn output_file(project: &Path) -> PathBuf {
    project.join(BUILD).join("last.draft.wasm")
}

fn rust(project: &Path) -> Result<PathBuf> {
    #[derive(Deserialize)]
    struct Artifact {
        filenames: Vec<PathBuf>,
    }
    CARGO.ask(project, &["--version"])?;
    let library = RUSTC.ask(project, &["--print", "target-libdir", "--target", RUST_TARGET])?;
    if !library.is_some_and(|folder| Path::new(&folder).is_dir()) {
        bail!(
            "this Rust cannot build for {RUST_TARGET}. Run `rustup target add {RUST_TARGET}`; \
             with conda, install `rust` and `rust-std-{RUST_TARGET}` from conda-forge"
        );
    }
    let flags = ["--release", "--target", RUST_TARGET, "--message-format=json-render-diagnostics"];
    let built =
        results(CARGO.command(project).arg("build").args(flags))?.ok_or_else(|| does_not_compile("cargo"))?;
    // Only cargo knows where its target folder is. The project's own crate is built last.
    let lines = built.split(|byte| *byte == b'\n');
    let artifacts = lines.filter_map(|line| serde_json::from_slice::<Artifact>(line).ok());
    let mut files = artifacts.flat_map(|artifact| artifact.filenames);
    files
        .rfind(|file| file.extension().is_some_and(|it| it == "wasm"))
        .context("cargo made no .wasm file. Put `crate-type = [\"cdylib\"]` under [lib] in Cargo.toml")
}

fn c(project: &Path) -> Result<Command> {
    let files = fs::read_dir(project.join("src")).into_iter().flatten().flatten();
    let mut files: Vec<_> = files.map(|file| Path::new("src").join(file.file_name())).collect();
    files.retain(|file| file.extension().is_some_and(|it| it == "c"));
    files.sort();
    if files.is_empty() {
        bail!("there is no .c file in {}", project.join("src").display());
    }
    let mut command = c_compiler(project)?;
    command.arg(format!("@{BUILD}/sdk/flags")).args(files).arg("-o").arg(output_file(project));
    Ok(command)
}

/// Any clang takes the target, so each is asked whether it has a C library for it.
fn c_compiler(project: &Path) -> Result<Command> {
    let command = |program: &str, flags: &[&str]| {
        let mut command = Command::new(program);
        command.args(flags).current_dir(project);
        command
    };
    if let [program, flags @ ..] =
        &env::var("WASI_CC").unwrap_or_default().split_whitespace().collect::<Vec<_>>()[..]
    {
        return Ok(command(program, flags));
    }
    let sdks = env::var("WASI_SDK_PATH").into_iter().chain(["/opt/wasi-sdk".to_owned()]);
    let sdks = sdks.map(|sdk| (format!("{sdk}/bin/clang"), "--target=wasm32-wasip1"));
    let systems =
        ["clang".to_owned()].into_iter().chain((16..=22).rev().map(|version| format!("clang-{version}")));
    let works = |(program, target): &(String, &str)| {
        let mut probe =
            command(program, &[target, "-mexec-model=reactor", "-include", "stdio.h", "-x", "c", "-", "-o"]);
        probe.arg(output_file(project)).stdin(Stdio::null());
        probe.output().is_ok_and(|probe| probe.status.success())
    };
    let found = sdks.chain(systems.map(|clang| (clang, "--target=wasm32-wasi"))).find(works);
    found.map(|(program, target)| command(&program, &[target])).ok_or_else(|| {
        anyhow!(
            "no clang here can build for WASI. Install https://github.com/WebAssembly/wasi-sdk and set \
             WASI_SDK_PATH; or on Debian, `apt install clang-16 lld-16 wasi-libc libclang-rt-16-dev-wasm32`"
        )
    })
}
