//! The `shell` executor: runs a command, and can later find and end every process that it started.

#[cfg(feature = "mcp")]
pub(super) mod daemon;
pub(super) mod environment;
mod jobs;
mod marker;
mod output;
mod processes;
#[cfg_attr(not(target_os = "linux"), path = "sandbox/absent.rs")]
mod sandbox;
#[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "a part is for the sandbox"))]
mod scratch;
mod subreaper;
mod terminate;
#[cfg(test)]
mod tests;
mod tool;

use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;

use flatrun_config::ShellConfig;
use flatrun_config::secrets::Secrets;
use flatrun_kernel::attempt::{Attempt, kind};
use flatrun_kernel::json::Json;
use flatrun_kernel::shell::Input;
use futures_util::future::BoxFuture;
use serde::Serialize;

pub use self::jobs::Jobs;
use self::marker::Marker;
pub use self::sandbox::Sandbox;
use self::scratch::Scratch;
use self::subreaper::Launch;
use super::backend::{AttemptContext, ExecutorBackend, Fallible};
use super::capture::{Capture, MAX_KEPT_BYTES};
use super::input::{failed, invalid};

pub struct Shell {
    config: ShellConfig,
    secrets: Secrets,
    store: Marker,
    on_spawn: Arc<dyn Fn() + Send + Sync>,
    sandbox: Option<Arc<Sandbox>>,
}

#[derive(Serialize)]
struct ShellSeal {
    /// A command that runs in the background may not have exited yet.
    #[serde(skip_serializing_if = "Option::is_none")]
    exit: Option<i32>,
    stdout: String,
    stderr: String,
    /// The number of the background job, if the command left something running.
    #[serde(skip_serializing_if = "Option::is_none")]
    job: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<&'static str>,
}

/// A message for each protected path that has been created, which also says what was done about it.
struct NewProtectedPaths {
    /// Created while this command ran. Any of these makes the command fail.
    own: Vec<String>,
    /// Created by a background job, or by someone outside the sandbox.
    of_others: Vec<String>,
}

impl Shell {
    /// `on_spawn` is called before each command starts.
    pub fn new(
        config: ShellConfig,
        secrets: Secrets,
        store_id: &str,
        on_spawn: Arc<dyn Fn() + Send + Sync>,
        sandbox: Option<Sandbox>,
    ) -> Self {
        Self { config, secrets, store: Marker::store(store_id), on_spawn, sandbox: sandbox.map(Arc::new) }
    }

    pub fn jobs(&self) -> Jobs {
        Jobs { store: self.store.clone(), secrets: self.secrets.clone() }
    }

    /// Ends every process that any session of the store started, even under an earlier host process.
    pub async fn end_all(store_id: &str) {
        let store = Marker::store(store_id);
        terminate::end(store.clone()).await;
        for scratch in Scratch::all_of(&store) {
            sandbox::clean_up(scratch).await;
        }
    }

    /// Removes the temporary files of a session that has been deleted.
    pub fn forget(store_id: &str, session: &str) {
        Scratch::existing(&Marker::store(store_id).session(session)).iter().for_each(Scratch::remove);
    }

    async fn execute(&self, cx: AttemptContext) -> Fallible<ShellSeal> {
        let input = Input::read(&cx.input).map_err(invalid)?;
        let cwd: PathBuf = input.cwd.as_ref().map_or_else(|| cx.cwd.clone(), |cwd| cx.cwd.join(cwd));
        if !cwd.is_dir() {
            return Err(invalid(format!("there is no folder to run in at {}", cwd.display())));
        }
        let session = self.store.session(&cx.session);
        let marker = session.attempt(cx.work, cx.attempt);
        let mut variables = environment::variables(&self.config, &self.secrets, &cx)?;
        variables.insert(marker::VARIABLE.into(), self.store.with_outer(&marker).into());
        let redactor = self.secrets.redactor_in(&cx.session);
        let capture = || Capture::of(&cx, MAX_KEPT_BYTES / 2, &redactor);

        (self.on_spawn)();
        let mut run = match &self.sandbox {
            Some(sandbox) => {
                let run = Arc::clone(sandbox).begin(&self.store, &cx, &cwd, input.outside).await;
                let why_not =
                    |why| failed(format!("the command was not run, as it cannot be confined: {why}"));
                Some(run.map_err(why_not)?)
            }
            None => None,
        };
        let confine = run.as_mut().and_then(|run| run.confinement(&mut variables, &self.config.env));
        let is_confined = confine.is_some();
        let launch =
            Launch { script: &input.command, wants_bash: cx.is_tool_call(), cwd: &cwd, variables, confine };
        let running = subreaper::start(launch, &marker).map_err(|error| {
            if error.kind() == ErrorKind::ArgumentListTooLong {
                let why = "the command is longer than the system's limit on an argument";
                return Attempt::failed(kind::TOO_LARGE, why);
            }
            let why = run.as_ref().map_or(error.to_string(), |it| it.explain(&error));
            failed(format!("cannot start the shell: {why}"))
        })?;
        let subreaper = running.subreaper;
        let collected = output::collect(running, [capture(), capture()], input.background).await;
        let (mut seal, open) = collected
            .map_err(|error| failed(cx.printed.after(&format!("lost track of the shell: {error}"))))?;

        // A program gets a job only if it asked for one, so that its seal has no field that it does not
        // expect.
        let is_job = (cx.is_tool_call() || input.background)
            && jobs::is_running(marker.clone(), subreaper.filter(|_| seal.exit.is_some())).await;
        let command = redactor.text(&input.command);
        let log =
            (is_job || seal.exit.is_none()).then(|| jobs::record(&session, cx.work, &command, seal.exit));
        let log = log
            .and_then(|log| log.inspect_err(|why| tracing::warn!("a background job has no log: {why}")).ok());
        seal.job = log.is_some().then_some(cx.work);
        open.hand_over(log.as_deref(), &marker);
        if let Some(run) = run {
            let NewProtectedPaths { own, of_others } = run.finish(subreaper).await;
            // Log these too, since they may be the person's own files.
            of_others.iter().for_each(|line| tracing::warn!("{}", line.trim_end()));
            for line in of_others.iter().chain(&own) {
                cx.print(line);
                seal.stderr += line;
            }
            if !own.is_empty() || (is_confined && tool::has_stale_files(&seal)) {
                seal.exit = seal.exit.map(|exit| if exit == 0 { 1 } else { exit });
            }
        }
        seal.note = tool::note(&seal).filter(|_| is_confined && cx.is_tool_call());
        Ok(seal)
    }
}

/// Ends the processes under `scope`, which is the session or a part of it, and sets aside any protected paths
/// that they created.
async fn end(session: Marker, scope: Marker) {
    terminate::end(scope).await;
    if let Some(scratch) = Scratch::existing(&session) {
        sandbox::clean_up(scratch).await;
    }
}

impl ExecutorBackend for Shell {
    fn run(&self, cx: AttemptContext) -> BoxFuture<'_, Attempt> {
        Box::pin(async {
            self.execute(cx).await.map_or_else(|early| early, |seal| Attempt::Ok(Json::of(&seal)))
        })
    }

    fn end_attempt<'a>(&'a self, session: &'a str, work: u64, attempt: u32) -> BoxFuture<'a, ()> {
        let session = self.store.session(session);
        Box::pin(end(session.clone(), session.attempt(work, attempt)))
    }

    fn end_session<'a>(&'a self, session: &'a str) -> BoxFuture<'a, ()> {
        let session = self.store.session(session);
        Box::pin(end(session.clone(), session))
    }
}
