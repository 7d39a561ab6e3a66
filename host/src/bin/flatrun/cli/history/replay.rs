//! `flatrun replay`.

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use console::{Color, style};
use flatrun::project::read_program;
use flatrun::text::outline;
use flatrun::{Error, Example, Finding, FindingKind, Replayed};
use similar::{Change, ChangeTag, TextDiff};

use super::tell;
use crate::cli::exit::Exit;
use crate::cli::link::{Link, Route};
use crate::cli::output::{Output, brief, counted, one_line, waiting};
use flatrun::http::REPLAY_LIMIT;
use flatrun::http::wire::history::Replay;

const EVENT_SHOWN: usize = 200;
const LINE_SHOWN: usize = 2000;
const SESSIONS_SHOWN: usize = 10;
const STRETCH_SHOWN: usize = 24;
const CONTEXT_LINES: usize = 3;
/// A diff that takes longer than this is still right, but may not be the shortest.
const DIFF_TIME: std::time::Duration = std::time::Duration::from_secs(1);

pub(super) async fn run(link: &Link, route: Route, with: Vec<(String, String)>, out: Output) -> Result<Exit> {
    let found: Replayed = waiting("replaying", link.post(route, &read_trials(with)?)).await?;
    if !out.json {
        found.findings.iter().try_for_each(|finding| print(finding, out))?;
    }
    tell(&found, &summary(&found), out)?;
    Ok(if found.is_clean() { Exit::Done } else { Exit::Failed })
}

pub(super) fn summary(found: &Replayed) -> String {
    let result = match found.changed {
        0 if found.is_clean() => "no difference".to_owned(),
        0 => "each ends as recorded".to_owned(),
        changed => counted(changed, "difference"),
    };
    let (runs, sessions) = (counted(found.runs, "run"), counted(found.sessions, "session"));
    let skipped = match found.skipped_runs {
        0 => String::new(),
        skipped => format!(", and had no time for {skipped} more"),
    };
    let past = format!("replayed {runs} of {sessions}{skipped}: {result}");
    let Some(open) = found.open.filter(|open| open.found > 0) else { return past };
    let future = match (open.failing, open.untried) {
        (0, 0) => "none would fail".to_owned(),
        (0, untried) => format!("{untried} not tried in full"),
        (failing, 0) => format!("{failing} would fail"),
        (failing, untried) => format!("{failing} would fail, {untried} not tried in full"),
    };
    format!("{past}; {}: {future}", counted(open.found, "open continuation"))
}

fn read_trials(with: Vec<(String, String)>) -> Result<Replay, Error> {
    let mut body = Replay::default();
    for (name, file) in with {
        let bytes = read_program(&file)?;
        if body.with.insert(name.clone(), BASE64_STANDARD.encode(bytes)).is_some() {
            return Err(Error::Invalid(format!("`--with` names `{name}` twice")));
        }
    }
    if body.with.values().map(String::len).sum::<usize>() > REPLAY_LIMIT {
        return Err(Error::TooLarge(format!(
            "in base64 the components are over the limit of {REPLAY_LIMIT} bytes"
        )));
    }
    Ok(body)
}

pub(super) fn print(finding: &Finding, out: Output) -> std::io::Result<()> {
    let Finding { kind, open, program, on, label, what, count, session_count, sessions, example, .. } =
        finding;
    let (title, colour) = match kind {
        FindingKind::Fault => ("new fault", Color::Red),
        FindingKind::OutOfFuel => ("out of fuel", Color::Red),
        FindingKind::Abort => ("new Abort", Color::Red),
        FindingKind::Unmended => ("still fails", Color::Red),
        FindingKind::Mended => ("mended", Color::Green),
        FindingKind::InForce => ("as in force", Color::Green),
        FindingKind::Untried => ("not tried", Color::Yellow),
        _ => ("changed", Color::Yellow),
    };
    let subject = match (on.as_str(), label.as_str()) {
        ("", _) => format!("`{program}`"),
        (on, "") => format!("`{program}` on a {on}"),
        (on, label) => format!("`{program}` on the {on} `{label}`"),
    };
    let title = style(format!("{title}:")).fg(colour).bold();
    out.line(format!("{title} {}", style(one_line(&format!("{subject}: {what}"))).bold()))?;
    let mut named = sessions[..sessions.len().min(SESSIONS_SHOWN)].join(", ");
    if let more @ 1.. = session_count.saturating_sub(SESSIONS_SHOWN as u64) {
        named += &format!(" and {more} more");
    }
    let members = counted(*count, if *open { "open continuation" } else { "recorded run" });
    out.line(one_line(&format!("{members} in {}: {named}", counted(*session_count, "session"))))?;
    example.iter().try_for_each(|example| print_example(example, program, out))?;
    out.line("")
}

fn print_example(example: &Example, program: &str, out: Output) -> std::io::Result<()> {
    let Example { session, seq, turn, way, event, before, after, .. } = example;
    let way = way.as_ref().map(|way| format!(", when {way}")).unwrap_or_default();
    let place = format!("such as {session}, turn {turn}, record {seq}: {program}{way}");
    out.line(style(one_line(&place)).dim())?;
    if event.as_str() != "null" {
        out.line(style(format!("on {}", brief(event.as_str(), EVENT_SHOWN))).dim())?;
    }
    // If both sides fail alike, a diff would be empty, so show the failure with its frames.
    let is_alone = before == after || before.as_str() == "null";
    let mut sides = [if is_alone { String::new() } else { outline(before) }, outline(after)];
    if sides[0] == sides[1] {
        sides = [before, after].map(ToString::to_string);
    }
    let diff = TextDiff::configure().timeout(DIFF_TIME).diff_lines(&sides[0], &sides[1]);
    for (at, hunk) in diff.grouped_ops(CONTEXT_LINES).iter().enumerate() {
        if at > 0 {
            out.line(style("  …").dim())?;
        }
        for op in hunk {
            print_lines(diff.iter_changes(op), out)?;
        }
    }
    Ok(())
}

/// A long run of removed or added lines is cut short.
fn print_lines<'a>(changes: impl Iterator<Item = Change<&'a str>>, out: Output) -> std::io::Result<()> {
    let (mut tag, mut stretch) = (ChangeTag::Equal, 0);
    for change in changes {
        stretch = if change.tag() == tag { stretch + 1 } else { 0 };
        tag = change.tag();
        let text = match stretch {
            ..STRETCH_SHOWN => brief(change.value().trim_end_matches('\n'), LINE_SHOWN),
            STRETCH_SHOWN => "…".to_owned(),
            _ => continue,
        };
        out.line(match tag {
            ChangeTag::Delete => style(format!("- {text}")).red(),
            ChangeTag::Insert => style(format!("+ {text}")).green(),
            ChangeTag::Equal => style(format!("  {text}")),
        })?;
    }
    Ok(())
}
