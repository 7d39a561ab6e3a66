//! One `flatrun` process.

use std::fs::{self, File};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

use super::{until, wait_until};

/// It is killed when dropped, so a failing test leaves nothing behind.
pub struct Running {
    child: Child,
    output: TempDir,
}

#[derive(Debug)]
pub struct Ran {
    /// `None` if a signal killed the process.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Running {
    pub fn start(mut command: Command, stdin: impl Into<Stdio>) -> Self {
        let output = tempfile::tempdir().unwrap();
        let file = |name| File::create(output.path().join(name)).unwrap();
        let child = command.stdin(stdin).stdout(file("stdout")).stderr(file("stderr")).spawn().unwrap();
        Self { child, output }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// All that it has printed so far.
    pub fn stdout(&self) -> String {
        self.printed("stdout")
    }

    pub fn stderr(&self) -> String {
        self.printed("stderr")
    }

    fn printed(&self, stream: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.output.path().join(stream)).unwrap()).into_owned()
    }

    /// Waits for the line that `serve --json` prints once it is ready.
    #[track_caller]
    pub fn ready(&self) -> Value {
        let ready: Value = until("the host to be ready", || serde_json::from_str(&self.stdout()).ok());
        assert!(ready["error"].is_null(), "{ready}");
        ready
    }

    #[track_caller]
    pub fn await_output(&self, text: &str) {
        wait_until(text, || self.stdout().contains(text));
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    #[track_caller]
    pub fn wait(mut self) -> Ran {
        let status = until("flatrun to exit", || self.child.try_wait().unwrap());
        Ran { code: status.code(), stdout: self.stdout(), stderr: self.stderr() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _may_be_gone = self.child.kill();
        let _reaped = self.child.wait();
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self:#?}");
        self
    }

    /// The reply of a turn that must be done.
    #[track_caller]
    pub fn reply(self) -> Value {
        self.exits(0).line()["reply"].take()
    }

    /// Fails unless all of stdout is JSON Lines.
    #[track_caller]
    pub fn lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    #[track_caller]
    pub fn line(&self) -> Value {
        let mut lines = self.lines();
        assert_eq!(lines.len(), 1, "{self:#?}");
        lines.remove(0)
    }
}
