//! One call of a plugin. Each gets a fresh instance on its own thread, so that a guest never blocks tokio's
//! threads.

use std::collections::HashMap;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use flatrun_kernel::attempt::{Attempt, kind};
use flatrun_kernel::json::Json;
use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use wasmtime::component::ResourceTableError;
use wasmtime::{Engine, Error, GcHeapOutOfMemory, Trap};
use wasmtime_wasi::p2::pipe::MemoryInputPipe;
use wasmtime_wasi::{I32Exit, WasiCtxBuilder};

use super::PluginSetup;
use super::bindings::{Failure, Output, Request, Tool};
use super::code::World;
use super::guest::MAX_HANDLES;
use super::output::{Stream, TooMuchOutput, Written, tail};
use super::web::HttpAccess;
use crate::backend::{AttemptContext, Fallible};
use crate::guard::PathGuard;
use crate::input::{failed, tool_failure};

/// How long a plugin may take to list its tools. Loading the config waits for that.
const DESCRIBE_TIMEOUT: Duration = Duration::from_secs(10);
/// Only a stuck disk keeps a thread this long, and it must not block a stop for ever.
const MAX_STOP_WAIT: Duration = Duration::from_secs(5);

/// The calls in flight, by session, work and attempt. Each token is cancelled once its instance is gone.
#[derive(Default)]
pub(super) struct RunningCalls(Mutex<HashMap<Key, CancellationToken>>);

type Key = (String, (u64, u32));

/// Removes a call from `RunningCalls` on drop, however its thread ends.
struct Registration(Arc<RunningCalls>, Key);

/// Ends a call on drop, whether the guest is waiting or computing.
struct CancelOnDrop {
    cancel: CancellationToken,
    engine: Engine,
}

impl RunningCalls {
    pub async fn run(self: &Arc<Self>, setup: Arc<PluginSetup>, cx: AttemptContext) -> Attempt {
        let key = (cx.session.clone(), (cx.work, cx.attempt));
        self.0.lock().insert(key.clone(), CancellationToken::new());
        let registration = Registration(Arc::clone(self), key);
        let cancel_on_drop = CancelOnDrop::new(&setup);
        let (tokio, cancel, (done, result)) =
            (Handle::current(), cancel_on_drop.cancel.clone(), oneshot::channel());
        let started = thread::Builder::new().name("flatrun-plugin".into()).spawn(move || {
            let ended = tokio.block_on(cancel.run_until_cancelled(call(&setup, cx)));
            drop(registration);
            ended.map(|ended| done.send(ended.unwrap_or_else(|early| early)))
        });
        match started {
            Ok(_) => result.await.unwrap_or_else(|_| failed("the plugin's thread panicked")),
            Err(error) => failed(format!("cannot start a thread for the plugin: {error}")),
        }
    }

    /// Waits for one cancelled attempt, or for all of the session's, so that none writes after a stop.
    pub async fn until_gone(&self, session: &str, attempt: Option<(u64, u32)>) {
        let meant = |(of, which): &Key| of == session && attempt.is_none_or(|attempt| attempt == *which);
        let calls: Vec<_> =
            self.0.lock().iter().filter(|(key, _)| meant(key)).map(|(_, gone)| gone.clone()).collect();
        let all = futures_util::future::join_all(calls.iter().map(CancellationToken::cancelled));
        if timeout(MAX_STOP_WAIT, all).await.is_err() {
            tracing::warn!("a plugin is stuck in a call to the system, and ends when that returns");
        }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.0.0.lock().remove(&self.1).inspect(CancellationToken::cancel);
    }
}

impl CancelOnDrop {
    fn new(setup: &PluginSetup) -> Self {
        Self { cancel: CancellationToken::new(), engine: setup.code.engine.clone() }
    }
}

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.cancel.cancel();
        self.engine.increment_epoch();
    }
}

/// Asks a plugin for its tools, with nothing granted.
pub(super) fn describe(setup: &Arc<PluginSetup>) -> Result<Vec<Tool>, String> {
    let (cancel_on_drop, setup) = (CancelOnDrop::new(setup), Arc::clone(setup));
    // Use a separate tokio runtime, since the caller may have none, or may be blocking the only thread of its
    // own.
    let tokio = Builder::new_current_thread().enable_all().build().map_err(|error| error.to_string())?;
    let (cancel, (done, result)) = (cancel_on_drop.cancel.clone(), std::sync::mpsc::channel());
    let asking = async move {
        let tools = async {
            let (wasi, web) = (WasiCtxBuilder::new(), HttpAccess::default());
            let mut store = setup.store(wasi, web, Written::default(), PathGuard::default())?;
            match &setup.code.world {
                World::Command(_) => Ok(Vec::new()),
                World::Tools(code) => code.instantiate_async(&mut store).await?.call_tools(&mut store).await,
                World::Script(script) => script.tools(&mut store).await,
            }
        };
        tools.await.map_err(|error| format!("asked for its tools, {}", cause(&setup, &error)))
    };
    let ask = move || tokio.block_on(cancel.run_until_cancelled(asking)).map(|tools| done.send(tools));
    thread::Builder::new().name("flatrun-plugin".into()).spawn(ask).map_err(|error| error.to_string())?;
    result
        .recv_timeout(DESCRIBE_TIMEOUT)
        .map_err(|_| format!("it did not list its tools within {DESCRIBE_TIMEOUT:?}"))?
}

