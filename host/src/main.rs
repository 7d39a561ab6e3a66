//! The `flatrun` command and its HTTP API. They use only what the `flatrun` library exports.

mod api;
mod cli;
#[cfg(test)]
#[path = "../../tests/support/mutate.rs"]
mod mutate;

use flatrun::{
    Builder, ControlStatus, Cost, Delivery, Error, Json, Question, Receipt, SessionState, Status, Summary,
};

use self::cli::follow::Event;

// Sessions move between threads, and the system's allocator is slow to free what another thread took.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::main()
}
