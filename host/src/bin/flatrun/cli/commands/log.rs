//! `flatrun log`.

use anyhow::Result;
use console::style;
use flatrun::{Json, Record};
use futures_util::TryStreamExt;

use crate::cli::exit::Exit;
use crate::cli::follow::{Event, follow};
use crate::cli::link::{Link, Route};
use crate::cli::output::{Output, brief, harmless, time};
use flatrun::http::wire::Progress;

/// Characters of a record's fields that people are shown.
const FIELDS_SHOWN: usize = 240;

pub(in crate::cli) async fn run(
    link: &Link,
    session: Option<&str>,
    keep_on: bool,
    out: Output,
) -> Result<Exit> {
    if keep_on {
        let mut events = follow(link, session, 0);
        while let Some(event) = events.try_next().await? {
            match event {
                Event::Record(record) => print(&record, out)?,
                Event::Progress(progress) => print_live(progress, '|', out)?,
                Event::Reasoning(progress) => print_live(progress, '~', out)?,
            }
        }
    }
    let mut after = 0;
    loop {
        let page: Vec<Json> = link.get(Route::of(session, "log")?.with("after", Some(after))).await?;
        if page.is_empty() {
            return Ok(Exit::Done);
        }
        for line in page {
            let record = Record::parse(line.to_string())?;
            print(&record, out)?;
            after = record.seq;
        }
    }
}

fn print_live(Progress { work, text }: Progress, mark: char, out: Output) -> std::io::Result<()> {
    if out.json {
        return Ok(());
    }
    harmless(&text).lines().try_for_each(|line| out.line(style(format!("{work:>6}{mark} {line}")).dim()))
}

fn print(record: &Record, out: Output) -> std::io::Result<()> {
    if out.json {
        return out.line(&record.json);
    }
    // Every record starts with its `seq`, `at` and `kind`.
    let fields =
        record.json.splitn(4, ',').nth(3).and_then(|fields| fields.strip_suffix('}')).unwrap_or_default();
    let (at, kind) = (style(time(record.at)).dim(), style(&record.kind).bold());
    out.line(format_args!("{:>6} {at} {kind:<20} {}", record.seq, brief(fields, FIELDS_SHOWN)))
}
