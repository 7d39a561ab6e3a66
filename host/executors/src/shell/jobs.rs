//! The `shell_jobs` executor: lists, reads and ends what a session's commands have left running.
//!
//! A job's number is the id of the work that started it. Its command and logs are files, so a later host
//! process finds it too.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::Duration;

use flatrun_config::secrets::{Redactor, Secrets};
use flatrun_kernel::attempt::Attempt;
use flatrun_kernel::lenient::number;
use flatrun_kernel::setup::executor::SHELL_JOBS;
use futures_util::future::BoxFuture;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::marker::Marker;
use super::processes::{ProcessFinder, ProcessIdentity};
use super::scratch::Scratch;
use super::{end, subreaper};
use crate::backend::{AttemptContext, ExecutorBackend, Fallible, ToolSpec};
use crate::input::{invalid, object};
use crate::linked::entries;

const COMMAND_BYTES: usize = 200;
/// The bytes of each stream that a program gets.
const TAIL: usize = 64 << 10;
const MAX_WAIT_MS: u64 = 300_000;
const POLL: Duration = Duration::from_millis(100);
/// A list shows only this many of the jobs that have ended, the newest ones.
const MAX_ENDED_LISTED: usize = 20;

pub struct Jobs {
    pub(super) store: Marker,
    pub(super) secrets: Secrets,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Input {
    action: Option<Action>,
    #[serde(default, alias = "id", alias = "job_id", deserialize_with = "number")]
    job: Option<u64>,
    #[serde(default, deserialize_with = "number")]
    wait_ms: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Action {
    List,
    #[serde(alias = "output", alias = "logs", alias = "wait")]
    Read,
    #[serde(alias = "kill", alias = "stop")]
    End,
}

/// Records a new job, and returns the folder for its logs.
pub(super) fn record(session: &Marker, work: u64, command: &str, exit: Option<i32>) -> io::Result<PathBuf> {
    let folder = Scratch::of(session)?.join("jobs").join(work.to_string());
    fs::create_dir_all(&folder)?;
    let start = &command[..command.floor_char_boundary(COMMAND_BYTES)];
    fs::write(folder.join("command"), format!("{start}{}", if start == command { "" } else { "…" }))?;
    exit.map_or(Ok(()), |exit| fs::write(folder.join("exit.new"), exit.to_string())).map(|()| folder)
}

/// Whether any process except `other_than` is running under the marker.
pub(super) async fn is_running(marker: Marker, other_than: Option<ProcessIdentity>) -> bool {
    if !super::processes::can_be_listed() {
        return !subreaper::started_under(&marker).is_empty();
    }
    let search = move || {
        ProcessFinder::new(marker, Default::default()).find().iter().any(|it| Some(it.identity) != other_than)
    };
    tokio::task::spawn_blocking(search).await.unwrap_or(false)
}

impl Jobs {
    pub fn tool() -> ToolSpec {
        let description = "Lists the jobs that `shell` has left running, reads the end of what one has printed \
                           since its command returned, or ends one.";
        let properties = json!({
            "action": { "type": "string", "enum": ["list", "read", "end"] },
            "job": { "type": "integer" },
            "wait_ms": { "type": "integer", "description": "With `read`: first wait up to this long for the job to finish." },
        });
        ToolSpec::new(SHELL_JOBS, description, properties, &["action"])
    }

    async fn execute(&self, cx: AttemptContext) -> Fallible<Value> {
        let (input, session) = (object::<Input>(&cx.input)?, self.store.session(&cx.session));
        let action = input.action.unwrap_or(if input.job.is_some() { Action::Read } else { Action::List });
        let known = known(&session);
        if action == Action::List {
            let (mut listed, mut ended) = (Vec::new(), 0);
            for (work, folder) in known.iter().rev() {
                let described = describe(&session, *work, folder).await;
                ended += usize::from(described["running"] == false);
                listed
                    .extend((described["running"] == true || ended <= MAX_ENDED_LISTED).then_some(described));
            }
            listed.reverse();
            return Ok(json!({ "jobs": listed }));
        }
        let work = input.job.ok_or_else(|| invalid("give the `job`"))?;
        let found = known.iter().find(|(each, _)| *each == work);
        let (_, folder) = found.ok_or_else(|| invalid(format!("there is no job {work} on this machine")))?;
        if action == Action::End {
            end(session.clone(), session.work(work)).await;
        }
        let until = Instant::now() + Duration::from_millis(input.wait_ms.unwrap_or(0).min(MAX_WAIT_MS));
        while Instant::now() < until && is_running(session.work(work), None).await {
            tokio::time::sleep(POLL).await;
        }
        let (mut result, redactor) =
            (describe(&session, work, folder).await, self.secrets.redactor_in(&cx.session));
        for stream in ["stdout", "stderr"] {
            result[stream] =
                tail(&folder.join(stream), cx.room.map_or(TAIL, |room| room / 3), &redactor).into();
        }
        Ok(result)
    }
}

impl ExecutorBackend for Jobs {
    fn run(&self, cx: AttemptContext) -> BoxFuture<'_, Attempt> {
        Box::pin(async {
            self.execute(cx).await.map_or_else(|early| early, |result| Attempt::Ok(result.into()))
        })
    }

    fn running_jobs<'a>(&'a self, session: &'a str) -> BoxFuture<'a, Vec<String>> {
        Box::pin(async {
            let (session, mut commands) = (self.store.session(session), Vec::new());
            for (work, folder) in known(&session) {
                if is_running(session.work(work), None).await {
                    commands.extend(fs::read_to_string(folder.join("command")));
                }
            }
            commands
        })
    }
}

/// The session's recorded jobs, oldest first, each with its folder.
fn known(session: &Marker) -> Vec<(u64, PathBuf)> {
    let entries = Scratch::existing(session).into_iter().flat_map(|scratch| entries(&scratch.join("jobs")));
    let mut known: Vec<_> =
        entries.filter_map(|it| Some((it.file_name().to_str()?.parse().ok()?, it.path()))).collect();
    known.sort();
    known
}

async fn describe(session: &Marker, work: u64, folder: &Path) -> Value {
    let running = is_running(session.work(work), None).await;
    let command = fs::read_to_string(folder.join("command")).unwrap_or_default();
    let mut described = json!({ "job": work, "command": command, "running": running });
    if let Ok(exit) = tail(&folder.join("exit"), TAIL, &Redactor::default()).trim().parse::<i32>() {
        described["exit"] = exit.into();
    }
    described
}

/// About the last `most` bytes of a log.
fn tail(log: &Path, most: usize, redactor: &Redactor) -> String {
    // Read more than is wanted and redact before cutting, since the end of a secret would not be recognized.
    let (wanted, mut bytes) = ((most + TAIL) as u64, Vec::new());
    for mut file in ["old", "new"].into_iter().filter_map(|part| File::open(log.with_extension(part)).ok()) {
        let start = file.metadata().map_or(0, |it| it.len().saturating_sub(wanted));
        let _as_much_as_there_is =
            file.seek(SeekFrom::Start(start)).and_then(|_| file.take(wanted).read_to_end(&mut bytes));
    }
    let text = redactor.text(&String::from_utf8_lossy(&bytes)).into_owned();
    match text.ceil_char_boundary(text.len().saturating_sub(most)) {
        0 => text,
        start => format!("[… earlier output is left out …]\n{}", &text[start..]),
    }
}
