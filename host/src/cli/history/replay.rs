//! `flatrun replay`.

use anyhow::Result;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use console::style;
use similar::{ChangeTag, TextDiff};

use super::{counted, tell};
use crate::api::REPLAY_LIMIT;
use crate::api::wire::history::Replay;
use crate::cli::exit::Exit;
use crate::cli::link::{Link, Route};
use crate::cli::output::{Output, brief, one_line, waiting};
use crate::config::Source;
use crate::deploy::read_component;
use crate::history::outline;
use crate::{Difference, Error, Replayed};

const BUILTINS: [&str; 3] = ["agent", "keep-first", "summarize"];
const EVENT_SHOWN: usize = 200;
const LINE_SHOWN: usize = 2000;
const CONTEXT_LINES: usize = 3;
/// After this, a diff is still right and no longer the shortest.
const DIFF_TIME: std::time::Duration = std::time::Duration::from_secs(1);

pub(super) fn parse_trial(text: &str) -> Result<(String, String), &'static str> {
    let parts = text.split_once('=').filter(|(name, file)| !name.is_empty() && !file.is_empty());
    let (name, file) = parts.ok_or("give a mapper's name, `reducer` or `compact`, then `=`, then a file")?;
    Ok((name.to_owned(), file.to_owned()))
}

pub(super) async fn run(link: &Link, route: Route, with: Vec<(String, String)>, out: Output) -> Result<Exit> {
    let found: Replayed = waiting("replaying", link.post(route, &read_trials(with)?)).await?;
    if !out.json {
        found.differences.iter().try_for_each(|difference| print(difference, out))?;
    }
    let result = match (found.changed, found.differences.len() as u64) {
        (0, _) => "no difference".to_owned(),
        (changed, shown) if shown < changed => {
            format!("{}, the first {shown} shown", counted(changed, "difference"))
        }
        (changed, _) => counted(changed, "difference"),
    };
    let (runs, sessions) = (counted(found.runs, "run"), counted(found.sessions, "session"));
    tell(&found, &format!("replayed {runs} of {sessions}: {result}"), out)?;
    Ok(if found.changed == 0 { Exit::Done } else { Exit::Failed })
}

fn read_trials(with: Vec<(String, String)>) -> Result<Replay, Error> {
    let mut body = Replay::default();
    for (name, file) in with {
        let builtin = BUILTINS.into_iter().find(|builtin| file.strip_prefix("builtin:") == Some(builtin));
        let bytes =
            read_component(&builtin.map_or_else(|| Source::File(file.clone().into()), Source::Builtin))
                .map_err(|why| Error::Invalid(format!("cannot read {file}: {why}")))?;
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

fn print(difference: &Difference, out: Output) -> std::io::Result<()> {
    let Difference { session, seq, turn, program, event, recorded, replayed } = difference;
    out.line(style(one_line(&format!("{session}, turn {turn}, record {seq}: {program}"))).bold())?;
    if event.as_str() != "null" {
        out.line(style(format!("on {}", brief(event.as_str(), EVENT_SHOWN))).dim())?;
    }
    let mut sides = [recorded, replayed].map(outline);
    if sides[0] == sides[1] {
        sides = [recorded, replayed].map(ToString::to_string);
    }
    let diff = TextDiff::configure().timeout(DIFF_TIME).diff_lines(&sides[0], &sides[1]);
    for (at, hunk) in diff.grouped_ops(CONTEXT_LINES).iter().enumerate() {
        if at > 0 {
            out.line(style("  …").dim())?;
        }
        for change in hunk.iter().flat_map(|op| diff.iter_changes(op)) {
            let text = brief(change.value().trim_end_matches('\n'), LINE_SHOWN);
            out.line(match change.tag() {
                ChangeTag::Delete => style(format!("- {text}")).red(),
                ChangeTag::Insert => style(format!("+ {text}")).green(),
                ChangeTag::Equal => style(format!("  {text}")),
            })?;
        }
    }
    out.line("")
}
