//! Runs a program once, within its bounds.

use std::sync::Arc;

use flatrun_kernel::limits;
use flatrun_kernel::program::{Env, Outcome};
use wasmtime::{Engine, PoolConcurrencyLimitError, Result, Store, Trap, UpdateDeadline};

use super::bindings::ProgramPre;
use super::deadline::Deadline;
use super::ending::from_error;
use super::guest::Guest;
use super::{Bounds, Ran, Snapshot, Supervisor, lift, lower, script, ticker};

/// A program that needs only a store to run.
#[derive(Clone)]
pub(super) enum Linked {
    Component(ProgramPre<Guest>),
    Script(script::Linked),
}

impl Linked {
    pub fn engine(&self) -> &Engine {
        match self {
            Self::Component(program) => program.engine(),
            Self::Script(script) => script.pre.engine(),
        }
    }
}

pub(super) fn run(
    program: &Linked,
    env: &Env,
    snapshot: Arc<dyn Snapshot>,
    bounds: &Bounds,
    supervisor: Option<Arc<dyn Supervisor>>,
) -> Ran {
    let engine = program.engine();
    match program {
        Linked::Component(program) => {
            let argument = lower::env(env);
            let call = |store: &mut Store<Guest>| {
                program.instantiate(&mut *store)?.call_run(store, &argument).map(lift::outcome)
            };
            run_with(engine, call, env, snapshot, bounds, supervisor)
        }
        Linked::Script(script) => {
            let argument = script::Linked::argument(env);
            run_with(engine, |store| script.run(store, &argument), env, snapshot, bounds, supervisor)
        }
    }
}

fn run_with(
    engine: &Engine,
    call: impl Fn(&mut Store<Guest>) -> Result<Outcome>,
    env: &Env,
    snapshot: Arc<dyn Snapshot>,
    bounds: &Bounds,
    supervisor: Option<Arc<dyn Supervisor>>,
) -> Ran {
    let deadline = Deadline::from_now(bounds);
    if deadline.is_cancelled() {
        return Ran::Interrupted;
    }
    loop {
        let guest = Guest::new(env, Arc::clone(&snapshot), bounds.memory_mb, deadline.clone());
        let mut store = Store::new(engine, guest);
        store.data_mut().memory.supervisor.clone_from(&supervisor);
        let returned = bound(&mut store, bounds.fuel).and_then(|()| call(&mut store));
        let returned = store.data().memory.check_ended(returned);
        let fuel = bounds.fuel.saturating_sub(store.get_fuel().unwrap_or(0));
        let guest = store.into_data();
        match returned {
            Ok(outcome) => return Ran::Finished { outcome, fuel, log: guest.log.into_text() },
            // A full pool is not the program's doing, so it must not become its fault.
            Err(error) if error.is::<PoolConcurrencyLimitError>() => match deadline.check() {
                Ok(()) if !bounds.slice => std::thread::sleep(ticker::TICK),
                _ => return Ran::Interrupted,
            },
            Err(error) => return from_error(&error, guest, fuel),
        }
    }
}

fn bound(store: &mut Store<Guest>, fuel: u64) -> Result<()> {
    store.limiter(|guest| &mut guest.memory);
    store.set_fuel(fuel)?;
    store.set_hostcall_fuel(limits::OUTCOME);
    store.set_epoch_deadline(1);
    let supervisor = store.data().memory.supervisor.clone();
    store.epoch_deadline_callback(move |context| {
        if supervisor.as_ref().is_some_and(|supervisor| !supervisor.may_go_on()) {
            return Err(Trap::Interrupt.into());
        }
        context.data().memory.check_may_go_on(fuel)?;
        context.data().deadline.check().map(|()| UpdateDeadline::Continue(1))
    });
    Ok(())
}
