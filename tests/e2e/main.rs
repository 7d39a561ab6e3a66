//! End to end: the real binary, real components and a real store. Run `make guests` first.

#![allow(clippy::unwrap_used, reason = "in a test's helper, a panic is the failure")]

/// Makes a test of each function for each SDK that has steps and guardrails.
macro_rules! in_each_sdk {
    ($($check:ident),+ $(,)?) => {$(
        mod $check {
            #[test]
            fn python() { super::$check("python") }
            #[test]
            fn js() { super::$check("js") }
            #[test]
            fn go() { super::$check("go") }
            #[test]
            fn rust() { super::$check("rust") }
        }
    )+};
}

mod acp;
mod agent;
mod backend;
mod callers;
mod chat;
#[cfg(feature = "postgres")]
mod cluster;
mod control;
mod foreign;
mod history;
mod inspector;
mod languages;
#[path = "../support/mutate.rs"]
mod mutate;
mod operations;
mod programs;
mod projects;
mod proof;
#[path = "../support/provider/mod.rs"]
mod provider;
#[cfg(feature = "plugins")]
mod repository;
mod sources;
mod support;
#[cfg(all(feature = "mcp", feature = "plugins"))]
mod tools;
