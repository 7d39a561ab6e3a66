//! The kernel's laws, tested in virtual time.

#![allow(clippy::unwrap_used, reason = "helpers of tests")]

mod boundaries;
mod children;
mod conditions;
mod driver;
mod folds;
mod fuzz;
mod limits;
#[path = "../../../../tests/support/mutate.rs"]
mod mutate;
mod projections;
mod sim;
mod steering;
mod stopping;
mod verdicts;
mod work;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
