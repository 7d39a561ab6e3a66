//! Hands one attempt to its executor, and keeps secrets out of what comes back.

use std::borrow::Cow;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use flatrun_kernel::attempt::{Attempt, kind};
use flatrun_kernel::cell::Cell;
use flatrun_kernel::context::{project, unpaired};
use flatrun_kernel::json::Json;
use flatrun_kernel::session::Dispatch;
use flatrun_kernel::setup::by_name;
use flatrun_kernel::setup::executor::{ECHO, MODEL};
use futures_util::FutureExt;
use parking_lot::Mutex;
use serde::Deserialize;
use tokio_util::task::AbortOnDropHandle;

use super::actor::Actor;
use super::snapshot::attachment;
use super::{Live, Mail, Runtime};
use crate::error::Result;
use crate::executors::carrier::{Carrier, Job, ModelContext, ToolSpec};
use crate::executors::printed::Printed;
use crate::secrets::Redactor;
use crate::telemetry::within;

/// An attempt in flight. Dropping it cancels the attempt.
pub(super) struct Running {
    task: AbortOnDropHandle<Option<()>>,
    carrier: Arc<dyn Carrier>,
    printed: Printed,
    work: u64,
    attempt: u32,
}

/// The part of a model call's input that the host fills in.
#[derive(Deserialize)]
struct Offered {
    #[serde(default)]
    tools: Vec<OwnTool>,
    cells: Option<Vec<Cell>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct OwnTool {
    name: String,
    #[serde(default)]
    description: String,
    parameters: Json,
    needs: Option<String>,
}

impl Running {
    /// The start and the end of what it has printed so far, redacted. It is empty if that is nothing.
    pub fn output(&self) -> String {
        self.printed.text()
    }

    pub async fn end(self, session: &str) {
        self.task.abort();
        let _cancelled = self.task.await;
        self.carrier.end_attempt(session, self.work, self.attempt).await;
    }
}

impl Actor {
    pub(super) fn start(&mut self, runtime: &Arc<Runtime>, dispatch: Dispatch) -> Result<()> {
        let Dispatch { work, attempt, .. } = dispatch;
        let done = |result| {
            self.slot.post(&runtime.queue, Mail::Attempted { work, attempt, result });
            Ok(())
        };
        if dispatch.executor == ECHO {
            return done(Attempt::Ok(dispatch.input));
        }
        let entry = by_name(&self.deployment.executors, &dispatch.executor);
        let Some(carrier) = entry.and_then(|entry| entry.carrier.clone()) else {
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
        let show = move |text: String| {
            if !text.is_empty() {
                host.feeds.publish(&slot.id, || Live::Progress { work, text: text.as_str().into() });
                if speaks {
                    slot.post(&host.queue, Mail::Speech { work, attempt, text });
                }
            }
        };
        let (show, stream) = (Arc::new(show), Arc::new(Mutex::new(Some(secrets.redactor().stream()))));
        let (shown, streamed) = (Arc::clone(&show), Arc::clone(&stream));
        let printed = Printed::new(&secrets.redactor());
        let (store, session) = (Arc::clone(&runtime.store), Arc::clone(&self.slot.id));
        let name = self.session.state().work_name(work);
        let key = flatrun_kernel::digest(format!("{}\0{name}", self.slot.id).as_bytes());
        let discovery = self.discovery(&dispatch);
        let mut job = Job {
            session: self.slot.id.to_string(),
            executor: dispatch.executor,
            work,
            attempt,
            key: key[..32].to_owned(),
            input: dispatch.input,
            cwd: runtime.deployer.session_folder(&self.session.state().origin().cwd),
            progress: Arc::new(move |text| {
                streamed.lock().iter_mut().for_each(|stream| shown(stream.push(text)))
            }),
            printed: printed.clone(),
            attachments: Arc::new(move |digest| {
                attachment(&*store, &session, digest).map_err(|error| error.to_string())
            }),
            context,
        };
        let (host, slot, executor) = (Arc::clone(runtime), Arc::clone(&self.slot), Arc::clone(&carrier));
        let span = self.spans.work(work);
        let task = runtime.spawn(async move {
            if let Some(discovery) = discovery {
                discovery.add_tools(&mut job).await;
            }
            let printed = job.printed.clone();
            let result = AssertUnwindSafe(within(span, executor.run(job))).catch_unwind().await;
            let result = result
                .unwrap_or_else(|_| Attempt::failed(kind::ERROR, printed.after("the executor panicked")));
            stream.lock().take().into_iter().for_each(|stream| show(stream.finish()));
            slot.post(
                &host.queue,
                Mail::Attempted { work, attempt, result: redact(result, &secrets.redactor()) },
            );
        });
        self.attempts.insert(
            (work, attempt),
            Running { task: AbortOnDropHandle::new(task), carrier, printed, work, attempt },
        );
        Ok(())
    }

    /// The inner error is a fault of the input's.
    fn model_context(&self, runtime: &Runtime, dispatch: &Dispatch) -> Result<Result<ModelContext, String>> {
        let Offered { tools: own_tools, cells: own_cells } = match dispatch.input.read() {
            Ok(offered) => offered,
            Err(why) => return Ok(Err(why.to_string())),
        };
        let (state, program) = (self.session.state(), self.session.setup().program(&dispatch.program));
        let may = |what: &str| program.is_some_and(|program| self.session.may(program, what));
        let own_tools = own_tools.into_iter().filter(|tool| tool.needs.as_deref().is_none_or(may));
        let own_tools: Vec<_> = own_tools
            .map(|OwnTool { name, description, parameters, .. }| ToolSpec { name, description, parameters })
            .collect();
        let (mut cells, mut tools) = (own_cells.unwrap_or_default(), Vec::new());
        if let Some(end) = dispatch.cells {
            cells = project(state.cutoff(), &runtime.store.live_cells(&self.slot.id, state.cutoff(), end)?);
            let usable = self
                .deployment
                .executors
                .values()
                .filter(|entry| entry.rules.approval != flatrun_kernel::setup::Approval::Deny);
            let offered = usable.filter_map(|entry| entry.tool.as_ref());
            tools.extend(
                offered
                    .filter(|tool| may(&tool.name) && own_tools.iter().all(|own| own.name != tool.name))
                    .cloned(),
            );
        }
        if let Some(id) = unpaired(&cells) {
            return Ok(Err(format!("the tool call `{id}` and its result are not paired")));
        }
        cells.retain(|cell| !matches!(cell, Cell::Notice(_)));
        tools.extend(own_tools);
        let (store, session) = (Arc::clone(&runtime.store), Arc::clone(&self.slot.id));
        let blob = Arc::new(move |digest: &str| attachment(&*store, &session, digest).ok().flatten());
        Ok(Ok(ModelContext {
            cells,
            tools,
            calls_before: state.model_calls(),
            own_cells: dispatch.cells.is_none(),
            blob,
        }))
    }
}

pub(crate) fn redact(mut result: Attempt, redactor: &Redactor) -> Attempt {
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
        Attempt::NeedCredential { .. } => {}
    }
    result
}
