//! The `list`, `glob` and `search` tools. Each stops at a limit, and says so in its result.

use std::ops::ControlFlow::{self, Break, Continue};

use globset::{GlobBuilder, GlobMatcher};
use regex::{Regex, RegexBuilder};
use rustix::fs::FileType;

use super::grants::{path_failure, refused};
use super::text::Text;
use super::walk::{Excluding, Skipped, Visited, Walk};
use super::{Call, Fallible, disk, input};
use crate::input::{failed, invalid, object};
use crate::resolve::{Purpose, Resolved};

const MAX_NAMES: usize = 1000;
const MAX_HITS: usize = 200;
const HIT_BYTES: usize = 300;
const MAX_CONTEXT: usize = 20;
const STOPPED: &str = "[… stopped at a limit, so there may be more; give a narrower `path` …]";

/// The lines of a result.
struct Lines {
    lines: Vec<String>,
    /// How many more entries or hits fit, and how many more bytes.
    left: (usize, usize),
    /// The bytes that are reserved for notes on what was skipped. It is `None` for a program's plain listing
    /// or search for `text`, which gets no notes.
    notes: Option<usize>,
}

impl Lines {
    fn new(call: &Call, most: usize, reports_skipped: bool) -> Self {
        let notes = call.cx.room.map_or(4096, |room| (room / 4).min(4096));
        let bytes = call.cx.room.map_or(usize::MAX, |room| room.saturating_sub(notes + 2 * STOPPED.len()));
        Self { lines: Vec::new(), left: (most, bytes), notes: reports_skipped.then_some(notes) }
    }

    fn push(&mut self, line: String, counts: bool) -> ControlFlow<()> {
        let left = self.left.0.checked_sub(counts.into()).zip(self.left.1.checked_sub(line.len() + 1));
        let Some(left) = left else { return Break(()) };
        self.left = left;
        self.lines.push(line);
        Continue(())
    }

    fn finish(mut self, flow: ControlFlow<()>, skipped: &Skipped, nothing: &str) -> String {
        match flow {
            Break(()) => self.lines.push(STOPPED.to_owned()),
            Continue(()) if self.lines.is_empty() => self.lines.push(nothing.to_owned()),
            Continue(()) => {}
        }
        self.lines.extend(self.notes.into_iter().flat_map(|most| skipped.lines(most)));
        self.lines.join("\n")
    }
}

pub(super) fn list(call: &Call) -> Fallible<String> {
    let input::List { path, depth } = object(&call.cx.input)?;
    let (path, mut lines) = (path.unwrap_or_default(), Lines::new(call, MAX_NAMES, call.cx.is_tool_call()));
    let start = call.grants.find(&path, Purpose::Read)?;
    let depth = depth.unwrap_or(1).max(1) as usize;
    let visit = |each: &Visited, _: &mut Skipped| lines.push(each.shown.to_owned(), true);
    let (flow, skipped) = walk(call, &start, &path, (depth, Excluding::ByName), visit)?;
    Ok(lines.finish(flow, &skipped, "The folder is empty."))
}

pub(super) fn glob(call: &Call) -> Fallible<String> {
    let input::Glob { pattern, path, include_ignored } = object(&call.cx.input)?;
    let (path, mut lines) = (path.unwrap_or_default(), Lines::new(call, MAX_NAMES, true));
    let start = call.grants.find(&path, Purpose::Read)?;
    let names = NameFilter::new(&pattern, &start)?;
    let excluding = if include_ignored { Excluding::Nothing } else { Excluding::Ignored };
    let (flow, skipped) = walk(call, &start, &path, (usize::MAX, excluding), |each, _| {
        let is_wanted = each.kind != FileType::Directory && names.has(each);
        if is_wanted { lines.push(each.shown.to_owned(), true) } else { Continue(()) }
    })?;
    Ok(lines.finish(flow, &skipped, "No file has such a name."))
}

pub(super) fn search(call: &Call) -> Fallible<String> {
    let mut input: input::Search = object(&call.cx.input)?;
    // Some models fill in every field.
    for field in [&mut input.pattern, &mut input.text, &mut input.glob] {
        field.take_if(|text| text.is_empty());
    }
    let (wanted, path) = (expression(&input)?, input.path.as_deref().unwrap_or_default());
    let is_plain = !call.cx.is_tool_call() && input.pattern.is_none() && input.glob.is_none();
    let mut lines = Lines::new(call, MAX_HITS, !is_plain);
    let context = (input.context.unwrap_or(0) as usize).min(MAX_CONTEXT);
    // Redact first, or the hits would reveal what a secret contains.
    let mut scan = |shown: &str, text: &Text| {
        hits(&call.redactor.text(&text.content), &wanted, context, shown, &mut lines)
    };
    let start = call.grants.find(path, Purpose::Read)?;
    let (flow, skipped) = if start.kind == Some(FileType::Directory) {
        let names = input.glob.as_deref().map(|glob| NameFilter::new(glob, &start)).transpose()?;
        let excluding = match input.include_ignored {
            true => Excluding::Nothing,
            false if is_plain => Excluding::ByName,
            false => Excluding::Ignored,
        };
        walk(call, &start, path, (usize::MAX, excluding), |each, skipped| {
            let is_wanted = each.shown.ends_with(input.suffix.as_deref().unwrap_or_default())
                && names.as_ref().is_none_or(|names| names.has(each));
            let text = is_wanted.then(|| text_of(call, each, skipped)).flatten();
            text.map_or(Continue(()), |text| scan(each.shown, &text))
        })?
    } else {
        let bytes = disk::read(&start.folder, &start.name).map_err(|error| refused(path, error))?;
        let text = Text::of(&bytes).ok_or_else(|| path_failure(path, "it is not text"))?;
        (scan(path, &text), Skipped::default())
    };
    let nothing = if input.text.is_some() { "No line holds that text." } else { "No line matches." };
    Ok(lines.finish(flow, &skipped, nothing))
}

