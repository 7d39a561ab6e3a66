//! A folder with a config in it.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use super::{Ran, Running, doing, guest, strace, until, wait_until};

const CACHE: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/compiled");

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

    /// One mapper, `p`, which is the guest named. `more` follows its table.
    pub fn of(guest: &str, more: &str) -> Self {
        Self::new(&format!("[[mapper]]\nname = 'p'\ncomponent = '$GUESTS/{guest}.wasm'\n{more}"))
    }

    /// Its mapper does what each message says, and may use anything.
    pub fn puppet(more: &str) -> Self {
        Self::of("puppet", &format!("allow = ['*']\n{more}"))
    }

    /// `$GUESTS` stands for the folder of the built guests.
    pub fn configure(&self, config: &str) {
        let puppet = guest("puppet");
        self.write("flatrun.toml", config.replace("$GUESTS", puppet.parent().unwrap().to_str().unwrap()));
    }

    /// Replaces the first `old` in the config.
    #[track_caller]
    pub fn reconfigure(&self, old: &str, new: &str) {
        let config = self.read("flatrun.toml");
        assert!(config.contains(old));
        self.write("flatrun.toml", config.replacen(old, new, 1));
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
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
        command.args(args).current_dir(self.0.path()).env_clear();
        command.env("PATH", std::env::var_os("PATH").unwrap()).env("FLATRUN_CACHE", CACHE);
        command
    }

    /// An embedded host keeps its compile cache in its store's folder, so that is linked to the tests' cache.
    pub fn link_cache(&self) {
        std::os::unix::fs::symlink(CACHE, self.path(".flatrun/cache")).unwrap();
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
        self.start_with(args, &[])
    }

    /// With `--json`, and more variables.
    pub fn start_with(&self, args: &[&str], env: &[(&str, &str)]) -> Running {
        let mut command = self.command(&[&["--json"], args].concat());
        command.envs(env.iter().copied());
        Running::start(command, Stdio::null())
    }

    /// Without `--json`.
    pub fn start_plain(&self, args: &[&str]) -> Running {
        Running::start(self.command(args), Stdio::null())
    }

    /// Without `--json`.
    pub fn start_with_input(&self, args: &[&str], stdin: impl AsRef<[u8]>) -> Running {
        self.write("input", stdin);
        Running::start(self.command(args), File::open(self.path("input")).unwrap())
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

    /// Without `--json`.
    #[track_caller]
    pub fn run_plain(&self, args: &[&str]) -> Ran {
        self.start_plain(args).wait()
    }

    /// Has the puppet do `steps`, and waits.
    #[track_caller]
    pub fn tell(&self, session: &str, steps: Value) -> Ran {
        self.run(&["send", session, "--data", &doing(steps)])
    }

    /// Sends each of the JSON `lines`, and waits.
    #[track_caller]
    pub fn send_lines(&self, session: &str, lines: impl AsRef<[u8]>) -> Ran {
        self.write("in.jsonl", lines);
        self.run(&["send", session, "--file", "in.jsonl"])
    }

    /// Gives the session `s` turns of about a hundred tokens, which start `turn 1` to `turn 6`.
    #[track_caller]
    pub fn send_six_turns(&self) {
        let turns = (1..=6).map(|turn| format!("\"turn {turn} {}\"\n", "word ".repeat(80)));
        self.send_lines("s", turns.collect::<String>()).exits(0);
    }

    #[track_caller]
    pub fn import(&self, export: impl AsRef<[u8]>) -> Ran {
        self.write("in.jsonl", export);
        self.run(&["import", "in.jsonl"])
    }

    /// `flatrun serve`, once it is ready, and the line that it printed.
    #[track_caller]
    pub fn serve(&self, args: &[&str]) -> (Running, Value) {
        self.serve_with(args, &[])
    }

    #[track_caller]
    pub fn serve_with(&self, args: &[&str], env: &[(&str, &str)]) -> (Running, Value) {
        let host = self.start_with(&[&["serve"], args].concat(), env);
        let ready = host.ready();
        (host, ready)
    }

    /// With a host that is ready.
    #[track_caller]
    pub fn served(self) -> (Self, Running) {
        let (host, _) = self.serve(&[]);
        (self, host)
    }

    #[track_caller]
    pub fn await_file(&self, name: &str) {
        wait_until(name, || self.path(name).exists());
    }

    /// Waits until a command has written a process id into this file.
    #[track_caller]
    pub fn await_pid(&self, name: &str) -> i32 {
        until(name, || fs::read_to_string(self.path(name)).ok()?.trim().parse().ok())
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
