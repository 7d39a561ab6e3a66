//! The commands for what is stored.

use std::path::PathBuf;
use std::time::Duration;

use clap::Subcommand;

use super::{Chosen, FilterArgs};

#[derive(Subcommand)]
pub(in crate::cli) enum Command {
    /// Run a session's recorded runs again, or every session's, and show what differs
    Replay {
        session: Option<String>,
        /// Try this component in place of the program NAME, on recorded runs and open continuations; may be repeated
        #[arg(long, value_name = "NAME=FILE", value_parser = parse_trial)]
        with: Vec<(String, String)>,
    },
    /// Make a new session from another, as it was at the end of a turn
    Fork {
        session: String,
        new: String,
        /// The last turn that the fork has [default: the last that has ended]
        #[arg(long, value_name = "N")]
        turn: Option<u64>,
        /// That turn, by the number of its turn-ended record
        #[arg(long, value_name = "SEQ", conflicts_with = "turn")]
        at: Option<u64>,
    },
    /// Run a held event, a rejected message or an aborted turn again, and wait
    Retry {
        #[arg(required_unless_present_any = ["all", "filter"], conflicts_with = "filter")]
        session: Option<String>,
        #[command(flatten)]
        filter: FilterArgs,
        /// Only list the sessions that would be retried
        #[arg(long, conflicts_with = "session")]
        dry_run: bool,
        /// The turn that aborted [default: the newest that is not retried]
        #[arg(long, value_name = "N", conflicts_with_all = ["all", "filter"])]
        turn: Option<u64>,
        /// Retry every failure of the session, or of each that `sessions --failed` lists
        #[arg(long)]
        all: bool,
        /// Only failures that are no older than this, such as 90m, 12h or 30d
        #[arg(long, value_name = "AGE", requires = "all", value_parser = super::age)]
        since: Option<Duration>,
    },
    /// Write a session, or every session, as JSON Lines
    Export {
        session: Option<String>,
        /// Write this file, once the export is whole [default: stdout]
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Store all the sessions of an export, or none
    Import {
        /// - is stdin
        file: PathBuf,
    },
    /// Stop a session, and delete it with its child sessions, or do so for each session that a filter means
    Delete(Chosen),
    /// Delete the sessions that are old and have nothing open
    Prune {
        /// Such as 30d, 12h or 90m [default: the config's retention]
        #[arg(long, value_name = "AGE")]
        older_than: Option<String>,
    },
    /// Rebuild the tables of a session, or of every session, from the journal, and compare
    Verify { session: Option<String> },
}

fn parse_trial(text: &str) -> Result<(String, String), &'static str> {
    let parts = text.split_once('=').filter(|(name, file)| !name.is_empty() && !file.is_empty());
    let (name, file) = parts.ok_or("give a mapper's name, `reducer` or `compact`, then `=`, then a file")?;
    Ok((name.to_owned(), file.to_owned()))
}
