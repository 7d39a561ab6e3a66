//! Runs a session's steps in the sandbox.
//!
//! A step gets a few milliseconds on the worker. One that needs more is given up, which is safe
//! as runs are pure, and done again on a thread of its own. So a guest that spins holds up no
//! other session, nor the stop that is meant for it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use flatrun_kernel::program::Outcome;
use flatrun_kernel::session::{Ran, Seat, Step};
use flatrun_kernel::state::Tables;

use super::actor::Actor;
use super::advance::PASS;
use super::slots::Slot;
use super::snapshot::Reads;
use super::{Mail, Runtime, STACK};
use crate::deploy::Deployment;
use crate::error::{Error, Result};
use crate::sandbox::{self, Bounds};

/// Long runs yield to the workers, which take the stops.
const LONG_RUN_NICENESS: i32 = 10;

/// A step that is out on its own thread. Dropping this ends it.
pub(super) struct LongRun(Arc<AtomicBool>);

impl Drop for LongRun {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Release);
    }
}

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
    StoreFailed(String),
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
                self.long_run = Some(runner.run_apart(step, Arc::clone(&self.slot)))
            }
            Err(Unfinished::StoreFailed(why)) => return runtime.lease().and(Err(Error::Store(why))),
        }
        Ok(())
    }
}

impl Runner {
    /// With no `cancel`, the run has a worker's slice.
    fn run(&self, seat: &Seat, cancel: Option<&Arc<AtomicBool>>) -> Result<Ran, Unfinished> {
        let (sandbox, component) =
            (&self.runtime.deployer.sandbox, &self.deployment.components[&seat.program.digest]);
        if cancel.is_none() && component.slow.load(Ordering::Relaxed) {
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
            slice: cancel.is_none(),
            cancel: cancel.cloned(),
        };
        let began = cancel.map(|_| sandbox::thread_time());
        let run = || sandbox.run(code, &seat.env, Arc::new(reads), &bounds);
        let ran = self.runtime.telemetry.run(&self.turn, seat, run);
        if let (Some(began), sandbox::Ran::Finished { .. }) = (began, &ran) {
            component.slow.store(sandbox::thread_time() - began > PASS, Ordering::Relaxed);
        }
        match ran {
            sandbox::Ran::Finished { outcome, fuel, log } => Ok(Ran { outcome: Some(outcome), fuel, log }),
            sandbox::Ran::OutOfFuel { log } => Ok(Ran { outcome: None, fuel: seat.fuel, log }),
            sandbox::Ran::Interrupted => Err(Unfinished::Interrupted),
            sandbox::Ran::StoreFailed(why) => Err(Unfinished::StoreFailed(why)),
        }
    }

    fn run_apart(self, step: Box<Step>, slot: Arc<Slot>) -> LongRun {
        let cancel = Arc::new(AtomicBool::new(false));
        let (runtime, handle) = (Arc::clone(&self.runtime), LongRun(Arc::clone(&cancel)));
        runtime.spawn(async move {
            let runtime = Arc::clone(&self.runtime);
            let permit = Arc::clone(&runtime.long_runs).acquire_owned().await;
            let thread =
                thread::Builder::new().name("flatrun-run".into()).stack_size(STACK).spawn(move || {
                    let _permit = permit;
                    #[cfg(target_os = "linux")]
                    let _only_a_hint = rustix::process::nice(LONG_RUN_NICENESS);
                    match step.run(|seat| self.run(seat, Some(&cancel))) {
                        _ if cancel.load(Ordering::Acquire) => {}
                        // Not by its id: a session that was loaded again counts its tickets afresh.
                        Ok(runs) => slot.post(&self.runtime.queue, Mail::Ran { step, runs }),
                        Err(Unfinished::Interrupted) => {}
                        Err(Unfinished::StoreFailed(why)) => self.runtime.fail(Error::Store(why)),
                    }
                });
            if let Err(error) = thread {
                runtime.fail(Error::Store(format!("cannot start a thread for a run: {error}")));
            }
        });
        handle
    }
}
