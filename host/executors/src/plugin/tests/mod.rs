//! Real plugins on real folders: a probe on our world, and stock commands.

mod arguments;
mod commands;
mod grants;
mod host_files;
mod limits;

use std::fs;
use std::sync::LazyLock;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;
use crate::fixture::{assert_failed, cx, made, ok, project, watch};

const PROBE: &str = "guests/target/wasm32-unknown-unknown/release/probe.wasm";
const ALL: &str = "write = { '/' = '.' }";

/// Its cache is beside the test binary, so that the tests' processes share what any of them has compiled.
static COMPILED: LazyLock<Plugins> =
    LazyLock::new(|| plugins_in(std::env::current_exe().unwrap().with_file_name("compiled")));

struct Rig {
    dir: TempDir,
    plugins: Plugins,
    plugin: Plugin,
}

impl Rig {
    /// `keys` are those of the table `[plugin.p]`.
    fn new(file: &str, keys: &str) -> Self {
        Self::of(&fs::read(made(file)).unwrap(), keys)
    }

    fn of(bytes: &[u8], keys: &str) -> Self {
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        let (dir, config) = project(&format!("[plugin.p]\ncomponent = 'p.wasm'\n{keys}"));
        let (table, digest) = (&config.plugins["p"], flatrun_kernel::digest(bytes));
        let code = {
            let _compiling = ONE_AT_A_TIME.lock();
            COMPILED.load(&digest[..16], bytes, table, &config.secrets).unwrap().setup.code.clone()
        };
        let plugins = plugins_in(dir.path().join("cache"));
        Self { plugin: plugins.plugin("p", code, table, &config.secrets).unwrap(), plugins, dir }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    fn put(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn link(&self, name: &str, target: impl AsRef<std::path::Path>) {
        std::os::unix::fs::symlink(target, self.path(name)).unwrap();
    }

    fn cx(&self, executor: &str, input: Value) -> AttemptContext {
        AttemptContext { executor: executor.to_owned(), ..cx(&self.dir, input) }
    }

    async fn call(&self, executor: &str, input: Value) -> Attempt {
        self.plugin.run(self.cx(executor, input)).await
    }

    /// Has the probe do what the words say.
    async fn probe(&self, words: &str) -> Attempt {
        self.probe_in(self.dir.path().to_owned(), words).await
    }

    async fn probe_in(&self, cwd: PathBuf, words: &str) -> Attempt {
        let input = json!({ "do": Vec::from_iter(words.split(' ')) });
        self.plugin.run(AttemptContext { cwd, ..self.cx("p_try", input) }).await
    }

    async fn refuses(&self, error: &str, attempts: &[&str]) {
        for words in attempts {
            let attempt = self.probe(words).await;
            assert_eq!(attempt, Attempt::failed("error", error), "{words}");
        }
    }
}

fn plugins_in(cache: std::path::PathBuf) -> Plugins {
    Plugins::beside(&flatrun_sandbox::Sandbox::new(cache, 1).unwrap())
}
