//! The description of `shell` for a model, and the hints that are added to its results.

use serde_json::json;

use super::{Shell, ShellSeal};
use crate::backend::ToolSpec;

/// What commands print when the sandbox has denied them something, in lower case.
#[rustfmt::skip]
const DENIAL_MESSAGES: &[&str] = &[
    "read-only file system", "permission denied", "resource busy", "network is unreachable", "could not resolve",
    "name resolution", "eai_again", "erofs", "eacces", "offline", ".env: not found",
];

impl Shell {
    pub fn tool(&self) -> ToolSpec {
        let mut description = "Runs a command with bash, or with sh where there is no bash. It has no input and \
                               no terminal. Returns its exit code, stdout and stderr. Each call starts afresh, so \
                               `cd` and variables do not carry over. What it leaves running goes on as a job, \
                               whose number is for `shell_jobs`."
            .to_owned();
        let mut properties = json!({
            "command": { "type": "string" },
            "cwd": { "type": "string", "description": "The folder to run in, if not the working folder." },
            "background": { "type": "boolean", "description": "Return after a second, and leave it running as a job. For a server or a watcher." },
        });
        if let Some(config) = self.config.sandbox.as_ref().filter(|_| self.sandbox.is_some()) {
            let network = if config.network {
                ""
            } else {
                " It has no network but a localhost that this session's commands share, and that the person's browser does not reach."
            };
            description += &format!(
                "\nIt runs in a sandbox. It writes only to the working folder and to a /tmp of this session's, \
                 which the file tools do not see. It cannot read files that hold secrets, such as .env, nor \
                 change what git or an editor runs unasked, such as .git/config and hooks.{network}"
            );
            properties["outside"] = json!({ "type": "boolean", "description": "Run it outside the sandbox. The person is asked first, so set it only for a command that needs it." });
            properties["reason"] = json!({ "type": "string", "description": "With `outside`: why, in a sentence for the person." });
        }
        ToolSpec::new("shell", &description, properties, &["command"])
    }
}

/// Whether git failed to replace or remove a file in a checkout. It exits with 0 even then.
pub(super) fn has_stale_files(seal: &ShellSeal) -> bool {
    let is_refusal = |line: &str| {
        ["error: unable to unlink", "warning: unable to unlink"].iter().any(|start| line.starts_with(start))
            && ["resource busy", "Read-only file system"].iter().any(|end| line.ends_with(end))
    };
    seal.stderr.lines().chain(seal.stdout.lines()).any(is_refusal)
}

/// A hint for the model, if the sandbox may be why a confined command failed.
pub(super) fn note(seal: &ShellSeal) -> Option<&'static str> {
    if has_stale_files(seal) {
        return Some(
            "Git did the rest, but the sandbox kept it from changing the protected files that it names. They are \
             out of date, so do not commit them. Ask with `outside` to `git restore` or remove them.",
        );
    }
    let has_denial = |text: &String| {
        let text = text.to_lowercase();
        DENIAL_MESSAGES.iter().any(|sign| text.contains(sign))
    };
    let is_stopped =
        seal.exit.is_some_and(|exit| exit != 0) && [&seal.stderr, &seal.stdout].into_iter().any(has_denial);
    is_stopped
        .then_some("The sandbox may be the cause. If the task needs what it withholds, ask with `outside`.")
}
