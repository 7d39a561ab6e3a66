//! The host's side of the calls that workers make.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::json::too_deep;
use flatrun_kernel::limits::{JSON_DEPTH, REASON, VALUE};
use flatrun_kernel::names::check_name;
use flatrun_kernel::setup::WorkerRules;
use flatrun_kernel::tasks::{Assignment, Take, TaskResult, WorkerCall, WorkerReply, task_of};
use flatrun_runtime::deploy::{Deployment, MOST_TASKS, Task, declared_tasks};
use flatrun_runtime::runtime::Mail;
use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout};

use super::{Host, Permission};

const LONGEST_POLL: Duration = Duration::from_secs(60);
/// How often a poll looks for offers that have lapsed.
const LOOK_AGAIN: Duration = Duration::from_millis(500);
const SLOWEST_HEARTBEAT: Duration = Duration::from_secs(1);
const MOST_OFFERS: usize = 1000;

/// A handle through which the processes of one `[worker.NAME]` get work. Each call is safe to make again.
#[derive(Clone)]
pub struct Worker {
    host: Host,
    name: String,
}

/// How long a worker's leases last.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct LeaseTerms {
    /// The time for which each heartbeat renews a lease.
    pub lease_ms: u64,
    /// How often to send one.
    pub heartbeat_ms: u64,
}

/// A worker in a list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct WorkerSummary {
    /// Its name in the config.
    pub worker: String,
    /// What it last declared.
    pub tasks: Vec<Task>,
    /// By task, declared or not, how much work could start now if a worker took it.
    pub waiting: std::collections::BTreeMap<String, u64>,
}

impl Host {
    /// The handle of the worker with this name. It fails with [`Error::UnknownWorker`] if the config has none.
    pub async fn worker(&self, name: &str) -> Result<Worker> {
        self.check(&Permission::Work(name.to_owned()))?;
        let worker = Worker { host: self.clone(), name: name.to_owned() };
        if worker.terms().is_err() {
            self.deployed(true).await?;
            worker.terms()?;
        }
        self.expect_workers();
        Ok(worker)
    }

    /// Says that workers can reach this host, as they can any on PostgreSQL. Until then, or until one calls, a
    /// message that needs one is answered `waiting`, and no lease runs out.
    pub fn expect_workers(&self) {
        self.runtime().open_to_workers();
    }

    /// The config's workers.
    pub async fn workers(&self) -> Result<Vec<WorkerSummary>> {
        self.deployed(true).await?;
        let list = |runtime: &Arc<flatrun_runtime::runtime::Runtime>| {
            let counts = runtime.offers().counts();
            let summary = |worker: &String| {
                let own =
                    counts.iter().filter_map(|(it, count)| Some((task_of(worker, it)?.to_owned(), *count)));
                let tasks = declared_tasks(&*runtime.store, worker)?;
                Ok(WorkerSummary { worker: worker.clone(), tasks, waiting: own.collect() })
            };
            runtime.deployer.current()?.config.workers.keys().map(summary).collect()
        };
        self.runtime().read(list).await
    }
}

impl Worker {
    /// Replaces the tasks that the worker has, on every host.
    pub async fn declare(&self, tasks: Vec<Task>) -> Result<LeaseTerms> {
        let (name, actor) = (self.name.clone(), self.host.actor.clone());
        self.host.health()?;
        self.host.runtime().read(move |runtime| runtime.deployer.declare(&name, tasks, actor)).await?;
        self.host.deployed(true).await?;
        self.terms()
    }

    /// Waits for sessions that have work for `tasks`, and gives up to `most` of them. One with much work may be
    /// given several times. After `wait`, or a minute, it gives none.
    pub async fn poll(&self, tasks: Vec<String>, most: usize, wait: Duration) -> Result<Vec<String>> {
        let (runtime, wanted) = (self.host.runtime(), self.take(tasks, "any")?);
        self.check_declared().await?;
        runtime.health()?;
        let ((reply, offered), end) = (runtime.reply(), Instant::now() + wait.min(LONGEST_POLL));
        runtime.offers().poll(wanted, most.clamp(1, MOST_OFFERS), reply);
        let mut offered = pin!(offered);
        loop {
            let left = end.saturating_duration_since(Instant::now());
            match timeout(left.min(LOOK_AGAIN), &mut offered).await {
                Ok(sessions) => return Ok(sessions?.iter().map(ToString::to_string).collect()),
                Err(_) if left <= LOOK_AGAIN => return Ok(Vec::new()),
                Err(_) => runtime.health().map(|()| runtime.offers().hand_out())?,
            }
        }
    }

    /// Starts the session's oldest work for `tasks`, if it still has any. `lease` is a new random id.
    pub async fn start(&self, session: &str, lease: &str, tasks: Vec<String>) -> Result<Option<Assignment>> {
        Ok(self.call(session, WorkerCall::Start(self.take(tasks, lease)?)).await?.started)
    }

