//! The commands for what is stored.

pub(super) mod adopt;
mod replay;
mod retry;
mod transfer;

use anyhow::Result;
use flatrun::{Status, Verified};

use super::args::Chosen;
use super::args::history::Command;
use super::commands::filtered;
use super::exit::Exit;
use super::link::{Link, Route};
use super::output::{Output, counted, one_line, waiting};
use flatrun::http::wire::history::{Count, Fork, Prune};

pub(super) async fn run(link: &Link, command: Command, out: Output) -> Result<Exit> {
    let route = |session: Option<String>, name| Route::of(session.as_deref(), name);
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
        Command::Retry { session, since, filter, dry_run, .. } => {
            retry::all(link, session, (filter.into(), since), dry_run, out).await
        }
        Command::Export { session, output } => {
            transfer::export(link, route(session, "export")?, output).await
        }
        Command::Import { file } => count("imported", transfer::import(link, &file), out).await,
        Command::Delete(Chosen { session: Some(session), .. }) => {
            count("deleted", link.delete(Route::session(&session)?), out).await
        }
        Command::Delete(chosen) => filtered::run(link, filtered::DELETE, chosen, out).await,
        Command::Prune { older_than } => {
            count("deleted", link.post(Route::host("prune"), &Prune { older_than }), out).await
        }
        Command::Verify { session } => verify(link, route(session, "verify")?, out).await,
    }
}

fn tell(value: &impl serde::Serialize, words: &str, out: Output) -> Result<Exit> {
    out.either(value, one_line(words))?;
    Ok(Exit::Done)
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
    let advice = "where the journal and blobs are whole, `export`, `delete` and `import` rebuild the rest";
    out.complain("error", advice);
    Ok(Exit::Failed)
}
