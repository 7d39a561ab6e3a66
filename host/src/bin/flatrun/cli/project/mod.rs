//! The commands for a program's own folder.

mod build;
mod bundled;
mod compiler_output;
mod go;
mod languages;
mod new;
mod sources;
mod test;
mod tools;

use std::path::{Path, PathBuf};

use anyhow::Result;
use flatrun::project::{CONFIG_FILE, Project};
use flatrun::{Builder, Error};

use super::args::project::Command;
use super::exit::Exit;
use super::output::Output;

pub(super) async fn run(builder: Builder, command: Command, out: Output) -> Result<Exit> {
    match command {
        Command::New { language, dir, kind } => new::run(language, kind, &dir, out),
        Command::Build { dir, watch, no_load } => {
            let file = config_file(&builder, dir.as_deref())?;
            if watch {
                build::watch(&file, !no_load, out).await
            } else {
                build::run(&file, !no_load, out).await
            }
        }
        Command::Test { dir, case, no_build } => {
            test::run(&config_file(&builder, dir.as_deref())?, case, !no_build, out).await
        }
    }
}

fn config_file(builder: &Builder, dir: Option<&Path>) -> Result<PathBuf, Error> {
    Project::find(dir.map(|dir| dir.join(CONFIG_FILE)).as_deref().or(builder.config_file()))
}
