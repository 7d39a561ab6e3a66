//! Real servers: the reference one, one made with the official SDK, and two of our own that misbehave.
//! Each rig has a store id of its own, so it ends only what it started.

mod answers;
mod faults;
mod lists;
mod serving;

use std::fs;
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use super::*;
use crate::fixture::{assert_failed, cx, eventually, made, ok, project, watch};

const OWN: &str = "tests/support/mcp-server.cjs";
const ODD: &str = "tests/mcp/odd-server.js";

struct Rig {
    dir: TempDir,
    config: Config,
    servers: Servers,
    server: Arc<dyn ExecutorBackend>,
    /// The process behind a URL.
    _listener: Option<Child>,
}

impl Rig {
    /// `keys` are those of the table `[mcp.m]`.
    fn new(keys: &str) -> Self {
        let (dir, config) = project(&format!("[mcp.m]\n{keys}"));
        let servers = Servers::new(&dir.path().display().to_string(), Arc::new(|| {}));
        let server = servers.configure(&config).remove("m").unwrap();
        Self { dir, config, servers, server, _listener: None }
    }

    fn own(flag: &str, keys: &str) -> Self {
        Self::new(&format!("command = ['node', '{}', '{flag}']\n{keys}", made(OWN)))
    }

    /// The server is `script`, which runs in the rig's folder.
    async fn at(script: &str, over_http: bool) -> Self {
        if !over_http {
            return Self::new(&format!("command = ['node', '{}']\nstartup_ms = 120_000", made(script)));
        }
        let dir = tempfile::tempdir().unwrap();
        let (listener, port) = listen(script, &dir).await;
        let rig = Self::new(&format!("url = 'http://127.0.0.1:{port}/mcp'"));
        Self { dir, _listener: Some(listener), ..rig }
    }

    /// A server that gives these answers, over each transport.
    async fn odd(answers: Value) -> [Self; 2] {
        let rigs = [Self::at(ODD, false).await, Self::at(ODD, true).await];
        rigs.iter().for_each(|rig| rig.answer(&answers));
        rigs
    }

    fn answer(&self, answers: &Value) {
        let [draft, file] = ["draft", "answers.json"].map(|name| self.dir.path().join(name));
        fs::write(&draft, answers.to_string()).unwrap();
        fs::rename(draft, file).unwrap();
    }

    /// Has the odd server give this answer to a call.
    async fn say(&self, answer: Value) -> Attempt {
        let call = self.server.run(self.cx("m_say", answer));
        tokio::time::timeout(Duration::from_secs(120), call).await.expect("the call hangs")
    }

    fn cx(&self, executor: &str, input: Value) -> AttemptContext {
        AttemptContext { executor: executor.to_owned(), ..cx(&self.dir, input) }
    }

    async fn call(&self, executor: &str) -> Attempt {
        self.server.run(self.cx(executor, json!({}))).await
    }

    async fn offer(&self) -> ServerTools {
        self.server.discover(&self.cx("model", json!({}))).await.remove(0)
    }

    async fn tools(&self) -> Vec<String> {
        self.offer().await.tools.into_iter().map(|tool| tool.name).collect()
    }

    /// Cancels a call once the server has reported on it.
    async fn abandon(&self, executor: &str) {
        let mut cx = self.cx(executor, json!({}));
        let mut shown = watch(&mut cx);
        tokio::select! {
            ended = self.server.run(cx) => panic!("{ended:?}"),
            text = shown.recv() => assert_eq!(text.unwrap(), "1/2 waiting\n"),
        }
    }
}

/// Starts `script` as an HTTP server, and gives its port.
async fn listen(script: &str, dir: &TempDir) -> (Child, String) {
    let mut node = Command::new("node");
    node.args([&made(script), "http"]).current_dir(dir).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut node = node.kill_on_drop(true).spawn().unwrap();
    let port = BufReader::new(node.stdout.take().unwrap()).lines().next_line().await.unwrap().unwrap();
    (node, port)
}

fn text(text: &str) -> Value {
    json!({ "result": { "content": [{ "type": "text", "text": text }] } })
}

fn events(dir: &TempDir) -> String {
    fs::read_to_string(dir.path().join("events")).unwrap_or_default()
}

/// A zombie does not count.
fn is_running(pid: &Value) -> bool {
    let listed = std::process::Command::new("ps").args(["-o", "stat=", "-p", pid.as_str().unwrap()]).output();
    listed.unwrap().stdout.trim_ascii().first().is_some_and(|state| *state != b'Z')
}