async fn call(setup: &PluginSetup, cx: AttemptContext) -> Fallible<Attempt> {
    let mut wasi = setup.grants(&cx)?;
    let guard = PathGuard::new(setup.config.granted_paths(&cx.cwd));
    let redactor = setup.secrets.redactor_in(&cx.session);
    let written = Written::new(&cx, &redactor);
    // Gives `None` for a command, whose result is its stdout.
    let ran = async {
        match &setup.code.world {
            World::Command(code) => {
                wasi.stdin(MemoryInputPipe::new(format!("{}\n", cx.input)));
                wasi.stdout(Stream::Stdout(written.clone()));
                let mut store = setup.store(wasi, setup.web(), written.clone(), guard)?;
                let ran = code.instantiate_async(&mut store).await?.wasi_cli_run().call_run(&mut store).await;
                match ran.and_then(|status| status.map_err(|()| I32Exit(1).into())) {
                    Err(error) if !matches!(error.downcast_ref(), Some(I32Exit(0))) => Err(error),
                    _ => Ok(None),
                }
            }
            World::Tools(code) => {
                wasi.stdout(Stream::Stderr(written.clone()));
                let mut store = setup.store(wasi, setup.web(), written.clone(), guard)?;
                let plugin = code.instantiate_async(&mut store).await?;
                plugin.call_call(&mut store, &request(setup, cx)).await.map(Some)
            }
            World::Script(script) => {
                wasi.stdout(Stream::Stderr(written.clone()));
                let mut store = setup.store(wasi, setup.web(), written.clone(), guard)?;
                script.call(&mut store, &request(setup, cx)).await.map(Some)
            }
        }
    };
    let (ran, (stdout, stderr)) = (ran.await, written.finish());
    ran.map(|result| result.map_or_else(|| printed(&stdout), returned)).map_err(|error| {
        let (kind, cause) = match error.is::<TooMuchOutput>() {
            true => (kind::TOO_LARGE, TooMuchOutput.to_string()),
            false => (kind::ERROR, cause(setup, &error)),
        };
        let stdout = redactor.text(&String::from_utf8_lossy(&stdout)).into_owned();
        let parts = [&cause, &stderr, tail(&stdout)];
        Attempt::failed(kind, Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("\n"))
    })
}

fn request(setup: &PluginSetup, cx: AttemptContext) -> Request {
    let tool = cx.executor.strip_prefix(&format!("{}_", setup.name)).unwrap_or_default().to_owned();
    let (input, extra) = (cx.input.to_string(), "{}".to_owned());
    Request { tool, input, session: cx.session, idempotency_key: cx.key, extra }
}

/// Seals a command's stdout as a JSON value if it parses, so that a program can read it, and otherwise as a
/// string.
fn printed(stdout: &[u8]) -> Attempt {
    let text = String::from_utf8_lossy(stdout);
    Attempt::Ok(Json::parse(&text).unwrap_or_else(|_| Json::from(&*text)))
}

fn returned(result: Result<Output, Failure>) -> Attempt {
    match result.map(|output| (Json::parse(&output.value), output.attachments)) {
        Ok((Ok(value), attachments)) => {
            Attempt::with(value, attachments.into_iter().map(|each| (each.media_type, each.bytes)).collect())
        }
        Ok((Err(why), _)) => tool_failure(kind::ERROR, format!("the plugin's result is not JSON: {why}")),
        Err(Failure::InvalidInput(why)) => tool_failure(kind::INVALID_INPUT, why),
        Err(Failure::Error(why)) => tool_failure(kind::ERROR, why),
    }
}

fn cause(setup: &PluginSetup, error: &Error) -> String {
    match (error.downcast_ref(), error.downcast_ref(), error.downcast_ref()) {
        (Some(I32Exit(_)), ..) => "the plugin exited with a failure".to_owned(),
        (_, Some(Trap::OutOfFuel), _) => {
            format!("the plugin spent its fuel (fuel = {})", setup.config.fuel)
        }
        (.., Some(ResourceTableError::Full)) => {
            format!("the plugin passed the limit of {MAX_HANDLES} open handles")
        }
        _ if error.is::<GcHeapOutOfMemory<()>>() => {
            format!("the plugin passed its memory limit (memory_mb = {})", setup.config.memory_mb)
        }
        _ => format!("the plugin failed: {}", error.root_cause()),
    }
}
