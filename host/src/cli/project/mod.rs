//! The commands for a program's own folder.

mod build;
mod carried;
mod languages;
mod new;
mod relay;
mod sources;
mod test;
mod tools;

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Subcommand;
use flatrun::project::{CONFIG_FILE, Kind, Language, Project};
use flatrun::{Builder, Error};

use super::exit::Exit;
use super::output::Output;

#[derive(Subcommand)]
pub(super) enum Command {
    /// Start a program or plugin, in a folder with its own config and test cases
    New {
        language: Language,
        dir: PathBuf,
        #[arg(long, value_enum, default_value_t)]
        kind: Kind,
    },
    /// Build the folder's component. A running host takes it up at its next run
    Build {
        /// The folder of the config [default: as for every command]
        dir: Option<PathBuf>,
        /// Build again whenever a source file changes
        #[arg(long, short)]
        watch: bool,
        /// Neither check the component nor compile it into the cache
        #[arg(long)]
        no_load: bool,
    },
    /// Run the cases in cases/ on the real sandbox, in virtual time
    Test {
        /// The folder of the config [default: as for every command]
        dir: Option<PathBuf>,
        /// Run this file in place of all in cases/; may be repeated
        #[arg(long, value_name = "FILE")]
        case: Vec<PathBuf>,
        /// Test the component as it is, even if its source has changed
        #[arg(long)]
        no_build: bool,
    },
}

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

/// Relative to the working folder, if it is under it.
fn shown(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    path.strip_prefix(here).unwrap_or(path).display().to_string()
}
