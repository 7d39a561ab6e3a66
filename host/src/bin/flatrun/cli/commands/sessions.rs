//! `flatrun sessions`.

use std::collections::BTreeSet;

use anyhow::Result;
use flatrun::http::wire::history::Since;
use flatrun::{Json, Search, Summary};

use crate::cli::args::SessionsArgs;
use crate::cli::exit::Exit;
use crate::cli::link::{Link, Route};
use crate::cli::output::{Output, brief, name, time, waiting};

/// Characters of a reason or of a value that a list shows.
const SHOWN: usize = 60;

pub(in crate::cli) async fn run(link: &Link, args: SessionsArgs, out: Output) -> Result<Exit> {
    let SessionsArgs { filter, failed, since, sort, descending, limit, cursor } = args;
    let mut search = Search::new(filter.into());
    (search.sort, search.descending, search.limit, search.cursor) =
        (sort, descending, limit.map(usize::from), cursor);
    search.filter.failed_since = failed.then(|| Since::fixed(since));
    let sessions = waiting("searching", read(link, &search)).await?;
    if out.json {
        sessions.iter().try_for_each(|summary| out.value(summary))?;
        return Ok(Exit::Done);
    }
    if sessions.is_empty() && search.filter.conditions.iter().any(|it| it.contains(['<', '>'])) {
        out.note("A range of numbers finds only numbers. To compare strings, quote the value, as in 'zip>=\"10000\"'.");
    }
    let cursor =
        sessions.last().and_then(|last| last.cursor.clone()).filter(|_| search.limit == Some(sessions.len()));
    if failed {
        print(sessions, ["STATE", "FAILED", "KIND", "FAILURES", "REASON"], failure_row, out)?;
    } else {
        print(sessions, ["STATE", "TURN", "RECORDS", "CHANGED", "LAST-TURN", "FAILURE"], row, out)?;
    }
    cursor.into_iter().for_each(|cursor| out.note(&format!("For the next page, add --cursor {cursor}")));
    Ok(Exit::Done)
}

fn row(each: Summary) -> [String; 6] {
    let last_turn = each.last_turn.map(|last| name(&last.status)).unwrap_or_default();
    let failed = each.failed.map(|it| format!("{}: {}", it.kind.name(), brief(&it.reason, SHOWN)));
    [
        name(&each.state),
        each.turn.to_string(),
        each.seq.to_string(),
        time(each.at),
        last_turn,
        failed.unwrap_or_default(),
    ]
}

fn failure_row(each: Summary) -> [String; 5] {
    let [at, kind, count, reason] = each.failed.map_or_else(Default::default, |failed| {
        [time(failed.at), failed.kind.name().to_owned(), failed.count.to_string(), failed.reason]
    });
    [name(&each.state), at, kind, count, reason]
}

/// Every page, up to the search's limit.
pub(in crate::cli) async fn read(link: &Link, search: &Search) -> Result<Vec<Summary>> {
    let mut all = Vec::new();
    while search.limit != Some(all.len()) {
        let left = search.limit.map(|limit| limit - all.len());
        let page: Vec<Summary> = link.get(page_after(search, all.last()).with("limit", left)).await?;
        if page.is_empty() {
            break;
        }
        all.extend(page);
    }
    Ok(all)
}

fn page_after(Search { filter, sort, descending, cursor, .. }: &Search, last: Option<&Summary>) -> Route {
    let list = |names: Vec<String>| Some(names.join(",")).filter(|list| !list.is_empty());
    let route =
        filter.conditions.iter().fold(Route::host("sessions"), |route, it| route.with("where", Some(it)));
    let route = route
        .with("state", list(filter.state.iter().map(name).collect()))
        .with("last_turn", list(filter.last_turn.iter().map(name).collect()))
        .with("failed", filter.failed_since.map(|_| true))
        .with("since", filter.failed_since)
        .with("sort", sort.as_ref())
        .with("descending", descending.then_some(true));
    match last {
        None => route.with("cursor", cursor.as_ref()),
        Some(Summary { cursor: Some(cursor), .. }) => route.with("cursor", Some(cursor)),
        Some(Summary { session, failed, .. }) => {
            let at = filter.failed_since.and(failed.as_ref()).map(|failed| failed.at);
            route.with("after", Some(session)).with("after_at", at)
        }
    }
}

/// The id comes first, then a column for each indexed key, and then those of `header`.
fn print<const N: usize>(
    sessions: Vec<Summary>,
    header: [&str; N],
    row: fn(Summary) -> [String; N],
    out: Output,
) -> std::io::Result<()> {
    let keys = BTreeSet::from_iter(sessions.iter().flat_map(|each| each.keys.keys().cloned()));
    let text = |value: &Json| brief(&value.read::<String>().unwrap_or_else(|_| value.to_string()), SHOWN);
    let rows = sessions.into_iter().map(|each| {
        let values = Vec::from_iter(keys.iter().map(|key| each.keys.get(key).map(text).unwrap_or_default()));
        [vec![each.session.clone()], values, row(each).into()].concat()
    });
    out.wide_table(&[&["SESSION"], &*Vec::from_iter(keys.iter().map(String::as_str)), &header].concat(), rows)
}
