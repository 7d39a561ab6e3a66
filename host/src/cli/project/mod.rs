//! The commands for a program's own folder.

use anyhow::Result;
use clap::Subcommand;

use super::exit::Exit;
use super::output::Output;

#[derive(Subcommand)]
pub(super) enum Command {}

pub(super) async fn run(_: crate::Builder, command: Command, _: Output) -> Result<Exit> {
    match command {}
}
