//! A command that notes who runs it, and runs until the test lets it through or ends.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Project, spawn_shell, until, wait_until};

const SCRIPT: &str = r#"cd "$(dirname "$0")"
echo "$HOST $$ $FLATRUN_IDEMPOTENCY_KEY" >> attempts
while [ -e gate ] && [ ! -e open ]; do sleep 0.1; done
echo through
"#;

pub struct Gate(Project);

#[derive(Debug)]
pub struct Attempt {
    pub host: String,
    pid: String,
    pub key: String,
}

impl Gate {
    pub fn new() -> Self {
        let folder = Project::empty();
        folder.write("gate", SCRIPT);
        Self(folder)
    }

    pub fn command(&self) -> String {
        format!("sh '{}'", self.0.path("gate").display())
    }

    /// A step that runs the command, and replies with its join.
    pub fn step(&self, retries: u32) -> Value {
        let mut step = self.then(json!(["reply-event"]));
        step["spawn"]["work"][0]["retries"] = retries.into();
        step
    }

    pub fn then(&self, steps: Value) -> Value {
        spawn_shell(&self.command(), steps)
    }

    pub fn open(&self) {
        self.0.write("open", "");
    }

    pub fn attempts(&self) -> Vec<Attempt> {
        let attempt = |line: &str| {
            let mut words = line.split(' ').map(str::to_owned);
            Some(Attempt { host: words.next()?, pid: words.next()?, key: words.next()? })
        };
        fs::read_to_string(self.0.path("attempts")).unwrap_or_default().lines().filter_map(attempt).collect()
    }

    /// Waits for an attempt to begin. They are numbered from 1.
    #[track_caller]
    pub fn attempt(&self, number: usize) -> Attempt {
        until("an attempt at the command", || self.attempts().into_iter().nth(number - 1))
    }
}

impl Attempt {
    /// A zombie counts as dead.
    pub fn is_alive(&self) -> bool {
        fs::read(format!("/proc/{}/cmdline", self.pid)).is_ok_and(|command| command.ends_with(b"/gate\0"))
    }

    #[track_caller]
    pub fn await_death(&self) {
        wait_until("the command to die", || !self.is_alive());
    }
}
