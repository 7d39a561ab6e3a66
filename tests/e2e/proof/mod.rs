//! The real binary under kills, a full disk, damage, mutated input and each of its limits.

mod damage;
mod fixtures;
mod full_disk;
mod fuzz;
mod kills;
mod limits;
mod syncs;

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{Client, Project, Running, until};

/// The status and the body, unless the host went away first.
fn try_post(store: &Path, path: &str, body: &[u8]) -> Option<(u16, Value)> {
    let mut stream = UnixStream::connect(store.join("socket")).ok()?;
    stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
    let head = format!("POST {path} HTTP/1.0\r\nContent-Length: {}\r\n\r\n", body.len());
    // A host may refuse before it has read all, and then its answer is there all the same.
    let (_sent, mut response) = (stream.write_all(&[head.as_bytes(), body].concat()), Vec::new());
    let _read = stream.read_to_end(&mut response);
    let (head, body) = str::from_utf8(&response).ok()?.split_once("\r\n\r\n")?;
    Some((head.split(' ').nth(1)?.parse().ok()?, serde_json::from_str(body).ok()?))
}

/// Whether the host acknowledged the message.
fn try_send(store: &Path, session: &str, message: &Value) -> bool {
    let answer = try_post(store, &format!("/v1/sessions/{session}/messages"), message.to_string().as_bytes());
    matches!(answer, Some((200 | 202, _)))
}

/// The session's records of one kind. One that does not exist has none.
fn records(client: &Client, session: &str, kind: &str) -> Vec<Value> {
    let (mut found, mut after) = (Vec::new(), 0);
    loop {
        let (status, page) = client.get(&format!("/v1/sessions/{session}/log?after={after}"));
        assert!(matches!(status, 200 | 404), "{page}");
        let Some(page) = page.as_array().filter(|page| !page.is_empty()) else { return found };
        after += page.len();
        found.extend(page.iter().filter(|record| record["kind"] == kind).cloned());
    }
}

/// `flatrun serve` as the last arguments of `wrapper`, which must end by becoming it. Waits until it is ready.
fn serve_under(project: &Project, wrapper: &[&str]) -> Running {
    let flatrun = project.command(&["--json", "serve"]);
    let mut command = Command::new(wrapper[0]);
    command.args(&wrapper[1..]).arg(flatrun.get_program()).args(flatrun.get_args());
    command.current_dir(project.path("")).env_clear();
    command.envs(flatrun.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let host = Running::start(command, Stdio::null());
    let ready: Value = until("the host to be ready", || serde_json::from_str(&host.stdout()).ok());
    assert!(ready["error"].is_null(), "{ready}");
    host
}

/// Text that does not compress.
fn noise(rng: &mut fastrand::Rng, bytes: usize) -> String {
    (0..bytes).map(|_| rng.alphanumeric()).collect()
}

/// The puppet's counter `key` in a session.
fn counter(project: &Project, session: &str, key: &str) -> u64 {
    project.run(&["kv", session, key]).lines().pop().map_or(0, |entry| entry["value"].as_u64().unwrap())
}

#[track_caller]
fn verify(project: &Project) {
    project.run(&["verify"]).exits(0);
}
