//! A real `flatrun serve` with the puppet as its mapper, so that its memory is its own.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use reqwest::{Client, Response, StatusCode};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{guest, scratch};

pub struct Served {
    child: Child,
    client: Client,
}

pub fn project() -> TempDir {
    let dir = scratch();
    let config = format!(
        "limits = {{ lane_depth = 100_000_000, fuel = 100_000_000_000 }}\n\
         [[mapper]]\nname = 'p'\ncomponent = '{}'\nallow = ['*']",
        guest("puppet").display()
    );
    std::fs::write(dir.path().join("flatrun.toml"), config).unwrap();
    dir
}

pub fn flatrun(dir: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_flatrun"));
    command.current_dir(dir).env_remove("FLATRUN_CONFIG").stdout(Stdio::piped());
    command
}

/// A step of the puppet's that spawns `work`, and does `then` on each join.
pub fn spawn(work: Vec<Value>, join: &str, then: Value) -> Value {
    json!({ "spawn": { "work": work, "join": join, "after": { "label": "then", "captured": then } } })
}

impl Served {
    /// Returns once it has answered a message.
    pub async fn start(dir: &Path) -> Self {
        let served = Self::start_as(&mut flatrun(dir));
        served.tell("first", json!([])).await;
        served
    }

    /// Returns once it listens. Its mapper need not be the puppet.
    pub fn start_as(flatrun: &mut Command) -> Self {
        let mut child = flatrun.arg("serve").spawn().unwrap();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        #[allow(deprecated, reason = "the client wants some provider, though it speaks no TLS")]
        let _first_one_holds = rustls::crypto::ring::default_provider().install_default();
        let store = PathBuf::from(format!("/proc/{}/cwd/.flatrun", child.id()));
        // On PostgreSQL each host has a folder of its own, and a project here has one host.
        let own = std::fs::read_dir(store.join("hosts")).into_iter().flatten().flatten().next();
        let socket = own.map_or(store, |folder| folder.path()).join("socket");
        let client = Client::builder().tls_certs_only([]).no_proxy().unix_socket(socket);
        Self { child, client: client.build().unwrap() }
    }

    /// Has the puppet do `steps`, waits, and gives the reply.
    pub async fn tell(&self, session: &str, steps: Value) -> Value {
        let (_, mut answer) = self.post(session, &json!({ "body": { "do": steps }, "wait": true })).await;
        assert_eq!(answer["status"], "done", "{answer}");
        answer["reply"].take()
    }

    /// Returns once the message is stored.
    pub async fn submit(&self, session: &str, steps: Value) {
        let (status, answer) = self.post(session, &json!({ "body": { "do": steps } })).await;
        assert_eq!(status, StatusCode::ACCEPTED, "{answer}");
    }

    pub async fn post(&self, session: &str, message: &Value) -> (StatusCode, Value) {
        self.call(session, "messages", message).await
    }

    /// Returns once the terminal, which is in the same commit as the outcome, is stored.
    pub async fn stop(&self, session: &str) {
        let (_, outcome) = self.call(session, "stop", &json!({})).await;
        assert_eq!(outcome["outcome"], "stopped", "{outcome}");
    }

    async fn call(&self, session: &str, route: &str, body: &Value) -> (StatusCode, Value) {
        let request = self.client.post(format!("http://flatrun/v1/sessions/{session}/{route}"));
        let response = request.json(body).send().await.unwrap();
        (response.status(), response.json().await.unwrap())
    }

    /// `path` is under `/v1`.
    pub async fn get(&self, path: &str) -> Value {
        let response = self.client.get(format!("http://flatrun/v1/{path}")).send().await;
        response.and_then(Response::error_for_status).unwrap().json().await.unwrap()
    }

    pub async fn adopt(&self, sessions: &str, source: &str) {
        let body = json!({ "program": "p", "sessions": sessions, "source": source });
        let adopted = self.client.post("http://flatrun/v1/adoptions").json(&body).send().await.unwrap();
        assert_eq!(adopted.status(), StatusCode::OK, "{}", adopted.text().await.unwrap());
    }

    /// The session's stream of events.
    pub async fn follow(&self, session: &str) -> Response {
        let request = self.client.get(format!("http://flatrun/v1/sessions/{session}/events"));
        request.send().await.and_then(Response::error_for_status).unwrap()
    }

    pub fn processor_time(&self) -> Duration {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.child.id())).unwrap();
        // `utime` and `stime`, which count hundredths of a second.
        let times = stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2);
        Duration::from_millis(10 * times.map(|ticks| ticks.parse::<u64>().unwrap()).sum::<u64>())
    }

    /// Returns once it has exited.
    pub fn end(mut self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
        self.child.wait().unwrap();
    }

    /// The most that has been resident.
    pub fn peak_mb(&self) -> f64 {
        self.megabytes("VmHWM:")
    }

    pub fn resident_mb(&self) -> f64 {
        self.megabytes("VmRSS:")
    }

    fn megabytes(&self, field: &str) -> f64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let kib = status.lines().find_map(|line| line.strip_prefix(field)?.trim().strip_suffix(" kB"));
        kib.unwrap().parse::<f64>().unwrap() * 1024.0 / 1e6
    }
}

/// With SIGKILL.
impl Drop for Served {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
    }
}
