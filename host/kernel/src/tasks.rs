//! What passes between a session and a worker.

use serde::{Deserialize, Serialize};

use crate::json::Json;

/// The task that `executor` stands for, if it is one of this worker's.
pub fn task_of<'a>(worker: &str, executor: &'a str) -> Option<&'a str> {
    executor.strip_prefix(worker)?.strip_prefix('_')
}

/// A worker's request for one piece of work.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Take {
    pub worker: String,
    /// Those that this process can do.
    pub tasks: Vec<String>,
    pub lease: String,
}

impl Take {
    pub fn has(&self, executor: &str) -> bool {
        task_of(&self.worker, executor).is_some_and(|task| self.tasks.iter().any(|it| it == task))
    }

    /// Whether it decides what becomes of work for `executor`. Work for a task that is declared waits for a
    /// process that has it. Any process may learn that the rest is for no task at all.
    pub fn covers(&self, executor: &str, is_declared: bool) -> bool {
        self.has(executor) || (!is_declared && task_of(&self.worker, executor).is_some())
    }
}

/// Work that has started under a worker's lease.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Assignment {
    /// The task.
    pub name: String,
    /// The work's input.
    pub input: Json,
    /// The session that spawned it.
    pub session: String,
    /// The id that the worker gave the lease.
    pub lease: String,
    /// The work's id in the journal.
    pub work: u64,
    /// Counts from 1.
    pub attempt: u32,
    /// The same for every attempt at this work, and for no other work.
    pub idempotency_key: String,
    /// Who sent the message that led to the work.
    pub sender: String,
    /// How long the lease lasts after each heartbeat.
    pub lease_ms: u64,
    /// How often to send one.
    pub heartbeat_ms: u64,
}

/// How a task ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum TaskResult {
    /// What the work seals with.
    Output(Json),
    /// The attempt failed.
    Failed {
        /// For programs to match on.
        kind: String,
        /// For people and models.
        message: String,
        /// Whether the work's `retries` apply.
        may_retry: bool,
        /// The wait before the next attempt, in place of the usual back-off.
        wait_ms: Option<u64>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum WorkerCall {
    Start(Take),
    Heartbeat {
        worker: String,
        lease: String,
        progress: String,
    },
    /// Without `may_start`, `next` only finds the work that an earlier try of this call started.
    Finish {
        worker: String,
        lease: String,
        result: TaskResult,
        next: Option<Take>,
        may_start: bool,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorkerReply {
    /// Whether the lease that the call named was over.
    pub was_over: bool,
    pub started: Option<Assignment>,
}
