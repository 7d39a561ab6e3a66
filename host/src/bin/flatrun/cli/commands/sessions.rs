//! `flatrun sessions`.

use std::time::Duration;

use anyhow::Result;
use flatrun::Summary;

use crate::cli::exit::Exit;
use crate::cli::link::{Link, Route};
use crate::cli::output::{Output, brief, name, time};
use flatrun::http::wire::history::Since;

/// Characters of a reason that the list of all sessions shows.
const REASON_SHOWN: usize = 60;

pub(in crate::cli) async fn all(link: &Link, out: Output) -> Result<Exit> {
    let page = |last: Option<&Summary>| Route::host("sessions").with("after", last.map(|last| &last.session));
    let row = |each: Summary| {
        let last_turn = each.last_turn.map(|last| name(&last.status)).unwrap_or_default();
        let failed = each.failed.map(|it| format!("{}: {}", it.kind.name(), brief(&it.reason, REASON_SHOWN)));
        let (state, turn, records) = (name(&each.state), each.turn.to_string(), each.seq.to_string());
        [each.session, state, turn, records, time(each.at), last_turn, failed.unwrap_or_default()]
    };
    let header = ["SESSION", "STATE", "TURN", "RECORDS", "CHANGED", "LAST-TURN", "FAILURE"];
    print(read(link, page).await?, header, row, out)
}

pub(in crate::cli) async fn failed(link: &Link, since: Option<Duration>, out: Output) -> Result<Exit> {
    let row = |each: Summary| {
        let [at, kind, count, reason] = each.failed.map_or_else(Default::default, |failed| {
            [time(failed.at), failed.kind.name().to_owned(), failed.count.to_string(), failed.reason]
        });
        [each.session, name(&each.state), at, kind, count, reason]
    };
    let header = ["SESSION", "STATE", "FAILED", "KIND", "FAILURES", "REASON"];
    print(read_failed(link, Since::fixed(since)).await?, header, row, out)
}

/// Those whose failure is from the time `since` on, newest first.
pub(in crate::cli) async fn read_failed(link: &Link, since: u64) -> Result<Vec<Summary>> {
    let page = |last: Option<&Summary>| {
        let route = Route::host("sessions").with("failed", Some(true)).with("since", Some(since));
        let at = last.and_then(|last| last.failed.as_ref()).map(|failed| failed.at);
        route.with("after", last.map(|last| &last.session)).with("after_at", at)
    };
    read(link, page).await
}

async fn read(link: &Link, page_after: impl Fn(Option<&Summary>) -> Route) -> Result<Vec<Summary>> {
    let mut all = Vec::new();
    loop {
        let page: Vec<Summary> = link.get(page_after(all.last())).await?;
        if page.is_empty() {
            return Ok(all);
        }
        all.extend(page);
    }
}

fn print<const N: usize>(
    sessions: Vec<Summary>,
    header: [&str; N],
    row: impl Fn(Summary) -> [String; N],
    out: Output,
) -> Result<Exit> {
    if out.json {
        sessions.iter().try_for_each(|summary| out.value(summary))?;
    } else {
        out.table(header, sessions.into_iter().map(row))?;
    }
    Ok(Exit::Done)
}
