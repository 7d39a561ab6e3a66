//! Turns the error that ended an instance into a [`Ran`].

use std::fmt::Write;

use flatrun_kernel::program::Outcome;
use wasmtime::{Error, FrameInfo, Trap, WasmBacktrace};

use super::halt::Halt;
use super::log::Log;
use super::world::IMAGE;
use super::{Ran, lift};

const FRAMES: usize = 16;

pub(super) fn from_error(error: &Error, mut log: Log, fuel: u64, most_outcome: usize) -> Ran {
    let mut reason = match (error.downcast_ref::<Halt>(), error.downcast_ref::<Trap>()) {
        (Some(Halt::StoreFailed(why)), _) => return Ran::StoreFailed(why.clone()),
        (Some(Halt::Fault(why)), _) => why.clone(),
        (_, Some(Trap::Interrupt)) => return Ran::Interrupted,
        (_, Some(Trap::OutOfFuel)) => return Ran::OutOfFuel { log: log.into_text() },
        (_, Some(Trap::StackOverflow)) => "the program overflowed its stack".to_owned(),
        (_, Some(trap)) => {
            format!("the program trapped ({})", trap.to_string().trim_start_matches("wasm trap: "))
        }
        (None, None) => match error.root_cause().to_string() {
            // wasmtime does not export this error's type.
            cause if cause.contains("fuel allocated for hostcalls") => lift::too_large(most_outcome),
            cause => format!("the program failed ({cause})"),
        },
    };
    let stderr_tail = log.stderr_tail();
    if !stderr_tail.is_empty() {
        let _ = write!(reason, ": {stderr_tail}");
    }
    if let Some(backtrace) = error.downcast_ref::<WasmBacktrace>() {
        write_backtrace(&mut reason, backtrace);
    }
    Ran::Finished { outcome: Outcome::Fault(reason), fuel, log: log.into_text() }
}

fn write_backtrace(text: &mut String, backtrace: &WasmBacktrace) {
    let name = |frame: &FrameInfo| match frame.func_name() {
        Some(name) => format!("{:#}", rustc_demangle::demangle(name)),
        None => format!("function {}", frame.func_index()),
    };
    let names: Vec<String> = backtrace.frames().iter().map(name).collect();
    // The frames that carry out a Rust panic say nothing about its cause.
    let first = names.iter().position(|name| name.ends_with("::panic_fmt")).map_or(0, |last| last + 1);
    // An interpreter has no names, and its functions are not the author's.
    if backtrace.frames().iter().all(|frame| frame.module().imports().any(|it| it.module() == IMAGE)) {
        return;
    }
    for name in names.iter().skip(first).take(FRAMES) {
        let _ = write!(text, "\n  at {name:.200}");
    }
}
