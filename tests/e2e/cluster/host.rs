//! A `flatrun serve`, and its API.

use std::io::BufRead;
use std::process::{Command, Stdio};
use std::thread::{self, JoinHandle};
use std::time::Instant;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::Gate;
use crate::support::{Client, PATIENCE, Project, Running, in_background, wait_until};

pub const SERVE: [&str; 4] = ["--json", "serve", "--listen", "127.0.0.1:0"];

pub struct Host {
    pub process: Running,
    pub api: Client,
    pub project: Project,
}

impl Host {
    #[track_caller]
    pub fn start(project: Project) -> Self {
        Self::run(project.command(&SERVE), project)
    }

    /// As on another machine, it can neither see nor end the processes of other hosts.
    #[track_caller]
    pub fn apart(project: Project) -> Self {
        let unshare = ["unshare", "--map-root-user", "--pid", "--kill-child", "--mount-proc"];
        Self::run(project.command_under(&unshare, &SERVE), project)
    }

    #[track_caller]
    pub fn run(command: Command, project: Project) -> Self {
        let process = Running::start(command, Stdio::null());
        Self { api: Client::authorized(&process.ready()), process, project }
    }

    /// With SIGKILL. Gives its folder, which goes too unless it is kept.
    pub fn kill(self) -> Project {
        self.project
    }

    /// With SIGTERM. Gives its folder.
    #[track_caller]
    pub fn shut_down(self) -> Project {
        self.process.signal(Signal::TERM);
        self.process.wait().exits(143);
        self.project
    }

    /// Has the puppet do `steps`, and gives the answer.
    #[track_caller]
    pub fn tell(&self, session: &str, steps: Value) -> Value {
        let (status, answer) = self.api.send(session, &json!({ "body": { "do": steps }, "wait": true }));
        assert_eq!(status, 200, "{answer}");
        answer
    }

    /// As `tell`, on a thread of its own. The message's id is `id`.
    pub fn begin(&self, session: &'static str, id: &str, steps: Value) -> JoinHandle<(u16, Value)> {
        let (api, message) = (self.api.clone(), json!({ "id": id, "body": { "do": steps }, "wait": true }));
        thread::spawn(move || api.send(session, &message))
    }

    /// Makes this host the owner of a new session, by a command that runs in its background.
    #[track_caller]
    pub fn hold(&self, session: &str) -> Gate {
        let gate = Gate::new();
        self.tell(session, json!([in_background(gate.step(0))]));
        gate.attempt(1);
        gate
    }

    #[track_caller]
    pub fn status(&self, session: &str) -> Value {
        let (status, answer) = self.api.get(&format!("/v1/sessions/{session}"));
        assert_eq!(status, 200, "{answer}");
        answer
    }

    /// The `data` of each event, from the session's first record.
    #[track_caller]
    pub fn events(&self, session: &str) -> impl Iterator<Item = Value> + use<> {
        let (status, stream) = self.api.open(&format!("GET /v1/sessions/{session}/events?after=0"), &[], "");
        assert_eq!(status, 200);
        // Keep-alives would hold a test that has hung for ever.
        let began = Instant::now();
        let lines = stream.lines().map(Result::unwrap).take_while(move |_| began.elapsed() < PATIENCE);
        lines.filter_map(|line| Some(serde_json::from_str(line.strip_prefix("data:")?).unwrap()))
    }

    #[track_caller]
    pub fn await_health(&self, status: u16) {
        wait_until("a change of health", || self.api.get("/healthz").0 == status);
    }
}
