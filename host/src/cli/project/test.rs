//! `flatrun test`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use console::style;
use flatrun_config::{Config, Source};
use flatrun_runtime::cases::{self, Bench, Case, Failure};
use serde_json::{Value, json};
use similar::{ChangeTag, TextDiff};

use super::{build, shown};
use crate::Error;
use crate::cli::exit::Exit;
use crate::cli::output::{Output, brief, harmless, one_line, waiting};

/// Unchanged lines around each change in a diff.
const CONTEXT: usize = 3;
const WIDEST_LINE: usize = 400;

pub(super) async fn run(file: &Path, mut files: Vec<PathBuf>, build: bool, out: Output) -> Result<Exit> {
    let config = Config::read(file).map_err(Error::config)?;
    if files.is_empty() {
        files = cases::find(&config.dir);
    }
    if files.is_empty() {
        let folder = shown(&config.dir.join(cases::FOLDER));
        bail!(Error::Invalid(format!("there is no case to run: {folder} holds no .toml file")));
    }
    let read = |file: &PathBuf| Case::read(file, &config).map_err(|why| Error::Invalid(why.to_string()));
    let cases = files.iter().map(read).collect::<Result<Vec<_>, _>>()?;
    if let Some(table) = config.build.as_ref().filter(|table| build && build::is_stale(&config, table)) {
        build::build(&config, table, true, out).await?;
    }
    if let Some(table) = config.build.as_ref().filter(|_| build) {
        check_is_run(&config, &table.component)?;
    }
    let sandbox = super::sandbox(&config)?;
    let bench = tokio::task::spawn_blocking(|| Bench::new(config, sandbox));
    let bench = waiting("compiling the programs", bench).await??;

    let mut failed = 0;
    for (file, case) in files.iter().zip(&cases) {
        let (file, failure) = (shown(file), bench.run(case).await.err());
        failed += usize::from(failure.is_some());
        match (out.json, failure) {
            (true, None) => out.value(&json!({ "case": file, "ok": true }))?,
            (true, Some(failure)) => out.value(&json!({ "case": file, "ok": false, "failure": failure }))?,
            (false, None) => out.line(format_args!("{}      {}", style("ok").green(), one_line(&file)))?,
            (false, Some(failure)) => explain(&file, &failure).iter().try_for_each(|line| out.line(line))?,
        }
    }
    if !out.json {
        out.line(format_args!("{} passed, {failed} failed", cases.len() - failed))?;
    }
    Ok(if failed == 0 { Exit::Done } else { Exit::Failed })
}

/// Otherwise the cases would pass on other code than what was just built.
fn check_is_run(config: &Config, built: &Path) -> Result<(), Error> {
    let bytes = std::fs::read(built).ok();
    let is_it = |source: &Source| matches!(source, Source::File(file) if file == built || std::fs::read(file).ok() == bytes);
    config.components().any(is_it).then_some(()).ok_or_else(|| {
        let built = shown(built);
        Error::Config(format!(
            "no `component` in the config is {built}, so no case would test it; name it, or pass --no-build"
        ))
    })
}

fn explain(file: &str, Failure { step, line, differences, troubles, log }: &Failure) -> Vec<String> {
    let mut lines = vec![format!("{}  {}:{line}, step {step}", style("FAILED").red().bold(), one_line(file))];
    let indented = |text: &str| harmless(text).lines().map(|line| format!("    {line}")).collect::<Vec<_>>();
    for difference in differences {
        lines.push(format!(
            "  {} ({}, {}):",
            difference.what,
            style("- expected").red(),
            style("+ got").green()
        ));
        lines.extend(diff(&difference.expected, &difference.got));
    }
    for (heading, text) in [("what went wrong", &troubles.join("\n")), ("the step's log", log)] {
        if !text.is_empty() {
            lines.push(format!("  {heading}:"));
            lines.extend(indented(text));
        }
    }
    lines
}

fn diff(expected: &Value, got: &Value) -> Vec<String> {
    let (expected, got) = match (expected, got) {
        // Prose reads better by its own lines than as one long string.
        (Value::String(expected), Value::String(got)) if expected.contains('\n') || got.contains('\n') => {
            (format!("{expected}\n"), format!("{got}\n"))
        }
        _ => (format!("{expected:#}\n"), format!("{got:#}\n")),
    };
    let diff = TextDiff::from_lines(&expected, &got);
    let mut lines = Vec::new();
    for group in diff.grouped_ops(CONTEXT) {
        lines.extend((!lines.is_empty()).then(|| "      …".to_owned()));
        for change in group.iter().flat_map(|op| diff.iter_changes(op)) {
            let text = brief(change.value().trim_end_matches('\n'), WIDEST_LINE);
            lines.push(match change.tag() {
                ChangeTag::Delete => style(format!("    - {text}")).red().to_string(),
                ChangeTag::Insert => style(format!("    + {text}")).green().to_string(),
                ChangeTag::Equal => format!("      {text}"),
            });
        }
    }
    lines
}
