//! `flatrun adopt --session` and `flatrun adoptions`.

use std::io::{IsTerminal, Read, Write};

use anyhow::{Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use flatrun::limits::FOREIGN_COMPONENT;
use flatrun::{Adopted, AdoptedStatus, Adoption, Error};

use super::replay;
use crate::cli::args::AdoptArgs;
use crate::cli::exit::Exit;
use crate::cli::link::{Link, Route};
use crate::cli::output::{Output, harmless, one_line, time, waiting};
use flatrun::http::wire::history::AdoptCode;

pub(in crate::cli) async fn adopt(link: &Link, args: AdoptArgs, out: Output) -> Result<Exit> {
    let AdoptArgs { session, code, previous, force, dry_run } = args;
    let (sessions, (program, file)) = session.zip(code).unwrap_or_default();
    if previous && !file.is_empty() {
        bail!(Error::Invalid(format!("`--previous` takes no file: write `{program}=`")));
    }
    let component =
        (!file.is_empty()).then(|| read(&file)).transpose()?.map(|bytes| BASE64_STANDARD.encode(bytes));
    let remove = component.is_none() && !previous;
    let body = AdoptCode { program, sessions, source: None, component, previous, remove, force, dry_run };
    let adopted: Adopted = waiting("trying it", link.post(Route::host("adoptions"), &body)).await?;
    if let Some(report) = adopted.report.as_ref().filter(|_| !out.json) {
        report.findings.iter().try_for_each(|finding| replay::print(finding, out))?;
        out.line(replay::summary(report))?;
    }
    let AdoptCode { program, sessions, .. } = body;
    let told = match (adopted.status, &adopted.adoption) {
        (AdoptedStatus::Refused, _) => "refused, since it would fault; mend it, or use --force".to_owned(),
        (AdoptedStatus::Tried, _) => "it would be adopted; nothing has changed".to_owned(),
        (_, Some(Adoption { digest, .. })) => format!("`{program}` is now {digest:.12}"),
        (_, None) => format!("the code for `{program}` is taken back"),
    };
    let but = match adopted.narrower {
        0 => String::new(),
        count => format!(
            "\nNarrower adoptions keep other code for some of these sessions: {count}. `flatrun adoptions` lists them."
        ),
    };
    out.either(&adopted, one_line(&format!("{sessions}: {told}")) + &but)?;
    Ok(if adopted.status == AdoptedStatus::Refused { Exit::Failed } else { Exit::Done })
}

fn read(file: &str) -> Result<Vec<u8>, Error> {
    if file.ends_with(".py") {
        return Err(Error::Invalid(format!(
            "{file}: sessions can bring TypeScript, JavaScript or a component, and not Python"
        )));
    }
    let mut bytes = Vec::new();
    let read = std::fs::File::open(file)
        .and_then(|it| it.take(FOREIGN_COMPONENT as u64 + 1).read_to_end(&mut bytes));
    if read.map_err(|error| Error::Invalid(format!("cannot read {file}: {error}")))? > FOREIGN_COMPONENT {
        return Err(Error::TooLarge(format!("{file} is over the limit of {FOREIGN_COMPONENT} bytes")));
    }
    Ok(bytes)
}

pub(in crate::cli) async fn list(link: &Link, out: Output) -> Result<Exit> {
    let adoptions: Vec<Adoption> = link.get(Route::host("adoptions")).await?;
    let short = |digest: &str| format!("{digest:.12}");
    let row = |Adoption { program, sessions, digest, previous, owner, at, .. }| {
        [
            program,
            sessions,
            short(&digest),
            short(&previous.unwrap_or_default()),
            owner.unwrap_or_default(),
            time(at),
        ]
    };
    if out.json {
        adoptions.iter().try_for_each(|adoption| out.value(adoption))?;
    } else if adoptions.is_empty() {
        out.line("No session has code of its own.")?;
    } else {
        out.table(
            ["MAPPER", "SESSIONS", "CODE", "PREVIOUS", "OWNER", "SINCE"],
            adoptions.into_iter().map(row),
        )?;
    }
    Ok(Exit::Done)
}

pub(in crate::cli) async fn print_code(link: &Link, sessions: &str, name: &str, out: Output) -> Result<Exit> {
    let route =
        Route::host("adoptions").then("code").with("program", Some(name)).with("sessions", Some(sessions));
    let code = link.open(&route).await?.bytes().await?;
    match str::from_utf8(&code).ok().filter(|text| !text.starts_with('\0')) {
        Some(source) if out.json => out.value(&serde_json::json!({ "source": source }))?,
        None if out.json => out.value(&serde_json::json!({ "component": BASE64_STANDARD.encode(&code) }))?,
        _ if !std::io::stdout().is_terminal() => std::io::stdout().write_all(&code)?,
        Some(source) => out.line(harmless(source.trim_end()))?,
        None => bail!(Error::Invalid("it is a component; send the output to a file".to_owned())),
    }
    Ok(Exit::Done)
}
