//! The executors that touch the world. `timer`, `inbox`, `ask` and `session` live in the kernel.

pub(crate) mod carrier;
pub(crate) mod web;
