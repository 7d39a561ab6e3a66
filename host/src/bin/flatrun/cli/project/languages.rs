//! How each language becomes a WebAssembly file. The SDKs hold the componentizers' flags and versions.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, anyhow, bail};
use flatrun::project::{BuildConfig, Kind, Language};
use serde::Deserialize;

use super::bundled::BUILD;
use super::tools::{Tool, does_not_compile, fetched, passes, results};
use crate::cli::output::Output;

const RUST_TARGET: &str = "wasm32-unknown-unknown";
const RUSTUP: &str =
    "Install Rust from https://rustup.rs, and run `rustup target add wasm32-unknown-unknown`";
const CARGO: Tool = Tool { program: "cargo", install: RUSTUP };
const RUSTC: Tool = Tool { program: "rustc", install: RUSTUP };
const PYTHON: Tool = Tool {
    program: "python3",
    install: "Install Python 3.9 or later with venv and pip; on Debian, `apt install python3-venv`",
};
const NODEJS: &str = "Install Node.js 20 or later with npm, from https://nodejs.org";
const NODE: Tool = Tool { program: "node", install: NODEJS };
const NPM: Tool = Tool { program: "npm", install: NODEJS };

/// Gives the file that the compiler wrote.
pub(super) fn compile(project: &Path, table: &BuildConfig, out: Output) -> Result<PathBuf> {
    let world = if table.kind == Kind::Plugin { "plugin" } else { "program" };
    let (compiler, mut command) = match table.language {
        Language::Rust => return rust(project),
        Language::Python => ("Python", python(project, world, out)?),
        Language::Js => ("the JavaScript build", js(project, world, out)?),
        Language::C => ("clang", c(project)?),
        Language::Go => return super::go::compile(project, world),
    };
    if !passes(command.current_dir(project))? {
        return Err(does_not_compile(compiler));
    }
    Ok(output_file(project))
}

/// Where a compiler writes. The name cannot clash with a component's, as no project's name has a dot in it.
fn output_file(project: &Path) -> PathBuf {
    project.join(BUILD).join("last.draft.wasm")
}

fn sdk(project: &Path, file: &str) -> PathBuf {
    project.join(BUILD).join("sdk").join(file)
}

/// A name for the tools that this file of the SDK pins, which changes with the pins.
fn pinned(language: &str, pins: &Path) -> Result<String> {
    Ok(format!("{language}-{:.8}", flatrun::text::sha256(&fs::read(pins)?)))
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

fn python(project: &Path, world: &str, out: Output) -> Result<Command> {
    let pins = sdk(project, "requirements.txt");
    let fit = "import sys, ensurepip, venv; sys.exit(sys.version_info < (3, 9))";
    PYTHON.ask(project, &["-c", fit])?.ok_or_else(|| PYTHON.lacks("is too old, or has no venv"))?;
    let tools = fetched(project, &pinned("python", &pins)?, "componentize-py", out, |tools| {
        let pip = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "-r"];
        Ok(passes(PYTHON.command(project).args(["-m", "venv"]).arg(tools))?
            && passes(Command::new(tools.join("bin/python")).args(pip).arg(&pins))?)
    })?;
    out.note("Running componentize-py");
    let mut command = Command::new(tools.join("bin/python"));
    command.arg(sdk(project, "build.py")).arg(world).arg(output_file(project));
    Ok(command)
}

fn js(project: &Path, world: &str, out: Output) -> Result<Command> {
    let pins = sdk(project, "package.json");
    let fit = "process.exit(parseInt(process.versions.node) < 20 ? 1 : 0)";
    NODE.ask(project, &["-e", fit])?.ok_or_else(|| NODE.lacks("is too old"))?;
    let tools = fetched(project, &pinned("js", &pins)?, "componentize-qjs and esbuild", out, |tools| {
        NPM.ask(project, &["--version"])?;
        fs::copy(&pins, tools.join("package.json"))?;
        passes(NPM.command(tools).args(["install", "--ignore-scripts", "--no-audit", "--no-fund"]))
    })?;
    let mut command = NODE.command(project);
    command.arg(sdk(project, "build.mjs")).arg(world).arg(output_file(project)).arg(tools);
    Ok(command)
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
