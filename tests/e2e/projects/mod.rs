//! `new`, `build` and `test`, with the real compilers, and code that is slow to compile.

mod building;
mod cases;
pub(crate) mod compiling;
mod failing;
mod partial;
mod scaffolding;
mod templates;

use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use serde_json::{Value, json};

use crate::support::*;

/// A folder from `flatrun new`, in which commands have the compilers and their registries.
struct Workshop {
    project: Project,
    /// Rust projects take turns, since they share a target folder and its one `demo.wasm`.
    _lock: Option<fs::File>,
}

impl Workshop {
    fn new(language: &str, kind: &str) -> Self {
        let _lock = (language == "rust").then(|| lock("templates"));
        let project = Project::empty();
        project.run(&["new", language, "demo", "--kind", kind]).exits(0);
        Self { project, _lock }
    }

    fn command(&self, args: &[&str]) -> Command {
        let toolchain = Path::new(env!("CARGO_MANIFEST_DIR")).join("../.toolchain");
        let path = format!("{0}/rust/bin:{0}/go/bin:{1}", toolchain.display(), env::var("PATH").unwrap());
        let mut command = self.project.command(args);
        command.current_dir(self.project.path("demo"));
        command.envs(env::vars().filter(|(name, _)| !name.starts_with("FLATRUN_"))).env("PATH", path);
        command.env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("templates"));
        command
    }

    fn start(&self, args: &[&str]) -> Running {
        Running::start(self.command(&[&["--json"], args].concat()), Stdio::null())
    }

    /// With no deadline, since a first build fetches and compiles its dependencies.
    fn run(&self, args: &[&str]) -> Ran {
        finish(self.command(&[&["--json"], args].concat()))
    }

    #[track_caller]
    fn add(&self, number: i64) -> Value {
        self.run(&["send", "s", "--data", &json!({ "add": number }).to_string()]).reply()
    }

    #[track_caller]
    fn edit(&self, file: &str, old: &str, new: &str) {
        let text = fs::read_to_string(self.project.path("demo").join(file)).unwrap();
        assert!(text.contains(old), "{text}");
        self.project.write(&format!("demo/{file}"), text.replace(old, new));
    }
}

fn finish(mut command: Command) -> Ran {
    let ended = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { code: ended.status.code(), stdout: text(ended.stdout), stderr: text(ended.stderr) }
}
