//! The agent in a real repository, under the config that `init` writes.

mod approvals;
mod chat;
mod edits;
mod git;
mod jobs;
mod limits;
mod planted;
mod prompt;
mod sandbox;
mod undo;

use std::fs::{self, File};
use std::ops::Deref;
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

const SECRET: &str = "sk-never-to-be-seen";
/// The message to which the script answers with calls.
const GO: &str = "go-ahead";

struct Repository {
    project: Project,
    home: TempDir,
    /// The command that flatrun runs under.
    wrapper: Vec<&'static str>,
}

impl Deref for Repository {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

impl Repository {
    fn new() -> Self {
        let repo =
            Self { project: Project::empty(), home: tempfile::tempdir().unwrap(), wrapper: vec!["env"] };
        repo.run(&["init"]).exits(0);
        fs::write(repo.home.path().join(".gitconfig"), "[user]\nname = T\nemail = t@example.com\n").unwrap();
        repo.sh(&format!(
            "git init -q && printf '.env\\nscript.jsonl\\n' >.gitignore && echo one >a.txt && echo API_KEY={SECRET} >.env \
             && git add a.txt .gitignore && git commit -qm first && mkdir ~/.ssh && echo {SECRET} >~/.ssh/id_ed25519"
        ));
        repo
    }

    /// As the person, outside any sandbox.
    #[track_caller]
    fn sh(&self, script: &str) -> String {
        let mut shell = Command::new("timeout");
        shell.args(["120", "sh", "-c", script]).current_dir(self.path("."));
        let ran = shell.env("HOME", self.home.path()).output().unwrap();
        assert!(ran.status.success(), "{ran:?}");
        String::from_utf8(ran.stdout).unwrap()
    }

    fn set(&self, settings: &str) {
        self.reconfigure("name = \"agent\"", &format!("name = \"agent\"\nsettings = {{ {settings} }}"));
    }

    fn script(&self, lines: &[Value]) {
        self.write("script.jsonl", lines.iter().map(|line| format!("{line}\n")).collect::<String>());
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = self.command_under(&self.wrapper, args);
        command.env("HOME", self.home.path());
        command
    }

    /// With `--json`.
    #[track_caller]
    fn run(&self, args: &[&str]) -> Ran {
        self.run_plain(&[&["--json"], args].concat())
    }

    #[track_caller]
    fn run_plain(&self, args: &[&str]) -> Ran {
        Running::start(self.command(args), Stdio::null()).wait()
    }

    #[track_caller]
    fn chat(&self, args: &[&str], input: &str) -> Ran {
        let file = self.home.path().join("input");
        fs::write(&file, input).unwrap();
        Running::start(self.command(&[&["chat"], args].concat()), File::open(file).unwrap()).wait()
    }

    /// Has the model of the session `s` make these calls in one answer.
    #[track_caller]
    fn attempt(&self, calls: &[Value]) -> Ran {
        self.script(&[json!({ "when": GO, "calls": calls }), json!({ "text": "done" })]);
        self.run(&["send", "s", GO])
    }

    /// As `attempt`, where no question may be asked. Gives the text of each result.
    #[track_caller]
    fn calls(&self, calls: &[Value]) -> Vec<String> {
        self.attempt(calls).exits(0);
        self.last_results()
    }

    /// In the order of the calls.
    fn last_results(&self) -> Vec<String> {
        let cells = self.run(&["transcript", "s", "--full"]).lines();
        let answer = cells.iter().rposition(|cell| cell["assistant"]["calls"].is_array()).unwrap();
        let result = |call: &Value| {
            let cell =
                cells[answer..].iter().find(|cell| cell["tool-result"]["call_id"] == call["id"]).unwrap();
            cell["tool-result"]["content"]["text"].as_str().unwrap().to_owned()
        };
        cells[answer]["assistant"]["calls"].as_array().unwrap().iter().map(result).collect()
    }

    #[track_caller]
    fn one(&self, call: Value) -> String {
        self.calls(&[call]).remove(0)
    }

    /// The result of a call that gives JSON.
    #[track_caller]
    fn value(&self, call: Value) -> Value {
        let text = self.one(call);
        serde_json::from_str(&text).unwrap_or_else(|_| panic!("{text}"))
    }

    /// What a command that must succeed prints.
    #[track_caller]
    fn works(&self, command: &str) -> String {
        let seal = self.value(shell(command));
        assert_eq!(seal["exit"], 0, "{command}: {seal}");
        seal["stdout"].as_str().unwrap().to_owned()
    }
}

/// Deleting the session ends its jobs, and removes its temporary folder.
impl Drop for Repository {
    fn drop(&mut self) {
        self.run(&["delete", "s"]);
    }
}

fn call(name: &str, arguments: Value) -> Value {
    json!({ "name": name, "arguments": arguments })
}

fn shell(command: &str) -> Value {
    call("shell", json!({ "command": command }))
}

fn read(path: &str) -> Value {
    call("files_read", json!({ "path": path }))
}

fn write(path: &str, content: &str) -> Value {
    call("files_write", json!({ "path": path, "content": content }))
}

fn edit(path: &str, old: &str, new: &str) -> Value {
    call("files_edit", json!({ "path": path, "old": old, "new": new }))
}
