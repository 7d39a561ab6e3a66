//! `flatrun test`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use console::style;
use flatrun::Error;
use flatrun::project::{BuildConfig, CASES_FOLDER, CaseFailure, CaseRunner, Project};
use serde_json::{Value, json};
use similar::{ChangeTag, TextDiff};

use super::{build, languages};
use crate::cli::exit::Exit;
use crate::cli::output::{Output, brief, harmless, one_line, short_path, waiting};

/// Unchanged lines around each change in a diff.
const CONTEXT: usize = 3;
const WIDEST_LINE: usize = 400;

pub(super) async fn run(file: &Path, mut files: Vec<PathBuf>, build: bool, out: Output) -> Result<Exit> {
    let project = Project::read(file)?;
    if files.is_empty() {
        files = project.case_files();
    }
    if files.is_empty() {
        let folder = short_path(project.dir().join(CASES_FOLDER));
        bail!(Error::Invalid(format!("there is no case to run: {folder} holds no .toml file")));
    }
    let cases = files.iter().map(|file| project.read_case(file)).collect::<Result<Vec<_>, _>>()?;
    let runs_the_source = |table: &BuildConfig| {
        let entry = languages::entry(project.dir(), table.language);
        entry.is_some_and(|entry| project.uses(&project.dir().join(entry))) && !project.uses(&table.component)
    };
    if let Some(table) = project.build().filter(|table| build && !runs_the_source(table)) {
        if build::is_stale(&project, table) {
            build::build(&project, table, true).await?;
        }
        // Otherwise the cases would pass on other code than what was just built.
        if !project.uses(&table.component) {
            let built = short_path(&table.component);
            bail!(Error::Config(format!(
                "no `component` in the config is {built}, so no case would test it; name it, or pass --no-build"
            )));
        }
    }
    let loading = tokio::task::spawn_blocking(|| CaseRunner::new(project));
    let runner = waiting("compiling the programs", loading).await??;

    let mut failed = 0;
    for (file, case) in files.iter().zip(&cases) {
        let (file, failure) = (short_path(file), runner.run(case).await.err());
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

fn explain(file: &str, CaseFailure { step, line, differences, troubles, log }: &CaseFailure) -> Vec<String> {
    let mut lines = vec![format!("{}  {}:{line}, step {step}", style("FAILED").red().bold(), one_line(file))];
    let indented = |text: &str| harmless(text).lines().map(|line| format!("    {line}")).collect::<Vec<_>>();
    for difference in differences {
        let (expected, got) = (style("- expected").red(), style("+ got").green());
        lines.push(format!("  {} ({expected}, {got}):", difference.what));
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
