//! `flatrun grants`.

use anyhow::Result;
use flatrun::Grant;

use crate::cli::approval::Approval;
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

/// Says what "always" grants, as an answer to the open approval `id`.
pub(in crate::cli) async fn announce(link: &Link, session: &str, id: Option<&str>, out: Output) {
    let open = link.status(session).await.map(|status| status.approvals).unwrap_or_default();
    let question = open.iter().find(|question| Some(&*question.id) == id);
    if let Some(grants) = question.and_then(|question| Approval::of(question, session).always) {
        out.complain("granting", &grants);
    }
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
