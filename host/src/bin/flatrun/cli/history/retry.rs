//! `flatrun retry`.

use std::time::Duration;

use anyhow::{Result, bail};
use flatrun::limits::RETRIED_AT_ONCE;
use flatrun::text::shell_word;
use flatrun::{Answer, ControlStatus, FailedKind, Filter, Retried, RetriedStatus, Search};
use futures_util::StreamExt;

use crate::cli::commands::{answer, controls, filtered, sessions};
use crate::cli::exit::Exit;
use crate::cli::link::{Link, Route};
use crate::cli::output::{Output, counted, name, one_line, waiting};
use flatrun::http::wire::history::{RetryAll, RetryHost, Since};
use flatrun::http::wire::{Fault, Retry};

/// Retries once, and waits as `send` does.
pub(super) async fn one(link: &Link, session: &str, turn: Option<u64>, out: Output) -> Result<Exit> {
    let outcome = link.control(session, "retry", &Retry { turn }).await?;
    if outcome.status != ControlStatus::Accepted {
        return controls::print(&outcome, out);
    }
    link.set_running(session);
    let (mut exit, mut last) = (Exit::Done, None);
    let awaited = [("turn", outcome.turn.map(|turn| turn.to_string())), ("message", outcome.id.clone())];
    for (key, value) in awaited.into_iter().filter(|(_, value)| value.is_some()) {
        let route = Route::session(session)?.then("answer").with(key, value);
        let answer: Answer = waiting(session, link.get(route)).await?;
        if last.as_ref() != Some(&answer) {
            exit = exit.max(answer::print(&answer, out)?);
        }
        // A turn can be `done` although the retried program, which did not lead it, has aborted again.
        if !answer.aborts.is_empty() {
            exit = Exit::Failed;
        }
        last = Some(answer);
    }
    if last.is_none() {
        controls::print(&outcome, out)?;
    }
    let status = link.status(session).await?;
    let is_told = |kind| exit == Exit::Failed || (exit == Exit::Held && kind == FailedKind::NeedFix);
    let Some(failed) = status.failed.filter(|failed| !is_told(failed.kind)) else { return Ok(exit) };
    let message = format!(
        "the session still has {} ({}: {}); `flatrun retry {} --all` retries each",
        counted(failed.count, "failure"),
        failed.kind.name(),
        failed.reason,
        shell_word(session)
    );
    // Whoever names a turn asks about that turn alone.
    if turn.is_some() && failed.kind != FailedKind::NeedFix {
        out.complain("warning", &message);
        return Ok(exit);
    }
    bail!(Fault { error: "not-mended".to_owned(), message })
}

/// Retries every failure of `session`, or of each session that has one and meets the filter.
pub(super) async fn all(
    link: &Link,
    session: Option<String>,
    (mut filter, since): (Filter, Option<Duration>),
    dry_run: bool,
    out: Output,
) -> Result<Exit> {
    let since = Since::fixed(since);
    filter.failed_since = Some(since);
    if dry_run {
        let body = RetryHost { since: None, filter: Some(filter), dry_run };
        let selected: Vec<Retried> = waiting("searching", link.post(Route::host("retry-all"), &body)).await?;
        selected.iter().try_for_each(|each| out.either(each, one_line(&each.session)))?;
        return Ok(filtered::tell_dry_run("retry", selected.len(), out));
    }
    let failed: Vec<(String, u64)> = match session {
        Some(id) => vec![(id.clone(), link.status(&id).await?.seq)],
        None => sessions::read(link, &Search::new(filter))
            .await?
            .into_iter()
            .map(|it| (it.session, it.seq))
            .collect(),
    };
    // With `through`, a request that goes on to another holder retries nothing a second time.
    let retry = async |(session, through): &(String, u64)| {
        let body = RetryAll { since: Some(Since::Time(since)), through: Some(*through) };
        let retried = async { link.post(Route::session(session)?.then("retry-all"), &body).await };
        retried.await.unwrap_or_else(|error| Retried::error(session, &format!("{error:#}")))
    };
    let mut retries = futures_util::stream::iter(&failed).map(retry).buffer_unordered(RETRIED_AT_ONCE);
    let (mut exit, mut mended) = (Exit::Done, 0);
    while let Some(retried) = waiting("retrying", retries.next()).await {
        if out.json {
            out.value(&retried)?;
        } else {
            let reason = retried.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
            out.line(one_line(&format!("{}: {}{reason}", retried.session, name(&retried.status))))?;
        }
        match retried.status {
            RetriedStatus::Mended => mended += 1,
            RetriedStatus::Running => exit = exit.max(Exit::Held),
            _ => exit = Exit::Failed,
        }
    }
    let told = format!("mended {mended} of {}", counted(failed.len() as u64, "session"));
    match exit {
        Exit::Done if out.json => {}
        Exit::Done => out.note(&told),
        _ => out.complain("error", &told),
    }
    Ok(exit)
}
