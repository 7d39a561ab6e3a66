//! `flatrun schedules`.

use anyhow::Result;
use console::style;
use flatrun::ScheduleSummary;

use crate::cli::exit::Exit;
use crate::cli::link::{Link, Route};
use crate::cli::output::{Output, one_line, time};

pub(in crate::cli) async fn run(link: &Link, out: Output) -> Result<Exit> {
    let schedules: Vec<ScheduleSummary> = link.get(Route::host("schedules")).await?;
    if out.json {
        schedules.iter().try_for_each(|schedule| out.value(schedule))?;
        return Ok(Exit::Done);
    }
    if schedules.is_empty() {
        out.line("The config has no [schedule.NAME].")?;
    }
    for ScheduleSummary { schedule, cron, zone, session, topic, next, last, last_skipped, .. } in schedules {
        let about = one_line(&format!("{cron} in {zone}, to the session {session} on the topic {topic}"));
        out.line(format_args!("{}: {about}", style(schedule).bold()))?;
        last.iter().try_for_each(|last| out.line(format_args!("  last     {}", last.local)))?;
        last_skipped
            .iter()
            .try_for_each(|it| out.line(format_args!("  skipped  {}, since {}", time(it.at), it.reason)))?;
        next.iter().try_for_each(|next| out.line(format_args!("  next     {}", next.local)))?;
    }
    Ok(Exit::Done)
}
