//! A folder with a config in it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Ran, Running, guest, strace, until};

pub struct Project(TempDir);

impl Project {
    pub fn empty() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn new(config: &str) -> Self {
        let project = Self::empty();
        project.configure(config);
        project
    }

    /// One mapper, `p`, which does what each message says and may use anything. `more` follows its table.
    pub fn puppet(more: &str) -> Self {
        Self::new(&format!(
            "[[mapper]]\nname = 'p'\ncomponent = '$GUESTS/puppet.wasm'\nallow = ['*']\n{more}"
        ))
    }

    /// `$GUESTS` stands for the folder of the built guests.
    pub fn configure(&self, config: &str) {
        self.write(
            "flatrun.toml",
            config.replace("$GUESTS", guest("puppet").parent().unwrap().to_str().unwrap()),
        );
    }

    /// In one step, so that a running host never sees half of it.
    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path("draft"), bytes).unwrap();
        fs::rename(self.path("draft"), self.path(name)).unwrap();
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Tests share one compile cache, and see nothing of the environment's flatrun or keys.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_flatrun"));
        command
            .args(args)
            .current_dir(self.0.path())
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap());
        command.env("FLATRUN_CACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("compiled"));
        command
    }

    /// A command that runs `wrapper`, with flatrun and `args` as its last arguments.
    pub fn command_under(&self, wrapper: &[&str], args: &[&str]) -> Command {
        let flatrun = self.command(args);
        let mut command = Command::new(wrapper[0]);
        command.args(&wrapper[1..]).arg(flatrun.get_program()).args(args);
        command.current_dir(self.0.path()).env_clear();
        command.envs(flatrun.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command
    }

    /// With `--json`.
    pub fn start(&self, args: &[&str]) -> Running {
        Running::start(self.command(&[&["--json"], args].concat()), Stdio::null())
    }

    /// As [`Self::start`], but it gets SIGKILL once one of its threads has written `commits` commits to fjall.
    /// strace sends it, since a kill from the test itself would come too late on a fast disk.
    pub fn start_to_die_after(&self, commits: usize, args: &[&str]) -> Running {
        let kill = format!("inject=fdatasync:signal=KILL:when={commits}");
        let killer = strace(&["-e", "trace=fdatasync", "-e", &kill, "-o", "/dev/null"]);
        let command = self.command_under(&killer, &[&["--json"], args].concat());
        Running::start(command, Stdio::null())
    }

    /// With `--json`.
    #[track_caller]
    pub fn run(&self, args: &[&str]) -> Ran {
        self.start(args).wait()
    }

    /// Has the puppet do `steps`, and waits.
    #[track_caller]
    pub fn tell(&self, session: &str, steps: Value) -> Ran {
        self.run(&["send", session, "--data", &json!({ "do": steps }).to_string()])
    }

    /// `flatrun serve`, once it is ready, and the line that it printed.
    #[track_caller]
    pub fn serve(&self, args: &[&str]) -> (Running, Value) {
        let host = self.start(&[&["serve"], args].concat());
        let ready = host.ready();
        (host, ready)
    }

    #[track_caller]
    pub fn status(&self, session: &str) -> Value {
        self.run(&["status", session]).exits(0).line()
    }

    /// The session's records of one kind. A session that does not exist has none.
    pub fn records(&self, session: &str, kind: &str) -> Vec<Value> {
        self.run(&["log", session]).lines().into_iter().filter(|record| record["kind"] == kind).collect()
    }

    /// Waits until the session has `count` records of a kind, and gives the last of them.
    #[track_caller]
    pub fn await_record(&self, session: &str, kind: &str, count: usize) -> Value {
        until(kind, || self.records(session, kind).into_iter().nth(count - 1))
    }
}
