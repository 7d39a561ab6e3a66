//! The commands for what is stored.

mod replay;
mod retry;
mod transfer;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::Subcommand;
use flatrun::{Status, Verified};

use super::exit::Exit;
use super::link::{Link, Route};
use super::output::{Output, one_line, waiting};
use crate::api::wire::history::{Count, Fork, Prune};

#[derive(Subcommand)]
pub(super) enum Command {
    /// Run a session's recorded runs again, or every session's, and show what differs
    Replay {
        session: Option<String>,
        /// Try this component in place of the program NAME, on recorded runs and open continuations; may be repeated
        #[arg(long, value_name = "NAME=FILE", value_parser = replay::parse_trial)]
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
        #[arg(required_unless_present = "all")]
        session: Option<String>,
        /// The turn that aborted [default: the newest that is not retried]
        #[arg(long, value_name = "N", conflicts_with = "all")]
        turn: Option<u64>,
        /// Retry every failure of the session, or of each that `sessions --failed` lists
        #[arg(long)]
        all: bool,
        /// Only failures that are no older than this, such as 90m, 12h or 30d
        #[arg(long, value_name = "AGE", requires = "all", value_parser = super::args::age)]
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
    /// Stop a session, and delete it with its child sessions
    Delete { session: String },
    /// Delete the sessions that are old and have nothing open
    Prune {
        /// Such as 30d, 12h or 90m [default: the config's retention]
        #[arg(long, value_name = "AGE")]
        older_than: Option<String>,
    },
    /// Rebuild the tables of a session, or of every session, from the journal, and compare
    Verify { session: Option<String> },
}

pub(super) async fn run(link: &Link, command: Command, out: Output) -> Result<Exit> {
    match command {
        Command::Replay { session, with } => replay::run(link, route(session, "replay")?, with, out).await,
        Command::Fork { session, new, turn, at } => {
            let (route, body) = (Route::session(&session)?.then("fork"), Fork { session: new, turn, at });
            let fork: Status = waiting("forking", link.post(route, &body)).await?;
            let told = format!("{}: forked from {session} after turn {}", fork.session, fork.turn);
            tell(&fork, &told, out)
        }
        Command::Retry { session: Some(session), turn, all: false, .. } => {
            retry::one(link, &session, turn, out).await
        }
        Command::Retry { session, since, .. } => retry::all(link, session, since, out).await,
        Command::Export { session, output } => {
            transfer::export(link, route(session, "export")?, output).await
        }
        Command::Import { file } => count("imported", transfer::import(link, &file), out).await,
        Command::Delete { session } => count("deleted", link.delete(Route::session(&session)?), out).await,
        Command::Prune { older_than } => {
            count("deleted", link.post(Route::host("prune"), &Prune { older_than }), out).await
        }
        Command::Verify { session } => verify(link, route(session, "verify")?, out).await,
    }
}

/// Of one session, or of the whole host.
fn route(session: Option<String>, name: &str) -> Result<Route> {
    session.map_or_else(|| Ok(Route::host(name)), |id| Ok(Route::session(&id)?.then(name)))
}

fn tell(value: &impl serde::Serialize, words: &str, out: Output) -> Result<Exit> {
    if out.json { out.value(value) } else { out.line(one_line(words)) }?;
    Ok(Exit::Done)
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

async fn count(verb: &str, call: impl Future<Output = Result<Count>>, out: Output) -> Result<Exit> {
    let count = waiting("working on the store", call).await?;
    tell(&count, &format!("{verb} {}", counted(count.sessions as u64, "session")), out)
}

async fn verify(link: &Link, route: Route, out: Output) -> Result<Exit> {
    let found: Verified = waiting("verifying", link.get(route)).await?;
    let checked = format!("{} with {}", counted(found.sessions, "session"), counted(found.records, "record"));
    if found.damage.is_empty() {
        return tell(&found, &format!("{checked}: every table matches its journal"), out);
    }
    if !out.json {
        let rows = found.damage.iter().map(|it| [&it.session, &it.table, &it.detail].map(String::clone));
        out.table(["SESSION", "TABLE", "DAMAGE"], rows)?;
    }
    tell(&found, &format!("{checked}: {}", counted(found.damage.len() as u64, "damaged table")), out)?;
    out.complain(
        "error",
        "where the journal and blobs are whole, `export`, `delete` and `import` rebuild the rest",
    );
    Ok(Exit::Failed)
}
