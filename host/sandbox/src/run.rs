//! Runs a program once, within its bounds.

use std::sync::Arc;

use flatrun_kernel::program::Env;
use wasmtime::{PoolConcurrencyLimitError, Result, Store, Trap, UpdateDeadline};

use super::deadline::Deadline;
use super::ending::from_error;
use super::guest::Guest;
use super::instance::Linked;
use super::spares::Spares;
use super::{Bounds, Ran, Snapshot, Supervisor, ticker};

/// The other thread takes only instances up to this size, since nobody counts the memory of those that wait.
const SMALL: u64 = 32 << 20;

pub(super) fn run(
    program: &Arc<Linked>,
    spares: &Spares,
    env: &Env,
    snapshot: Arc<dyn Snapshot>,
    bounds: &Bounds,
    supervisor: Option<Arc<dyn Supervisor>>,
) -> Ran {
    let deadline = Deadline::from_now(bounds);
    if deadline.is_cancelled() {
        return Ran::Interrupted;
    }
    let is_alone = supervisor.as_ref().is_some_and(|supervisor| supervisor.is_alone());
    loop {
        let mut guest = Guest::new(env, Arc::clone(&snapshot), bounds.memory_mb, deadline.clone());
        guest.memory.supervisor.clone_from(&supervisor);
        // A spare that does not fit the bounds is dropped, and the start then fails as it always would.
        let spare = is_alone.then(|| spares.take(program)).flatten();
        let spare =
            spare.filter(|it| it.fuel < bounds.fuel && guest.memory.take_over(&it.store.data().memory));
        let (mut store, instance, spent) = match spare {
            Some(mut spare) => {
                *spare.store.data_mut() = guest;
                (spare.store, Some(spare.instance), spare.fuel)
            }
            None => (Store::new(program.engine(), guest), None, 0),
        };
        let returned = bound(&mut store, (bounds.fuel, spent), program.most_outcome)
            .and_then(|()| instance.map_or_else(|| program.instantiate(&mut store), Ok))
            .and_then(|instance| instance.run(&mut store, env));
        let returned = store.data().memory.check_ended(returned);
        let fuel = bounds.fuel.saturating_sub(store.get_fuel().unwrap_or(0));
        let log = store.data_mut().end_run();
        if is_alone && store.data().memory.used() <= SMALL {
            spares.replace(program, store);
        } else {
            drop(store);
        }
        match returned {
            Ok(outcome) => return Ran::Finished { outcome, fuel, log: log.into_text() },
            // A full pool is not the program's doing, so it must not become its fault.
            Err(error) if error.is::<PoolConcurrencyLimitError>() => match deadline.check() {
                Ok(()) if !bounds.slice => std::thread::sleep(ticker::TICK),
                _ => return Ran::Interrupted,
            },
            Err(error) => return from_error(&error, log, fuel, program.most_outcome),
        }
    }
}

fn bound(store: &mut Store<Guest>, (fuel, spent): (u64, u64), most_outcome: usize) -> Result<()> {
    store.limiter(|guest| &mut guest.memory);
    store.set_fuel(fuel - spent)?;
    store.set_hostcall_fuel(most_outcome);
    store.set_epoch_deadline(1);
    store.epoch_deadline_callback(move |context| {
        let Guest { memory, deadline, .. } = context.data();
        if memory.supervisor.as_ref().is_some_and(|supervisor| !supervisor.may_go_on()) {
            return Err(Trap::Interrupt.into());
        }
        memory.check_may_go_on(fuel)?;
        deadline.check().map(|()| UpdateDeadline::Continue(1))
    });
    Ok(())
}
