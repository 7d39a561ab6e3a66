//! Real commands. Each rig has a store id of its own, so it signals only what it started.

mod running;
mod stopping;

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;
use crate::fixture::{assert_failed, cx, eventually, ok, project, record};

struct Rig {
    dir: TempDir,
    store_id: String,
    shell: Shell,
    spawns: Arc<AtomicUsize>,
}

impl Rig {
    fn new(tables: &str) -> Self {
        let (dir, config) = project(tables);
        let store_id = dir.path().display().to_string();
        let spawns = Arc::new(AtomicUsize::new(0));
        let counter = spawns.clone();
        let on_spawn = Arc::new(move || _ = counter.fetch_add(1, Ordering::SeqCst));
        let shell = Shell::new(config.shell, config.secrets, &store_id, on_spawn, None);
        Self { dir, store_id, shell, spawns }
    }

    fn cx(&self, command: &str) -> AttemptContext {
        cx(&self.dir, json!({ "command": command }))
    }

    async fn run(&self, command: &str) -> Value {
        ok(self.shell.run(self.cx(command)).await)
    }

    fn file(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// The lines of a file, once it has this many.
    async fn lines(&self, name: &str, count: usize) -> Vec<String> {
        let read = || fs::read_to_string(self.file(name)).unwrap_or_default();
        eventually(async || read().matches('\n').count() >= count).await;
        read().lines().map(str::to_owned).collect()
    }
}

/// A test that fails leaves nothing running.
impl Drop for Rig {
    fn drop(&mut self) {
        let runtime = || tokio::runtime::Builder::new_current_thread().build().unwrap();
        std::thread::scope(|scope| _ = scope.spawn(|| runtime().block_on(Shell::end_all(&self.store_id))));
    }
}
