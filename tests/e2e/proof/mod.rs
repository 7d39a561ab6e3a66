//! The real binary under kills, crowds, a full disk, damage, mutated input and each of its limits.

mod connections;
mod damage;
pub mod fixtures;
mod full_disk;
mod fuzz;
mod given_up;
mod kills;
mod limits;
pub mod load;
mod long_runs;
mod syncs;
mod watchers;

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::*;

/// The status and the body, unless the host went away first.
fn try_post(store: &Path, path: &str, body: &[u8]) -> Option<(u16, Value)> {
    Client::Socket(store.join("socket")).try_post(path, body, PATIENCE)
}

/// Whether the host acknowledged the message.
fn try_send(store: &Path, session: &str, message: &Value) -> bool {
    let answer = try_post(store, &format!("/v1/sessions/{session}/messages"), message.to_string().as_bytes());
    matches!(answer, Some((200 | 202, _)))
}

/// `flatrun serve` as the last arguments of `wrapper`, which must end by becoming it. Waits until it is ready.
fn serve_under(project: &Project, wrapper: &[&str]) -> Running {
    let host = Running::start(project.command_under(wrapper, &["--json", "serve"]), Stdio::null());
    host.ready();
    host
}

/// A host on a TCP port, whose process can be looked at.
struct Watched {
    host: Running,
    ready: Value,
    pid: i32,
}

impl Watched {
    /// `limits` is shell code that runs first.
    fn serve(project: &Project, limits: &str) -> Self {
        let script = format!("{limits}\necho $$ > host.pid; exec \"$@\"");
        let serve = ["--json", "serve", "--listen", "127.0.0.1:0"];
        let host =
            Running::start(project.command_under(&["sh", "-ec", &script, "sh"], &serve), Stdio::null());
        let ready = host.ready();
        Self { host, ready, pid: project.await_pid("host.pid") }
    }

    /// The most that its resident memory grew by during `task`, in MiB.
    fn growth(&self, task: impl FnOnce()) -> u64 {
        let peak = || {
            let status = std::fs::read_to_string(format!("/proc/{}/status", self.pid)).unwrap();
            let mut words = status.split_whitespace().skip_while(|word| *word != "VmHWM:");
            words.nth(1).unwrap().parse::<u64>().unwrap() / 1024
        };
        // This sets the peak back to what is resident now.
        std::fs::write(format!("/proc/{}/clear_refs", self.pid), "5").unwrap();
        let before = peak();
        task();
        peak().saturating_sub(before)
    }
}

/// The puppet's counter `key` in a session.
fn counter(project: &Project, session: &str, key: &str) -> u64 {
    project.run(&["kv", session, key]).lines().pop().map_or(0, |entry| entry["value"].as_u64().unwrap())
}

#[track_caller]
fn verify(project: &Project) {
    project.run(&["verify"]).exits(0);
}
