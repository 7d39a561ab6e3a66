//! The macros that export a program, and those used inside one.

/// Exports a mapper: a list of its handlers and steps, as in `mapper!([place, charged])`, or a single
/// `fn(&mut Context, Event<M, K>) -> Result`.
///
/// Also defines `program()`, for [`testing::Session::new`](crate::testing::Session::new).
#[macro_export]
macro_rules! mapper {
    ([$($function:path),* $(,)?]) => {
        $crate::__export!($crate::Program::__mapper($crate::__list!(new, $($function),*)));
    };
    ($run:path) => {
        $crate::__export!($crate::Program::mapper($run));
    };
}

/// Exports `fn(&mut Context, Event, Vec<Proposal>) -> Result` as a reducer.
///
/// A list of steps, as in `reducer!(run, [approved])`, takes its own joins and settlements. Also defines
/// `program()`, for tests.
#[macro_export]
macro_rules! reducer {
    ($run:path, [$($step:path),* $(,)?]) => {
        $crate::__export!($crate::Program::reducer($run).__with_steps($crate::__list!(steps, $($step),*)));
    };
    ($run:path) => {
        $crate::__export!($crate::Program::reducer($run));
    };
}

/// Exports `fn(&mut Context, Fold<K>) -> Result` as a compact strategy.
///
/// A second function, as in `strategy!(compact, forced_compact)`, takes the folds that a person asks
/// for. A list of steps comes last, as in `strategy!(compact, [written])`, and takes the joins. Also
/// defines `program()`, for tests.
#[macro_export]
macro_rules! strategy {
    ($compact:path, [$($step:path),* $(,)?]) => {
        $crate::strategy!($compact, $compact, [$($step),*]);
    };
    ($compact:path, $forced_compact:path, [$($step:path),* $(,)?]) => {
        $crate::__export!(
            $crate::Program::strategy::<$crate::Continuation, $crate::Continuation>($compact, $forced_compact)
                .__with_steps($crate::__list!(steps, $($step),*))
        );
    };
    ($compact:path) => {
        $crate::strategy!($compact, $compact);
    };
    ($compact:path, $forced_compact:path) => {
        $crate::__export!($crate::Program::strategy($compact, $forced_compact));
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __list {
    ($constructor:ident, $($function:path),*) => {{
        const __LISTED: $crate::__private::Handlers =
            $crate::__private::Handlers::$constructor(&[$(<$function>::__HANDLER),*]);
        __LISTED
    }};
}

#[doc(hidden)]
#[macro_export]
macro_rules! __export {
    ($program:expr) => {
        /// The program that this crate exports.
        pub fn program() -> $crate::Program {
            $program
        }

        #[cfg(target_family = "wasm")]
        const _: () = {
            use $crate::__private::bindings as __bindings;

            struct Exported;

            impl __bindings::Guest for Exported {
                fn run(env: __bindings::Env) -> __bindings::Outcome {
                    $crate::__private::run(&program(), env)
                }
            }

    __bindings::export!(Exported with_types_in __bindings);
        };
    };
}

/// Ends the run with an Abort whose reason is formatted as by `format!`. It is for giving up on purpose:
/// the host cancels the program's foreground work.
#[macro_export]
macro_rules! abort {
    ($($reason:tt)+) => {
        return ::core::result::Result::Err($crate::Error::new(::std::format!($($reason)+)))
    };
}

/// Ends the run with a fault whose reason is formatted as by `format!`. It is for what only new code or
/// new settings can mend: the host cancels nothing, and keeps a join until then.
#[macro_export]
macro_rules! fault {
    ($($reason:tt)+) => {
        return ::core::result::Result::Err($crate::Error::fault(::std::format!($($reason)+)))
    };
}

/// In a function of a [`Guardrail`](crate::guardrail::Guardrail), turns down what the function was given.
/// The reason is formatted as by `format!`, and is shown in its place.
#[macro_export]
macro_rules! refuse {
    ($($reason:tt)+) => {
        return ::core::result::Result::Err($crate::Error::refusal(::std::format!($($reason)+)))
    };
}

/// Writes a line, formatted as by `format!`, to the log that the host keeps with the run.
#[macro_export]
macro_rules! log {
    ($($line:tt)+) => {
        $crate::__private::log(::core::format_args!($($line)+))
    };
}
