//! Finding and running other people's compilers.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::Path;
use std::process::{ChildStdout, Command, Stdio};
use std::thread;

use anyhow::{Context, Result, anyhow};

use super::compiler_output::relay;

/// A program that the user has to install.
pub(super) struct Tool {
    pub program: &'static str,
    /// A sentence that says how.
    pub install: &'static str,
}

impl Tool {
    pub fn command(&self, folder: &Path) -> Command {
        let mut command = Command::new(self.program);
        command.current_dir(folder);
        command
    }

    /// What it prints for `args`, if it succeeds. It is an error for it not to be there.
    pub fn ask(&self, folder: &Path, args: &[&str]) -> Result<Option<String>> {
        match self.command(folder).args(args).stdin(Stdio::null()).output() {
            Ok(said) => {
                Ok(said.status.success().then(|| String::from_utf8_lossy(&said.stdout).trim().to_owned()))
            }
            Err(error) if error.kind() == ErrorKind::NotFound => Err(self.lacks("is not on the PATH")),
            Err(error) => Err(self.lacks(&format!("does not start ({error})"))),
        }
    }

    pub fn lacks(&self, what: &str) -> anyhow::Error {
        anyhow!("`{}` {what}. {}", self.program, self.install)
    }
}

/// Runs it, and says whether it succeeded. All that it prints goes to stderr, since stdout is for results.
pub(super) fn passes(command: &mut Command) -> Result<bool> {
    let relayed = run(command, |stdout| {
        relay(stdout);
        Ok(())
    });
    Ok(relayed?.is_some())
}

/// Its stdout, if it succeeds.
pub(super) fn results(command: &mut Command) -> Result<Option<Vec<u8>>> {
    run(command, |mut stdout| {
        let mut bytes = Vec::new();
        stdout.read_to_end(&mut bytes).map(|_| bytes)
    })
}

fn run<T>(command: &mut Command, read: impl FnOnce(ChildStdout) -> io::Result<T>) -> Result<Option<T>> {
    // Cargo writes to a pipe here, so it would turn its colours off.
    if console::colors_enabled_stderr() && std::env::var_os("CARGO_TERM_COLOR").is_none() {
        command.env("CARGO_TERM_COLOR", "always");
    }
    command.env("CARGO_TERM_HYPERLINKS", "false").env("CARGO_TERM_PROGRESS_WHEN", "never");
    let started = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let ended = started.and_then(|mut child| {
        let (stdout, stderr) = child.stdout.take().zip(child.stderr.take()).expect("both are piped");
        let read = thread::scope(|scope| {
            scope.spawn(|| relay(stderr));
            read(stdout)
        });
        child.wait()?.success().then_some(read).transpose()
    });
    ended.with_context(|| format!("cannot run {}", command.get_program().display()))
}

pub(super) fn does_not_compile(compiler: &str) -> anyhow::Error {
    anyhow!(
        "the build failed. Mend what {compiler} reports above, and build again; the component is unchanged"
    )
}

/// Makes the folder, and waits until no other build is at work in it.
pub(super) fn lock(folder: &Path) -> Result<File> {
    let open = || File::options().create(true).append(true).open(folder.join(".lock"));
    let locked = fs::create_dir_all(folder).and_then(|()| open()).and_then(|file| file.lock().map(|()| file));
    locked.with_context(|| format!("cannot write in {}", folder.display()))
}
