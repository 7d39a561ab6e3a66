//! Hands one attempt to its executor, and keeps secrets out of what comes back.

mod discovery;
mod files;
mod model_context;
mod streams;
mod tool_types;
mod unstarted;
mod workspace;

use std::borrow::Cow;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use flatrun_config::secrets::Redactor;
use flatrun_executors::backend::{AttemptContext, ExecutorBackend};
use flatrun_executors::printed::Printed;
use flatrun_kernel::attempt::{Attempt, kind};
use flatrun_kernel::driver::{Mail, Update};
use flatrun_kernel::error::Result;
use flatrun_kernel::json::Json;
use flatrun_kernel::session::Dispatch;
use flatrun_kernel::setup::by_name;
use flatrun_kernel::setup::executor::MODEL;
use futures_util::FutureExt;

use self::discovery::Discovery;
use self::files::StoredFiles;
use self::model_context::model_context;
use self::streams::Streams;
use self::unstarted::Handle;
pub(super) use self::unstarted::Unstarted;
pub(super) use self::workspace::Described;
use self::workspace::WorkspacePrompt;
use super::snapshot::attachment;
use super::{Actor, Runtime};
use crate::telemetry::within;

/// An attempt in flight. Dropping it cancels the attempt.
pub(super) struct Running {
    handle: Handle,
    backend: Arc<dyn ExecutorBackend>,
    printed: Printed,
}

impl Running {
    /// The start and the end of what it has printed so far, redacted.
    pub fn output(&self) -> String {
        self.printed.text()
    }

    pub async fn end(self, session: &str, work: u64, attempt: u32) {
        self.handle.cancel().await;
        self.backend.end_attempt(session, work, attempt).await;
    }
}

/// Gives the result of an attempt that cannot start. Any other is passed to `begin`.
pub(super) fn start(
    runtime: &Arc<Runtime>,
    actor: &mut Actor,
    dispatch: Dispatch,
    begin: impl FnOnce(Unstarted),
) -> Result<Option<Attempt>> {
    let Dispatch { work, attempt, .. } = dispatch;
    let entry = by_name(&actor.local.deployment.executors, &dispatch.executor);
    let Some(backend) = entry.and_then(|entry| entry.backend.clone()) else {
        let why = format!("there is no executor `{}`", dispatch.executor);
        return Ok(Some(Attempt::failed(kind::NOT_ALLOWED, why)));
    };
    let context = (dispatch.executor == MODEL).then(|| model_context(&runtime.store, actor, &dispatch));
    let context = match context.transpose()?.transpose() {
        Ok(context) => context,
        Err(why) => {
            return Ok(Some(Attempt::failed(kind::INVALID_INPUT, format!("wrong input for `model`: {why}"))));
        }
    };

    let (mailbox, secrets) = (Arc::clone(&actor.mailbox), actor.local.deployment.config.secrets.clone());
    let redactor = secrets.redactor_in(&mailbox.id);
    let printed = Printed::new(&redactor);
    let streams = streams(runtime, actor, &dispatch, redactor);
    let (for_progress, for_reasoning) = (Arc::clone(&streams), Arc::clone(&streams));
    let (store, session) = (Arc::clone(&runtime.store), Arc::clone(&mailbox.id));
    let discovery = Discovery::of(actor, &dispatch);
    let cwd = runtime.deployer.session_folder(&actor.session.state().origin().cwd);
    let workspace = WorkspacePrompt::of(&runtime.deployer, actor, &dispatch, &cwd);
    let files = Arc::new(StoredFiles {
        runtime: Arc::clone(runtime),
        mailbox: Arc::clone(&mailbox),
        work,
        attempt,
        seen: Default::default(),
    });
    let mut cx = AttemptContext {
        session: session.to_string(),
        executor: dispatch.executor,
        work,
        attempt,
        key: actor.session.state().idempotency_key(work),
        sender: dispatch.sender,
        input: dispatch.input,
        cwd,
        progress: Arc::new(move |text| for_progress.progress(text)),
        reasoning: Arc::new(move |text| for_reasoning.reasoning(text)),
        printed: printed.clone(),
        attachments: Arc::new(move |digest| {
            attachment(&*store, &session, digest).map_err(|error| error.to_string())
        }),
        room: dispatch.room,
        files: files.clone(),
        must_ask: dispatch.must_ask,
        context,
    };
    let (executor, span) = (Arc::clone(&backend), actor.local.spans.work(work));
    let task = async move {
        if let Some(workspace) = workspace {
            workspace.add_to(&mut cx).await;
        }
        if let Some(discovery) = discovery {
            discovery.add_tools(&mut cx).await;
        }
        if let Some(context) = &mut cx.context
            && let Some(own) = &context.beside_programs
        {
            let executors = context.tools.iter().filter(|tool| !own.contains(&tool.name));
            context.instructions.push(tool_types::instructions(executors));
        }
        let printed = cx.printed.clone();
        let result = AssertUnwindSafe(within(span, executor.run(cx))).catch_unwind().await;
        let result =
            result.unwrap_or_else(|_| Attempt::failed(kind::ERROR, printed.after("the executor panicked")));
        streams.finish();
        // The secrets are read again, since the attempt may have met a value that is newer than its start.
        let (result, seen) = (redact(result, &secrets.redactor_in(&mailbox.id)), files.seen.lock().take());
        Mail::Attempted { work, attempt, result, seen }
    };
    let (unstarted, handle) = Unstarted::new(task, Arc::clone(&actor.mailbox), backend.is_quick());
    actor.local.attempts.insert((work, attempt), Running { handle, backend, printed });
    begin(unstarted);
    Ok(None)
}

