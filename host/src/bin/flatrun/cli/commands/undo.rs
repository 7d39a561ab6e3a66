//! `flatrun undo`.

use anyhow::Result;
use flatrun::Undone;

use crate::cli::exit::Exit;
use crate::cli::link::{Link, Route};
use crate::cli::output::{Output, counted, one_line, short_path};
use flatrun::http::wire;

pub(in crate::cli) async fn run(link: &Link, session: &str, turn: Option<u64>, out: Output) -> Result<Exit> {
    let undone = undo(link, session, turn).await?;
    out.either(&undone, describe(&undone))?;
    Ok(Exit::Done)
}

pub(in crate::cli) async fn undo(link: &Link, session: &str, turn: Option<u64>) -> Result<Undone> {
    let route = || Route::session(session).map(|route| route.then("undo"));
    // Look up the turn first. A request is sent again if the holder dies, and one with no turn would undo two.
    let plan: Undone = link.get(route()?.with("turn", turn)).await?;
    link.post(route()?, &wire::Undo { turn: Some(plan.turn) }).await
}

pub(in crate::cli) fn describe(Undone { turn, restored, removed, not_covered, .. }: &Undone) -> String {
    let mut lines = vec![format!("Took back the file tools' changes of turn {turn}.")];
    lines.extend(restored.iter().map(|path| format!("restored {}", short_path(path))));
    lines.extend(removed.iter().map(|path| format!("removed  {}", short_path(path))));
    lines.extend(not_covered.iter().map(|(executor, count)| {
        format!("Not taken back: whatever its {} of `{executor}` changed.", counted(*count, "call"))
    }));
    Vec::from_iter(lines.iter().map(|line| one_line(line))).join("\n")
}
