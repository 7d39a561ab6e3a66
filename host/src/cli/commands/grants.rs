//! `flatrun grants`.

use anyhow::Result;

use crate::Grant;
use crate::cli::exit::Exit;
use crate::cli::link::{Link, Route};
use crate::cli::output::{Output, one_line};

pub(in crate::cli) async fn run(link: &Link, session: &str, out: Output) -> Result<Exit> {
    let grants: Vec<Grant> = link.get(Route::session(session)?.then("grants")).await?;
    if out.json {
        grants.iter().try_for_each(|grant| out.value(grant))?;
    } else {
        out.line(describe(session, &grants))?;
    }
    Ok(Exit::Done)
}

pub(in crate::cli) fn describe(session: &str, grants: &[Grant]) -> String {
    let line = |Grant { session: of, grant, .. }: &Grant| {
        one_line(&if of == session { grant.clone() } else { format!("{grant}   (in the child {of})") })
    };
    if grants.is_empty() {
        "Nothing is granted.".to_owned()
    } else {
        Vec::from_iter(grants.iter().map(line)).join("\n")
    }
}
