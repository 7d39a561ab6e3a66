//! The routes that workers call.

use std::time::Duration;

use axum::Extension;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::access::caller_and_name;
use super::extract::Body;
use super::problem::{Problem, Reply};
use super::route::Opening::Workers;
use super::route::{Route, routes};
use crate::{Assignment, Error, Host, Json, LeaseTerms, Task, TaskResult, Worker, WorkerSummary};

const MOST_HEARTBEATS: usize = 1000;

pub(super) fn routes() -> Vec<Route> {
    routes![workers, declare: Workers, poll: Workers, start: Workers, heartbeat: Workers, result: Workers]
}

/// The worker that the path names.
struct Called(Worker);

impl<S: Send + Sync> FromRequestParts<S> for Called {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let (caller, name) = caller_and_name(parts).await?;
        Ok(Self(caller.worker(&name).await?))
    }
}

#[derive(IntoParams)]
#[into_params(parameter_in = Path)]
#[expect(dead_code, reason = "it only describes the path")]
struct Name {
    /// As in the config's `[worker.NAME]`.
    worker: String,
}

/// The config's workers, with their tasks and the work that waits for them
#[utoipa::path(
    get, path = "/v1/workers",
    responses((status = 200, body = Vec<WorkerSummary>, description = "In order of name.")),
)]
async fn workers(Extension(host): Extension<Host>) -> Reply<Vec<WorkerSummary>> {
    Ok(axum::Json(host.workers().await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Declaration {
    tasks: Vec<Task>,
}

/// Replace the tasks that a worker has
#[utoipa::path(
    put, path = "/v1/workers/{worker}", params(Name), request_body = Declaration,
    responses((status = 200, body = LeaseTerms, description = "They are stored.")),
)]
async fn declare(Called(worker): Called, Body(body): Body<Declaration>) -> Reply<LeaseTerms> {
    Ok(axum::Json(worker.declare(body.tasks).await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Poll {
    /// Those that this process can do.
    tasks: Vec<String>,
    /// How many it has room for.
    #[schema(default = 1, minimum = 1)]
    max: Option<usize>,
    #[schema(default = 25_000)]
    wait_ms: Option<u64>,
}

#[derive(Serialize, ToSchema)]
struct Offers {
    /// A session for each piece of work. It is empty if the wait is over.
    offers: Vec<String>,
}

/// Wait for sessions that have work
#[utoipa::path(
    post, path = "/v1/workers/{worker}/poll", params(Name), request_body = Poll,
    responses((status = 200, body = Offers, description = "Nothing has started yet.")),
)]
async fn poll(Called(worker): Called, Body(Poll { tasks, max, wait_ms }): Body<Poll>) -> Reply<Offers> {
    let wait = Duration::from_millis(wait_ms.unwrap_or(25_000));
    Ok(axum::Json(Offers { offers: worker.poll(tasks, max.unwrap_or(1), wait).await? }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Start {
    session: String,
    /// A random id, for this task alone. The same one gives the same task again.
    lease: String,
    tasks: Vec<String>,
}

#[derive(Serialize, ToSchema)]
struct Started {
    #[schema(required = true)]
    task: Option<Assignment>,
}

/// Start a session's oldest work
#[utoipa::path(
    post, path = "/v1/workers/{worker}/start", params(Name), request_body = Start,
    responses((status = 200, body = Started, description = "With no task, the session has no such work any more.")),
)]
async fn start(Called(worker): Called, Body(Start { session, lease, tasks }): Body<Start>) -> Reply<Started> {
    Ok(axum::Json(Started { task: worker.start(&session, &lease, tasks).await? }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Heartbeats {
    leases: Vec<Heartbeat>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Heartbeat {
    session: String,
    lease: String,
    /// Text for those who follow the session.
    progress: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Over {
    /// The leases whose tasks should end.
    over: Vec<String>,
}

/// Renew leases
#[utoipa::path(
    post, path = "/v1/workers/{worker}/heartbeat", params(Name), request_body = Heartbeats,
    responses((status = 200, body = Over, description = "The others are renewed.")),
)]
async fn heartbeat(Called(worker): Called, Body(Heartbeats { leases }): Body<Heartbeats>) -> Reply<Over> {
    if leases.len() > MOST_HEARTBEATS {
        return Err(
            Error::TooLarge(format!("a heartbeat is over the limit of {MOST_HEARTBEATS} leases")).into()
        );
    }
    let beats = leases.iter().map(|it| (&*it.session, &*it.lease, it.progress.as_deref().unwrap_or("")));
    let over = worker.heartbeat(&Vec::from_iter(beats)).await?;
    Ok(axum::Json(Over { over: over.into_iter().map(str::to_owned).collect() }))
}

/// It has one of `output` and `failure`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct TaskEnd {
    session: String,
    lease: String,
    #[serde(default, deserialize_with = "present")]
    #[schema(nullable = false)]
    output: Option<Json>,
    failure: Option<TaskFailure>,
    next: Option<NextTask>,
}

/// An output of `null` is an output.
fn present<'de, D: serde::Deserializer<'de>>(field: D) -> Result<Option<Json>, D::Error> {
    Json::deserialize(field).map(Some)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct TaskFailure {
    #[schema(default = "error")]
    kind: Option<String>,
    message: String,
    /// Whether the work's `retries` apply.
    #[schema(default = true)]
    retry: Option<bool>,
    retry_after_ms: Option<u64>,
}

/// Asks for the session's next work, in the same commit.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NextTask {
    lease: String,
    tasks: Vec<String>,
}

/// Store a task's result
#[utoipa::path(
    post, path = "/v1/workers/{worker}/result", params(Name), request_body = TaskEnd,
    responses((status = 200, body = Started, description = "It is stored. A task is the one that `next` asked for.")),
)]
async fn result(Called(worker): Called, Body(end): Body<TaskEnd>) -> Reply<Started> {
    let result = match (end.output, end.failure) {
        (Some(output), None) => TaskResult::Output(output),
        (None, Some(TaskFailure { kind, message, retry, retry_after_ms: wait_ms })) => TaskResult::Failed {
            kind: kind.unwrap_or("error".to_owned()),
            message,
            may_retry: retry.unwrap_or(true),
            wait_ms,
        },
        _ => return Err(Problem::malformed("give one of `output` and `failure`")),
    };
    let (next, tasks) = end.next.map(|next| (next.lease, next.tasks)).unzip();
    Ok(axum::Json(Started {
        task: worker.finish(&end.session, &end.lease, result, next.as_deref().zip(tasks)).await?,
    }))
}
