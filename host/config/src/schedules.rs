//! `[schedule.NAME]`.

use flatrun_kernel::cron::{Cron, Zone};
use flatrun_kernel::json::{Json, too_deep};
use flatrun_kernel::limits::VALUE;
use flatrun_kernel::names::{CHILD_MARK, DEFAULT_TOPIC, check_name, check_session};
use flatrun_kernel::schedule::{Missed, Overlap, Schedule};
use flatrun_kernel::setup::any_matches;

use super::error::Mistake;
use super::field::{Field, Table};
use super::programs::ProgramConfig;

pub(super) fn read(root: &Table, mappers: &[ProgramConfig]) -> Result<Vec<Schedule>, Mistake> {
    root.table("schedule")?.fields.iter().map(|field| schedule(field, mappers)).collect()
}

fn schedule(field: &Field, mappers: &[ProgramConfig]) -> Result<Schedule, Mistake> {
    let table = field.table()?;
    table.only(&["cron", "zone", "session", "topic", "body", "missed", "overlap"])?;
    let zone = Zone::named(table.optional("zone", Field::text)?);
    let zone = zone.map_err(|why| table.get("zone").unwrap_or(field).mistake(why))?;
    let (cron, session) = (table.required("cron")?, table.required("session")?);
    let checked = |field: &Field, check: &dyn Fn(&str) -> Result<(), String>| {
        let text = field.text()?;
        check(text).map(|()| text.to_owned()).map_err(|why| field.mistake(format_args!("is wrong: {why}")))
    };
    if session.text()?.contains(CHILD_MARK) {
        return Err(
            session.mistake(format_args!("cannot hold `{CHILD_MARK}`, which is kept for child sessions"))
        );
    }
    let body = |field: &Field| {
        let body =
            Json::parse(&field.json()?).ok().filter(|body| body.as_str().len() <= VALUE && !too_deep(body));
        body.ok_or_else(|| field.mistake("is too large, or nested too deeply, for a message"))
    };
    let missed = [("once", Missed::Once), ("all", Missed::All), ("skip", Missed::Skip)];
    let missed = table.optional("missed", |field| field.choice(&missed))?.unwrap_or(Missed::Once);
    let overlaps = [
        ("wait", Overlap::Wait),
        ("queue", Overlap::Queue),
        ("skip", Overlap::Skip),
        ("stop", Overlap::Stop),
    ];
    let overlap = table.optional("overlap", |field| match field.choice(&overlaps)? {
        overlap if missed == Missed::All && overlap != Overlap::Queue => Err(field
            .mistake("must be \"queue\" with `missed = \"all\"`, since the missed firings come together")),
        overlap => Ok(overlap),
    })?;
    let topic = table.optional("topic", |field| checked(field, &|topic| check_name("a topic", topic)))?;
    let topic = topic.unwrap_or_else(|| DEFAULT_TOPIC.to_owned());
    // Otherwise the mistake would show only at the first firing, which may be a month away.
    if !mappers.iter().any(|mapper| mapper.topics.as_ref().is_none_or(|topics| any_matches(topics, &topic))) {
        let why = format!("sends on the topic `{topic}`, which is in no mapper's `topics`");
        return Err(table.get("topic").unwrap_or(field).mistake(why));
    }
    Ok(Schedule {
        name: field.identifier()?,
        cron: Cron::parse(cron.text()?, zone).map_err(|why| cron.mistake(why))?,
        session: checked(session, &check_session)?,
        topic,
        body: table.optional("body", body)?,
        missed,
        overlap: overlap.unwrap_or(if missed == Missed::All { Overlap::Queue } else { Overlap::Wait }),
    })
}
