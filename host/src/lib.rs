//! A durable host for flat WebAssembly programs.

#![allow(dead_code)]

mod config;
mod executors;
mod sandbox;
mod secrets;
