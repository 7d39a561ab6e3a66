//! Programs made of handlers and steps. Each module is one program.

mod handlers;
mod results;
mod seats;
mod stored;

use crate::executor::*;
use crate::testing::Session;
use crate::*;

fn on<'a>(session: &'a mut Session, topic: &str, body: impl serde::Serialize) -> &'a mut Session {
    session.deliver(Message::new(topic, body))
}

fn echo(work: &Work) -> Seal {
    Seal::Ok(work.input.clone())
}

fn denied() -> Seal {
    Seal::failed("denied", "no")
}

/// A session that waits on `batch`, which other code spawned before `program` was deployed.
fn swapped(batch: Batch, program: Program) -> Session {
    let mut session = Session::new(Program::mapper(move |cx, _: Event| {
        cx.spawn(batch.clone());
        Ok(())
    }));
    session.send(()).deploy(program);
    session
}
