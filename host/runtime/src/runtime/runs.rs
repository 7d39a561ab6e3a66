//! Runs a session's steps in the sandbox.
//!
//! A step gets a few milliseconds and a little memory on the pass thread. One that needs more is
//! interrupted, which is safe as runs are pure, and done again on a thread of its own. So a guest that spins
//! holds up no other session, nor the stop that is meant for it.

mod long;
mod memory;
mod pace;
mod threads;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use flatrun_kernel::driver::Run;
use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::session::{Ran, RunInput, Step};
use flatrun_kernel::state::Tables;
use flatrun_sandbox::{self as sandbox, Bounds, Supervisor};

pub(super) use self::long::LongRuns;
use self::long::Try;
use self::pace::Large;
use super::snapshot::Reads;
use super::{Actor, Runtime};
use crate::deploy::{Component, Deployment};

/// How long one pass may go on running steps before it commits and lets other sessions in.
pub(super) const PASS: Duration = Duration::from_millis(2);

/// All that a step's runs need, on any thread.
struct Runner {
    runtime: Arc<Runtime>,
    deployment: Arc<Deployment>,
    session: Arc<str>,
    staged: Arc<Tables>,
    turn: tracing::Span,
    /// The foreign code that has been loaded for the step, by digest.
    foreign: Vec<(String, Arc<Component>)>,
}

enum Unfinished {
    Interrupted,
    Failed(Error),
}

/// A pass thread runs only what is small, and so never asks for a share of the host's memory.
struct OnPassThread {
    is_alone: bool,
}

impl Supervisor for OnPassThread {
    fn may_go_on(&self) -> bool {
        true
    }

    fn may_hold(&self, bytes: u64) -> bool {
        bytes <= memory::SMALL
    }

    fn is_alone(&self) -> bool {
        self.is_alone
    }
}

pub(super) fn run(runtime: &Arc<Runtime>, actor: &mut Actor, step: Box<Step>) -> Result<Run> {
    let deployment = Arc::clone(&actor.local.deployment);
    if step.programs().any(|program| deployment.lacks_code(program)) {
        return Ok(Run::AwaitsCode(step, deployment.load_failure()));
    }
    let runner = Runner {
        runtime: Arc::clone(runtime),
        deployment,
        session: Arc::clone(actor.id()),
        staged: Arc::clone(actor.session.staged()),
        turn: runtime.telemetry.before_runs(&mut actor.session, &mut actor.local.spans),
        foreign: Vec::new(),
    };
    match step.run(|input| runner.run(input, None)) {
        Ok(runs) if runtime.long_runs.may_hand_over(Large::among(&step, &runs).as_ref()) => {
            Ok(Run::Done(step, runs))
        }
        Ok(_) | Err(Unfinished::Interrupted) => {
            Ok(Run::Elsewhere(runner.run_long(step.into(), Arc::clone(&actor.mailbox))))
        }
        Err(Unfinished::Failed(error)) => Err(error),
    }
}

impl Runner {
    /// There is none until it has been loaded, which a pass thread does not do.
    fn foreign_code(&self, RunInput { program, .. }: &RunInput) -> Option<Arc<Component>> {
        program.foreign.as_ref()?;
        let own = self.foreign.iter().find(|(digest, _)| *digest == program.digest);
        own.map(|(_, code)| Arc::clone(code))
            .or_else(|| self.runtime.deployer.foreign_code.loaded(&program.digest))
    }

    /// Without a `long` try, the run gets only a pass thread's slice of time and memory.
    fn run(&self, input: &RunInput, long: Option<&Arc<Try>>) -> Result<Ran, Unfinished> {
        let (sandbox, digest, foreign) =
            (&self.runtime.deployer.sandbox, &input.program.digest, self.foreign_code(input));
        let component = match &input.program.foreign {
            Some(_) => foreign.as_ref().ok_or(Unfinished::Interrupted)?,
            None => &self.deployment.components[digest],
        };
        if long.is_none() && component.slow.load(Ordering::Relaxed) {
            return Err(Unfinished::Interrupted);
        }
        let code = match component.code(sandbox) {
            Ok(code) => code,
            Err(why) => return Ok(Ran::refused(why)),
        };
        let reads = Reads::of(&self.runtime.store, &self.session, &self.staged, input);
        let bounds = Bounds {
            fuel: input.fuel,
            memory_mb: input.program.memory_mb,
            slice: long.is_none(),
            cancel: long.map(|long| Arc::clone(&long.cancel)),
        };
        let supervisor: Arc<dyn Supervisor> = match long {
            Some(long) => long.clone(),
            None => Arc::new(OnPassThread { is_alone: self.runtime.pass_threads.busy() == 1 }),
        };
        let began = long.map(|_| sandbox::thread_time());
        let run = || sandbox.run_under(supervisor, code, &input.env, Arc::new(reads), &bounds);
        let ran = self.runtime.telemetry.run(&self.turn, input, run);
        // The flag is only a hint that spares the pass threads. A quick run that it sends to a thread waits for no long one.
        match (began, &ran) {
            (None, sandbox::Ran::Interrupted) => component.slow.store(true, Ordering::Relaxed),
            (Some(began), sandbox::Ran::Finished { .. }) => {
                component.slow.store(sandbox::thread_time() - began > PASS, Ordering::Relaxed);
            }
            _ => {}
        }
        match ran {
            sandbox::Ran::Finished { outcome, fuel, log } => Ok(Ran { outcome: Some(outcome), fuel, log }),
            sandbox::Ran::OutOfFuel { log } => Ok(Ran { outcome: None, fuel: input.fuel, log }),
            sandbox::Ran::Interrupted => Err(Unfinished::Interrupted),
            sandbox::Ran::StoreFailed(why) => Err(Unfinished::Failed(
                self.runtime.driver.placement.lease().err().unwrap_or(Error::Store(why)),
            )),
        }
    }
}
