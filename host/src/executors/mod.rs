//! The executors that touch the world. `timer`, `inbox`, `ask` and `session` live in the kernel.

mod capture;
pub(crate) mod carrier;
pub(crate) mod custom;
mod ends;
pub(crate) mod file_log;
#[cfg_attr(not(feature = "plugins"), allow(dead_code))]
pub(crate) mod files;
#[cfg(test)]
mod fixture;
mod guard;
pub(crate) mod http;
mod input;
pub(crate) mod linked;
mod locked;
#[cfg(feature = "mcp")]
pub(crate) mod mcp;
pub(crate) mod model;
pub(crate) mod off_limits;
#[cfg(feature = "plugins")]
pub(crate) mod plugin;
pub(crate) mod printed;
mod resolve;
pub(crate) mod shell;
pub(crate) mod web;
pub(crate) mod workspace;
