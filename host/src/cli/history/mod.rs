//! The commands for what is stored.

use anyhow::Result;
use clap::Subcommand;

use super::exit::Exit;
use super::output::Output;

#[derive(Subcommand)]
pub(super) enum Command {}

pub(super) async fn run(_: &super::link::Link, command: Command, _: Output) -> Result<Exit> {
    match command {}
}