fn expression(input: &input::Search) -> Fallible<Regex> {
    let pattern = match (&input.pattern, &input.text) {
        (Some(pattern), None) => pattern.clone(),
        (None, Some(text)) if !text.contains('\n') => regex::escape(text),
        (None, Some(_)) => return Err(failed("`text` must be a part of one line")),
        _ => return Err(invalid("give one of `pattern` and `text`")),
    };
    let built =
        RegexBuilder::new(&pattern).case_insensitive(input.ignore_case).multi_line(true).crlf(true).build();
    built.map_err(|why| {
        invalid(format!("`pattern` is no regular expression; for plain text, give `text`: {why}"))
    })
}

fn text_of(call: &Call, file: &Visited, skipped: &mut Skipped) -> Option<Text> {
    if file.kind == FileType::Symlink {
        skipped.add("as links", file.shown);
    }
    if file.kind != FileType::RegularFile {
        return None;
    }
    let allowed = call.grants.rules().resolve(file.folder, file.name, false, Purpose::Read);
    let bytes = allowed.and_then(|_| Ok(disk::read(file.folder, file.name)?));
    let text = Text::of(&bytes.inspect_err(|why| skipped.add_refused(why, file.shown)).ok()?);
    if text.is_none() {
        skipped.add("as binary", file.shown);
    }
    text
}

/// Adds one file's hits to `out`. As in grep, a line of context is marked with `-`.
fn hits(text: &str, wanted: &Regex, context: usize, shown: &str, out: &mut Lines) -> ControlFlow<()> {
    // Skip a file with no match at all, unless the pattern has `\A` or `\z`, which mean something else in a
    // whole text than in a line.
    if !wanted.is_match(text) && !["\\A", "\\z"].iter().any(|anchor| wanted.as_str().contains(anchor)) {
        return Continue(());
    }
    let (lines, mut given) = (Vec::from_iter(text.lines()), 0);
    for hit in (0..lines.len()).filter(|&at| wanted.is_match(lines[at])) {
        let around = hit.saturating_sub(context).max(given)..(hit + context + 1).min(lines.len());
        given = around.end;
        for at in around {
            let (line, found) = (lines[at], wanted.find(lines[at]));
            // Cut a long line around the hit, so that a model sees it.
            let far = found.filter(|found| out.notes.is_some() && found.end() > HIT_BYTES);
            let from =
                line.floor_char_boundary(far.map_or(0, |found| found.start().saturating_sub(HIT_BYTES / 3)));
            let to = line.floor_char_boundary(from + HIT_BYTES);
            let [lead, tail] =
                [from > 0, to < line.len() && out.notes.is_some()].map(|cut| if cut { "…" } else { "" });
            let mark = if found.is_some() { ':' } else { '-' };
            let entry = format!("{shown}{mark}{}{mark}{lead}{}{tail}", at + 1, &line[from..to]);
            out.push(entry, found.is_some())?;
        }
    }
    Continue(())
}

fn walk(
    call: &Call,
    start: &Resolved,
    shown: &str,
    (depth, excluding): (usize, Excluding),
    mut visit: impl FnMut(&Visited, &mut Skipped) -> ControlFlow<()>,
) -> Fallible<(ControlFlow<()>, Skipped)> {
    let mut walk = Walk { call, depth, excluding, skipped: Skipped::default() };
    let folder = start.folder.enter(&start.name).map_err(|error| refused(shown, error))?;
    let folder = crate::resolve::Folder { path: start.path(), ..folder };
    Ok((walk.run(&folder, shown, &mut visit).map_err(|error| refused(shown, error))?, walk.skipped))
}

/// A glob with no `/` matches a file's name. Any other matches its path, either relative to the start or as
/// it is shown.
struct NameFilter {
    glob: GlobMatcher,
    start: std::path::PathBuf,
}

impl NameFilter {
    fn new(pattern: &str, start: &Resolved) -> Fallible<Self> {
        let pattern = if pattern.contains('/') {
            pattern.trim_start_matches("./").to_owned()
        } else {
            format!("**/{pattern}")
        };
        let glob = GlobBuilder::new(&pattern).literal_separator(true).build();
        let glob = glob.map_err(|why| invalid(why.to_string()))?;
        Ok(Self { glob: glob.compile_matcher(), start: start.path() })
    }

    fn has(&self, file: &Visited) -> bool {
        let path = file.folder.path.join(file.name);
        let ways = [path.strip_prefix(&self.start).unwrap_or(&path), file.shown.as_ref(), &path];
        ways.iter().any(|way| self.glob.is_match(way))
    }
}
