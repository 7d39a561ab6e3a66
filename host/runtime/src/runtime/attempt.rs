//! Hands one attempt to its executor, and keeps secrets out of what comes back.

mod files;
mod streams;

use std::borrow::Cow;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use flatrun_config::secrets::Redactor;
use flatrun_executors::backend::{AttemptContext, ExecutorBackend};
use flatrun_executors::printed::Printed;
use flatrun_kernel::attempt::{Attempt, kind};
use flatrun_kernel::error::Result;
use flatrun_kernel::json::Json;
use flatrun_kernel::session::Dispatch;
use flatrun_kernel::setup::by_name;
use flatrun_kernel::setup::executor::{ECHO, MODEL};
use futures_util::FutureExt;
use tokio_util::task::AbortOnDropHandle;

use self::files::StoredFiles;
use self::streams::{Piece, Streams};
use super::actor::Actor;
use super::snapshot::attachment;
use super::{Live, Mail, Runtime};
use crate::telemetry::within;

/// An attempt in flight. Dropping it cancels the attempt.
pub(super) struct Running {
    task: AbortOnDropHandle<Option<()>>,
    backend: Arc<dyn ExecutorBackend>,
    printed: Printed,
    work: u64,
    attempt: u32,
}

impl Running {
    /// The start and the end of what it has printed so far, redacted. It is empty if that is nothing.
    pub fn output(&self) -> String {
        self.printed.text()
    }

    pub async fn end(self, session: &str) {
        self.task.abort();
        let _cancelled = self.task.await;
        self.backend.end_attempt(session, self.work, self.attempt).await;
    }
}

impl Actor {
    pub(super) fn start(&mut self, runtime: &Arc<Runtime>, dispatch: Dispatch) -> Result<()> {
        let Dispatch { work, attempt, .. } = dispatch;
        let done = |result| {
            self.slot.post(&runtime.queue, Mail::Attempted { work, attempt, result, seen: None });
            Ok(())
        };
        if dispatch.executor == ECHO {
            return done(Attempt::Ok(dispatch.input));
        }
        let entry = by_name(&self.deployment.executors, &dispatch.executor);
        let Some(backend) = entry.and_then(|entry| entry.backend.clone()) else {
            return done(Attempt::failed(
                kind::NOT_ALLOWED,
                format!("there is no executor `{}`", dispatch.executor),
            ));
        };
        let context = match (dispatch.executor == MODEL)
            .then(|| self.model_context(runtime, &dispatch))
            .transpose()?
            .transpose()
        {
            Ok(context) => context,
            Err(why) => {
                return done(Attempt::failed(kind::INVALID_INPUT, format!("wrong input for `model`: {why}")));
            }
        };

        let (host, slot, secrets) =
            (Arc::clone(runtime), Arc::clone(&self.slot), self.deployment.config.secrets.clone());
        let speaks = dispatch.cells.is_some();
        let show = move |Piece { text, is_reasoning }| {
            host.feeds.publish(&slot.id, || Live::Progress {
                work,
                text: text.as_str().into(),
                is_reasoning,
            });
            // The kernel keeps speech, for a call that is cut short.
            if speaks && !is_reasoning {
                slot.post(&host.queue, Mail::Speech { work, attempt, text });
            }
        };
        let streams = Arc::new(Streams::new(secrets.redactor_in(&self.slot.id), show));
        let (for_progress, for_reasoning) = (Arc::clone(&streams), Arc::clone(&streams));
        let printed = Printed::new(&secrets.redactor_in(&self.slot.id));
        let (store, session) = (Arc::clone(&runtime.store), Arc::clone(&self.slot.id));
        let name = self.session.state().work_name(work);
        let key = flatrun_kernel::digest(format!("{}\0{name}", self.slot.id).as_bytes());
        let discovery = self.discovery(&dispatch);
        let cwd = runtime.deployer.session_folder(&self.session.state().origin().cwd);
        let whereabouts = self.whereabouts(runtime, &dispatch, &cwd);
        let (host, slot) = (Arc::clone(runtime), Arc::clone(&self.slot));
        let files = Arc::new(StoredFiles { runtime: host, slot, work, attempt, seen: Default::default() });
        let mut job = AttemptContext {
            session: self.slot.id.to_string(),
            executor: dispatch.executor,
            work,
            attempt,
            key: key[..32].to_owned(),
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
        let (host, slot, executor) = (Arc::clone(runtime), Arc::clone(&self.slot), Arc::clone(&backend));
        let span = self.spans.work(work);
        let task = runtime.spawn(async move {
            if let Some(whereabouts) = whereabouts {
                whereabouts.add_to(&mut job).await;
            }
            if let Some(discovery) = discovery {
                discovery.add_tools(&mut job).await;
            }
            let printed = job.printed.clone();
            let result = AssertUnwindSafe(within(span, executor.run(job))).catch_unwind().await;
            let result = result
                .unwrap_or_else(|_| Attempt::failed(kind::ERROR, printed.after("the executor panicked")));
            streams.finish();
            let (result, seen) = (redact(result, &secrets.redactor_in(&slot.id)), files.seen.lock().take());
            slot.post(&host.queue, Mail::Attempted { work, attempt, result, seen });
        });
        self.attempts.insert(
            (work, attempt),
            Running { task: AbortOnDropHandle::new(task), backend, printed, work, attempt },
        );
        Ok(())
    }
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
