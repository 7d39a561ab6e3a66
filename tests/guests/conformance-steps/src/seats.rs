//! The SDK's macros export one seat. This is what they expand to, for two.

use flatrun_guest::{__list, Program};

use super::*;

/// The program as a mapper.
#[rustfmt::skip]
pub fn mapper() -> Program {
    Program::__mapper(__list!(
        new, chain, added, finished, fan, fan_fails, gathered, count, counted, wait, woken, cancel, quorum,
        agreed, attempt, tried, renamed, resumed, question, answered, whole, emit, ping
    ))
}

/// The program as a strategy.
pub fn strategy() -> Program {
    Program::strategy(compact, compact).__with_steps(__list!(steps, summarised))
}

#[cfg(target_family = "wasm")]
mod export {
    use flatrun_guest::__private::{bindings, run};

    use self::bindings::flatrun::program::types::Call;

    struct Exported;

    impl bindings::Guest for Exported {
        fn run(env: bindings::Env) -> bindings::Outcome {
            let program = if let Call::Compact(_) = env.call { super::strategy() } else { super::mapper() };
            run(&program, env)
        }
    }

    bindings::export!(Exported with_types_in bindings);
}
