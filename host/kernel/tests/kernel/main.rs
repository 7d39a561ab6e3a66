//! The kernel's laws, tested in virtual time.

#![allow(clippy::unwrap_used, reason = "helpers of tests")]

mod boundaries;
mod children;
mod conditions;
mod driver;
mod folds;
mod limits;
mod projections;
mod sim;
mod steering;
mod stopping;
mod verdicts;
mod work;
