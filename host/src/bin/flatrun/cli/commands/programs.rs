//! `flatrun programs`.

use anyhow::Result;
use flatrun::{ControlStatus, OpenProgram};

use super::controls;
use crate::cli::exit::Exit;
use crate::cli::link::{Link, Route};
use crate::cli::output::{Output, harmless, name, one_line, time};
use flatrun::http::wire::EndProgram;

pub(in crate::cli) async fn run(
    link: &Link,
    session: &str,
    which: Option<String>,
    end: bool,
    out: Output,
) -> Result<Exit> {
    match which {
        Some(name) if end => {
            let told = one_line(&format!("{session}: the program `{name}` is ended"));
            let outcome = link.control(session, "end-program", &EndProgram { name }).await?;
            if outcome.status != ControlStatus::Accepted {
                return controls::print(&outcome, out);
            }
            out.either(&outcome, told)?;
        }
        Some(name) => {
            let program = read(link, session, &name).await?;
            out.either(&program, source_of(&program))?;
        }
        None if out.json => list(link, session).await?.iter().try_for_each(|program| out.value(program))?,
        None => out.line(describe(&list(link, session).await?))?,
    }
    Ok(Exit::Done)
}

pub(in crate::cli) async fn list(link: &Link, session: &str) -> Result<Vec<OpenProgram>> {
    link.get(Route::session(session)?.then("programs")).await
}

pub(in crate::cli) async fn read(link: &Link, session: &str, name: &str) -> Result<OpenProgram> {
    link.get(Route::session(session)?.then("programs").then(name)).await
}

pub(in crate::cli) fn source_of(program: &OpenProgram) -> String {
    harmless(program.source.as_deref().unwrap_or_default().trim_end())
}

pub(in crate::cli) fn describe(programs: &[OpenProgram]) -> String {
    let line = |program: &OpenProgram| {
        let kind = if program.standing { "standing" } else { "for this turn" };
        let uses = if program.allow.is_empty() { "no tools".to_owned() } else { program.allow.join(", ") };
        let state = match &program.fault {
            Some(fault) => format!("held by a fault: {}", fault.lines().next().unwrap_or_default()),
            None => name(&program.state),
        };
        let (since, session) = (time(program.started_at), &program.session);
        one_line(&format!("{}: {kind}, since {since}, with {uses}, in {session}; {state}", program.name))
    };
    if programs.is_empty() {
        "No program is open.".to_owned()
    } else {
        Vec::from_iter(programs.iter().map(line)).join("\n")
    }
}
