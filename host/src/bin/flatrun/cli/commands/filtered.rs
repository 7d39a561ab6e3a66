//! `stop` and `delete` with a filter.

use anyhow::Result;
use flatrun::http::wire::history::Filtered;
use flatrun::{Affected, AffectedStatus};

use crate::cli::args::Chosen;
use crate::cli::exit::Exit;
use crate::cli::link::{Link, Route};
use crate::cli::output::{Output, counted, name, one_line, waiting};

/// The command's name, and its word for a session that it is done with.
type Verb = (&'static str, &'static str);

pub(in crate::cli) const STOP: Verb = ("stop", "stopped");
pub(in crate::cli) const DELETE: Verb = ("delete", "deleted");

pub(in crate::cli) async fn run(
    link: &Link,
    (verb, done): Verb,
    Chosen { filter, dry_run, .. }: Chosen,
    out: Output,
) -> Result<Exit> {
    let (route, body) = (Route::host(&format!("{verb}-all")), Filtered { filter: filter.into(), dry_run });
    let all: Vec<Affected> = waiting("working on the store", link.post(route, &body)).await?;
    for each @ Affected { session, status, reason, .. } in &all {
        let words = match status {
            AffectedStatus::Selected => session.clone(),
            AffectedStatus::Done => format!("{session}: {done}"),
            _ => format!("{session}: {} ({})", name(status), reason.as_deref().unwrap_or_default()),
        };
        out.either(each, one_line(&words))?;
    }
    if dry_run {
        return Ok(tell_dry_run(verb, all.len(), out));
    }
    let count = |status| all.iter().filter(|each| each.status == status).count();
    let told = format!("{done} {} of {}", count(AffectedStatus::Done), counted(all.len() as u64, "session"));
    if count(AffectedStatus::Failed) > 0 {
        out.complain("error", &told);
        return Ok(Exit::Failed);
    }
    if !out.json {
        out.note(&told);
    }
    Ok(Exit::Done)
}

pub(in crate::cli) fn tell_dry_run(verb: &str, sessions: usize, out: Output) -> Exit {
    if !out.json {
        out.note(&format!("Without --dry-run, this would {verb} {}.", counted(sessions as u64, "session")));
    }
    Exit::Done
}
