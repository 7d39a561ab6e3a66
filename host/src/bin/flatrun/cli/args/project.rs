//! The commands for a program's own folder.

use std::path::PathBuf;

use clap::Subcommand;
use flatrun::project::{Kind, Language};

#[derive(Subcommand)]
pub(in crate::cli) enum Command {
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
