//! The executors that do work outside the kernel. `timer`, `inbox`, `ask` and `session` are in the kernel.
//!
//! Each implements [`backend::ExecutorBackend`]: `shell`, `http`, `model`, `files`, `plugin`, `mcp`, and
//! `custom` for an embedder's own. The other modules are what they share. `off_limits`, `guard`, `linked` and
//! `resolve` decide which files a tool may reach, and `capture`, `printed` and `head_and_tail` bound and
//! redact output.

#![allow(missing_docs, reason = "not a public API; what `flatrun` re-exports is documented")]

pub mod backend;
mod capture;
mod credentials;
pub mod file_log;
#[cfg_attr(not(feature = "plugins"), allow(dead_code))]
pub mod files;
#[cfg(test)]
mod fixture;
mod guard;
mod head_and_tail;
pub mod http;
mod input;
pub mod linked;
mod locked;
#[cfg(feature = "mcp")]
pub mod mcp;
pub mod model;
#[cfg(test)]
#[path = "../../../tests/support/mutate.rs"]
mod mutate;
pub mod off_limits;
#[cfg(feature = "plugins")]
pub mod plugin;
pub mod printed;
mod resolve;
pub mod shell;
pub mod web;
pub mod workspace;
