//! `list` and `search`. Each stops at a limit, and says that it did.

use std::ops::ControlFlow::{self, Break, Continue};

use serde::Deserialize;
use wasip2::filesystem::types::DescriptorType;

use crate::Result;
use crate::disk::Place;
use crate::text::without_bom;

/// Large, and seldom what is meant. They are entered only when `path` names them.
const NOT_ENTERED: [&str; 6] = [".git", ".flatrun", ".venv", "__pycache__", "node_modules", "target"];
const MOST_ENTRIES: usize = 1000;
const MOST_HITS: usize = 200;
const HIT_BYTES: usize = 300;
const DEEPEST: usize = 64;
/// These two keep a search within the default fuel.
const SEARCHED_BYTES: usize = 32 << 20;
const SEARCHED_ENTRIES: usize = 20_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct List {
    path: Option<String>,
    depth: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Search {
    text: String,
    path: Option<String>,
    suffix: Option<String>,
    ignore_case: Option<bool>,
}

type Visit<'a> = &'a mut dyn FnMut(&Place, DescriptorType) -> ControlFlow<()>;

pub fn list(List { path, depth }: List) -> Result<String> {
    let mut lines = Vec::new();
    let start = Place::find(path.as_deref().unwrap_or("."))?;
    let flow = walk(&start, depth.unwrap_or(1).min(DEEPEST), &mut |place, kind| {
        if lines.len() == MOST_ENTRIES {
            return Break(());
        }
        lines.push(format!("{}{}", place.shown, if kind == DescriptorType::Directory { "/" } else { "" }));
        Continue(())
    })?;
    Ok(report(lines, flow, "The folder is empty."))
}

pub fn search(Search { text, path, suffix, ignore_case }: Search) -> Result<String> {
    if text.is_empty() || text.contains('\n') {
        return Err("`text` must be a part of one line".to_owned());
    }
    // With each, how much more fuel a byte takes.
    let (fold, cost): (fn(&str) -> String, _) = match ignore_case {
        Some(true) if text.is_ascii() => (str::to_ascii_lowercase, 2),
        Some(true) => (str::to_lowercase, 8),
        _ => (str::to_owned, 1),
    };
    let (wanted, mut hits) = (fold(&text), Vec::new());
    let mut scan = |place: &Place, content: &str| {
        let folded = fold(content);
        if !folded.contains(&wanted) {
            return Continue(());
        }
        let lines = (1..).zip(without_bom(content).lines().zip(folded.lines()));
        for (number, (line, _)) in lines.filter(|(_, (_, folded))| folded.contains(&wanted)) {
            if hits.len() == MOST_HITS {
                return Break(());
            }
            hits.push(format!("{}:{number}:{}", place.shown, &line[..line.floor_char_boundary(HIT_BYTES)]));
        }
        Continue(())
    };
    let start = Place::find(path.as_deref().unwrap_or("."))?;
    let (mut bytes, mut entries) = (0, 0);
    let flow = if start.is_folder()? {
        walk(&start, DEEPEST, &mut |place, kind| {
            entries += 1;
            if entries > SEARCHED_ENTRIES {
                return Break(());
            }
            if kind != DescriptorType::RegularFile || !place.shown.ends_with(suffix.as_deref().unwrap_or(""))
            {
                return Continue(());
            }
            let Ok(content) = place.read_text() else { return Continue(()) };
            bytes += content.len() * cost;
            if bytes > SEARCHED_BYTES { Break(()) } else { scan(place, &content) }
        })?
    } else {
        scan(&start, &start.read_text()?)
    };
    Ok(report(hits, flow, "No line holds that text."))
}

/// Follows no link. Only a failure to read `folder` itself is an error.
fn walk(folder: &Place, depth: usize, visit: Visit) -> Result<ControlFlow<()>> {
    for entry in folder.entries()? {
        let place = folder.join(&entry.name);
        let enters =
            entry.type_ == DescriptorType::Directory && depth > 1 && !NOT_ENTERED.contains(&&*entry.name);
        if visit(&place, entry.type_).is_break()
            || (enters && walk(&place, depth - 1, visit) == Ok(Break(())))
        {
            return Ok(Break(()));
        }
    }
    Ok(Continue(()))
}

fn report(mut lines: Vec<String>, flow: ControlFlow<()>, nothing: &str) -> String {
    if flow.is_break() {
        lines.push("[… stopped at a limit, so there may be more; give a narrower `path` …]".to_owned());
    }
    if lines.is_empty() { nothing.to_owned() } else { lines.join("\n") }
}
