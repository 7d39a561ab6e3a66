//! Real servers: the reference one, and one of our own that misbehaves. Each rig has a store id of its
//! own, so it ends only what it started.

mod faults;
mod serving;

use std::fs;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;
use crate::executors::fixture::{assert_failed, job, made, ok, project, watch};

const OWN: &str = "tests/support/mcp-server.cjs";

struct Rig {
    dir: TempDir,
    config: Config,
    servers: Servers,
    server: Arc<dyn Carrier>,
}

impl Rig {
    /// `keys` are those of the table `[mcp.m]`.
    fn new(keys: &str) -> Self {
        let (dir, config) = project(&format!("[mcp.m]\n{keys}"));
        let servers = Servers::new(&dir.path().display().to_string(), Arc::new(|| {}));
        Self { server: servers.configure(&config).remove("m").unwrap(), dir, config, servers }
    }

    fn own(flag: &str, keys: &str) -> Self {
        Self::new(&format!("command = ['node', '{}', '{flag}']\n{keys}", made(OWN)))
    }

    fn job(&self, executor: &str, input: Value) -> Job {
        Job { executor: executor.to_owned(), ..job(&self.dir, input) }
    }

    async fn call(&self, executor: &str) -> Attempt {
        self.server.run(self.job(executor, json!({}))).await
    }

    async fn tools(&self) -> Vec<String> {
        self.server.discover(&self.job("model", json!({}))).await.into_iter().map(|tool| tool.name).collect()
    }

    /// Cancels a call once the server has reported on it.
    async fn abandon(&self, executor: &str) {
        let mut job = self.job(executor, json!({}));
        let mut shown = watch(&mut job);
        tokio::select! {
            ended = self.server.run(job) => panic!("{ended:?}"),
            text = shown.recv() => assert_eq!(text.unwrap(), "1/2 waiting\n"),
        }
    }
}

fn events(dir: &TempDir) -> String {
    fs::read_to_string(dir.path().join("events")).unwrap_or_default()
}

/// A zombie does not count.
fn is_running(pid: &Value) -> bool {
    let listed = std::process::Command::new("ps").args(["-o", "stat=", "-p", pid.as_str().unwrap()]).output();
    listed.unwrap().stdout.trim_ascii().first().is_some_and(|state| *state != b'Z')
}

async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    for _ in 0..3000 {
        if holds().await {
            return;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    panic!("it never came to hold");
}
