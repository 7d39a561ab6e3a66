//! The kernel's laws, tested in virtual time.

#![allow(clippy::unwrap_used, reason = "helpers of tests")]

mod boundaries;
mod children;
mod conditions;
mod driver;
mod faults;
mod files;
mod folds;
mod fuzz;
mod large_values;
mod limits;
#[path = "../../../../tests/support/mutate.rs"]
mod mutate;
mod places;
mod projections;
mod queues;
mod repeats;
mod retries;
mod retry_policies;
mod schedules;
mod screening;
mod sdk_harness;
mod sim;
mod steering;
mod stopping;
mod times;
mod trims;
mod usage;
mod verdicts;
mod work;
mod workers;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