    /// Takes a session, a lease and progress for each running task. It renews the leases, shows the progress to
    /// those who follow the sessions, and gives the leases that are over.
    ///
    /// A session that fails or is slow is left out, so that it holds up no other's stop. The call fails if all do.
    pub async fn heartbeat<'a>(&self, beats: &[(&str, &'a str, &str)]) -> Result<Vec<&'a str>> {
        beats.iter().try_for_each(|(_, lease, _)| check_name("a lease", lease)).map_err(Error::Invalid)?;
        let slow = || Error::Unavailable("the session did not answer in time".to_owned());
        let answers = join_all(beats.iter().map(|&(session, lease, progress)| async move {
            let stands = timeout(SLOWEST_HEARTBEAT, self.renew(session, lease, progress)).await;
            Ok((!stands.map_err(|_| slow())??).then_some(lease))
        }));
        let (answered, mut failed): (Vec<Result<_>>, _) = answers.await.into_iter().partition(Result::is_ok);
        match failed.pop() {
            Some(Err(error)) if answered.is_empty() => Err(error),
            _ => Ok(answered.into_iter().flatten().flatten().collect()),
        }
    }

    /// Says whether the lease stands.
    async fn renew(&self, session: &str, lease: &str, progress: &str) -> Result<bool> {
        // Progress is only for show, so a flood of it must not cost the lease.
        let progress = self.deployment()?.config.secrets.redactor_in(session).text(progress).into_owned();
        let progress =
            progress[progress.ceil_char_boundary(progress.len().saturating_sub(REASON))..].to_owned();
        let call = WorkerCall::Heartbeat { worker: self.name.clone(), lease: lease.to_owned(), progress };
        Ok(!self.call(session, call).await?.was_over)
    }

    /// Stores a task's result. With `next`, which is a new lease and the worker's tasks, it may also start
    /// the session's next work in the same commit.
    ///
    /// # Errors
    ///
    /// [`Error::TaskOver`] if the lease is over. After [`Error::TooLarge`] or [`Error::Invalid`] it still stands.
    pub async fn finish(
        &self,
        session: &str,
        lease: &str,
        result: TaskResult,
        next: Option<(&str, Vec<String>)>,
    ) -> Result<Option<Assignment>> {
        check_name("a lease", lease).map_err(Error::Invalid)?;
        if next.as_ref().is_some_and(|(next, _)| *next == lease) {
            return Err(Error::Invalid("the next task needs a lease of its own".to_owned()));
        }
        let (result, next) =
            (self.fit_to_store(session, result)?, next.map(|(lease, tasks)| self.take(tasks, lease)));
        let next = next.transpose()?;
        let may_start =
            next.as_ref().is_some_and(|next| !self.host.runtime().offers().others_wait(next, session));
        let (worker, lease) = (self.name.clone(), lease.to_owned());
        match self.call(session, WorkerCall::Finish { worker, lease, result, next, may_start }).await? {
            WorkerReply { was_over: true, .. } => Err(Error::TaskOver),
            WorkerReply { started, .. } => Ok(started),
        }
    }

    /// Checks a result, and redacts it.
    fn fit_to_store(&self, session: &str, mut result: TaskResult) -> Result<TaskResult> {
        let redactor = self.deployment()?.config.secrets.redactor_in(session);
        match &mut result {
            TaskResult::Output(output) if output.as_str().len() > VALUE => {
                let bytes = output.as_str().len();
                return Err(Error::TooLarge(format!(
                    "a result of {bytes} bytes is over the limit of {VALUE}"
                )));
            }
            TaskResult::Output(output) if too_deep(output) => {
                return Err(Error::Invalid(format!(
                    "the result is nested deeper than the limit of {JSON_DEPTH}"
                )));
            }
            TaskResult::Output(output) => *output = redactor.json(output.clone()),
            TaskResult::Failed { kind, message, .. } => {
                check_name("a failure's kind", kind).map_err(Error::Invalid)?;
                (*kind, *message) = (redactor.text(kind).into_owned(), redactor.text(message).into_owned());
            }
        }
        Ok(result)
    }

    async fn call(&self, session: &str, call: WorkerCall) -> Result<WorkerReply> {
        // A lease must not run out while a compiler holds its heartbeat up.
        let may_cause_a_run = matches!(call, WorkerCall::Finish { .. });
        self.host.session(session).ask(may_cause_a_run, |reply| Mail::Worker { call, reply }).await
    }

    fn take(&self, tasks: Vec<String>, lease: &str) -> Result<Take> {
        if !(1..=MOST_TASKS).contains(&tasks.len()) {
            return Err(Error::Invalid(format!("`tasks` must name from 1 to {MOST_TASKS} tasks")));
        }
        let names = tasks.iter().map(|task| ("a task's name", task.as_str())).chain([("a lease", lease)]);
        for (what, name) in names {
            check_name(what, name).map_err(Error::Invalid)?;
        }
        Ok(Take { worker: self.name.clone(), tasks, lease: lease.to_owned() })
    }

    async fn check_declared(&self) -> Result<()> {
        let is_declared = |(executor, entry): (&String, &flatrun_runtime::deploy::Entry)| {
            task_of(&self.name, executor).is_some() && entry.rules.worker.is_some_and(|it| it.is_declared)
        };
        if self.deployment()?.executors.iter().any(is_declared) {
            return Ok(());
        }
        // Another host may have taken the declaration a moment ago.
        let name = self.name.clone();
        let stored = self.host.runtime().read(move |runtime| declared_tasks(&*runtime.store, &name)).await?;
        if stored.is_empty() { Err(Error::Undeclared(self.name.clone())) } else { Ok(()) }
    }

    fn deployment(&self) -> Result<Arc<Deployment>> {
        self.host.runtime().deployer.current()
    }

    fn terms(&self) -> Result<LeaseTerms> {
        let lease_ms = self.deployment()?.config.workers.get(&self.name).map(|worker| worker.lease_ms);
        let lease_ms = lease_ms.ok_or_else(|| Error::UnknownWorker(format!("{:.80}", self.name)))?;
        Ok(LeaseTerms { lease_ms, heartbeat_ms: WorkerRules { lease_ms, is_declared: true }.heartbeat_ms() })
    }
}
