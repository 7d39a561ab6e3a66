//! The executors that touch the world. `timer`, `inbox`, `ask` and `session` live in the kernel.

mod capture;
pub(crate) mod carrier;
pub(crate) mod custom;
mod ends;
pub(crate) mod file_log;
#[cfg(test)]
mod fixture;
pub(crate) mod http;
mod input;
#[cfg(feature = "mcp")]
pub(crate) mod mcp;
pub(crate) mod model;
pub(crate) mod off_limits;
#[cfg(feature = "plugins")]
pub(crate) mod plugin;
pub(crate) mod printed;
pub(crate) mod protected;
pub(crate) mod shell;
pub(crate) mod web;