/// Where the attempt's progress goes: to those who follow the session, and a model's speech to the kernel too.
fn streams(runtime: &Runtime, actor: &Actor, dispatch: &Dispatch, redactor: Redactor) -> Arc<Streams> {
    let (feeds, mailbox) = (Arc::clone(&runtime.feeds), Arc::clone(&actor.mailbox));
    let (work, attempt, is_on_transcript) = (dispatch.work, dispatch.attempt, dispatch.cells.is_some());
    // The kernel shows what the reducer lets through.
    let is_screened = is_on_transcript && actor.session.setup().is_screened();
    let show = move |text: String, is_reasoning: bool| {
        if !is_screened {
            feeds.publish(&mailbox.id, || Update::Progress {
                work,
                text: text.as_str().into(),
                is_reasoning,
            });
        }
        // The kernel keeps it in case the call is cut short.
        if is_on_transcript && !is_reasoning {
            mailbox.post(Mail::Speech { work, attempt, text });
        }
    };
    Arc::new(Streams::new(redactor, show))
}

pub fn redact(mut result: Attempt, redactor: &Redactor) -> Attempt {
    match &mut result {
        Attempt::Ok(value) => *value = redactor.json(value.clone()),
        Attempt::Attached(value, attachments) => {
            *value = redactor.json(value.clone());
            for (_, bytes) in attachments {
                let Cow::Owned(clean) = redactor.bytes(bytes, None) else { continue };
                // The value may name the attachment, and must name what is stored.
                let [old, new] = [&*bytes, &clean].map(|bytes| flatrun_kernel::digest(bytes));
                *value = Json::parse(&value.as_str().replace(&old, &new)).unwrap_or_else(|_| value.clone());
                *bytes = clean;
            }
        }
        Attempt::Failed(failure) | Attempt::Transient { failure, .. } => {
            failure.message = redactor.text(&failure.message).into_owned()
        }
        Attempt::NeedAttach { why, .. } => *why = redactor.text(why).into_owned(),
        Attempt::NeedCredential { .. } | Attempt::NeedApproval { .. } => {}
    }
    result
}
