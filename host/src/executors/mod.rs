//! The executors that touch the world. `timer`, `inbox`, `ask` and `session` live in the kernel.

mod capture;
pub(crate) mod carrier;
pub(crate) mod custom;
#[cfg(test)]
mod fixture;
pub(crate) mod http;
mod input;
pub(crate) mod model;
pub(crate) mod shell;
pub(crate) mod web;
