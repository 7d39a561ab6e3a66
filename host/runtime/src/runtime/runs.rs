//! Runs a session's steps in the sandbox.
//!
//! A step gets a few milliseconds and a little memory on the worker. One that needs more is given
//! up, which is safe as runs are pure, and done again on a thread of its own. So a guest that spins
//! holds up no other session, nor the stop that is meant for it.

mod apart;
mod memory;
mod threads;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::program::Outcome;
use flatrun_kernel::session::{Ran, Seat, Step};
use flatrun_kernel::state::Tables;
use flatrun_sandbox::{self as sandbox, Bounds, Supervisor};

use self::apart::Try;
pub(super) use self::apart::{LongRun, LongRuns};
use super::Runtime;
use super::actor::Actor;
use super::advance::PASS;
use super::snapshot::Reads;
use crate::deploy::Deployment;

/// All that a step's runs need, on any thread.
struct Runner {
    runtime: Arc<Runtime>,
    deployment: Arc<Deployment>,
    session: Arc<str>,
    staged: Arc<Tables>,
    turn: tracing::Span,
}

enum Unfinished {
    Interrupted,
    Failed(Error),
}

/// A worker runs only what is small, and so never asks for a share of the host's memory.
struct OnWorker;

impl Supervisor for OnWorker {
    fn may_go_on(&self) -> bool {
        true
    }

    fn may_hold(&self, bytes: u64) -> bool {
        bytes <= memory::SMALL
    }
}

impl Actor {
    pub(super) fn run(&mut self, runtime: &Arc<Runtime>, step: Box<Step>) -> Result<()> {
        let runner = Runner {
            runtime: Arc::clone(runtime),
            deployment: Arc::clone(&self.deployment),
            session: Arc::clone(&self.slot.id),
            staged: Arc::clone(self.session.staged()),
            turn: runtime.telemetry.before_runs(&mut self.session, &mut self.spans),
        };
        match step.run(|seat| runner.run(seat, None)) {
            Ok(runs) => {
                // So that the dispose can write to the staged tables without copying them.
                drop(runner);
                self.session.handle_step(&step, runs);
            }
            Err(Unfinished::Interrupted) => {
                self.long_run = Some(runner.run_apart(step.into(), Arc::clone(&self.slot)))
            }
            Err(Unfinished::Failed(error)) => return Err(error),
        }
        Ok(())
    }
}

impl Runner {
    /// Unless it is `apart`, the run has a worker's slice.
    fn run(&self, seat: &Seat, apart: Option<&Arc<Try>>) -> Result<Ran, Unfinished> {
        let (sandbox, component) =
            (&self.runtime.deployer.sandbox, &self.deployment.components[&seat.program.digest]);
        if apart.is_none() && component.slow.load(Ordering::Relaxed) {
            return Err(Unfinished::Interrupted);
        }
        let code = match component.code(sandbox) {
            Ok(code) => code,
            Err(why) => {
                return Ok(Ran { outcome: Some(Outcome::Fault(why.clone())), fuel: 0, log: String::new() });
            }
        };
        let reads = Reads {
            store: Arc::clone(&self.runtime.store),
            staged: Arc::clone(&self.staged),
            session: Arc::clone(&self.session),
            program: Arc::clone(&seat.program),
            cells: seat.env.views.cells,
            may_read_cells: seat.reads_transcript,
        };
        let bounds = Bounds {
            fuel: seat.fuel,
            memory_mb: seat.program.memory_mb,
            slice: apart.is_none(),
            cancel: apart.map(|apart| Arc::clone(&apart.cancel)),
        };
        let supervisor: Arc<dyn Supervisor> = match apart {
            Some(apart) => apart.clone(),
            None => Arc::new(OnWorker),
        };
        let began = apart.map(|_| sandbox::thread_time());
        let run = || sandbox.run_under(supervisor, code, &seat.env, Arc::new(reads), &bounds);
        let ran = self.runtime.telemetry.run(&self.turn, seat, run);
        // It only spares the workers. A quick run that is sent apart by it still waits for no long one.
        match (began, &ran) {
            (None, sandbox::Ran::Interrupted) => component.slow.store(true, Ordering::Relaxed),
            (Some(began), sandbox::Ran::Finished { .. }) => {
                component.slow.store(sandbox::thread_time() - began > PASS, Ordering::Relaxed);
            }
            _ => {}
        }
        match ran {
            sandbox::Ran::Finished { outcome, fuel, log } => Ok(Ran { outcome: Some(outcome), fuel, log }),
            sandbox::Ran::OutOfFuel { log } => Ok(Ran { outcome: None, fuel: seat.fuel, log }),
            sandbox::Ran::Interrupted => Err(Unfinished::Interrupted),
            sandbox::Ran::StoreFailed(why) => {
                Err(Unfinished::Failed(self.runtime.lease().err().unwrap_or(Error::Store(why))))
            }
        }
    }
}
