//! `flatrun check`.

use std::path::Path;

use anyhow::Result;
use flatrun::Builder;
use flatrun::project::Checked;
use serde_json::json;

use crate::cli::exit::Exit;
use crate::cli::output::{Output, one_line, short_path};

pub(in crate::cli) fn run(builder: &Builder, path: &Path, out: Output) -> Result<Exit> {
    // No store is opened, so a check works anywhere and beside any host.
    let scratch = tempfile::tempdir()?;
    let file = path.display().to_string();
    for checked in builder.check_component(path, scratch.path())? {
        let (value, lines) = match checked {
            Checked::Refused(reason) => return refuse(&file, &reason, out),
            Checked::Program { world, sha256, wrapped, imports, sources } => {
                let form = match (wrapped, sources.is_empty()) {
                    (true, _) => "a core module, which the host wraps",
                    (_, true) => "a component",
                    (_, false) => "a source file",
                };
                let mut lines = vec![
                    format!("{file} is a flat program of {world} ({form})"),
                    format!("sha256  {sha256}"),
                ];
                lines.extend(sources.iter().map(|source| format!("holds   {}", short_path(source))));
                // A source file's imports are its interpreter's, which its author does not choose.
                lines.extend(imports.iter().filter(|_| sources.is_empty()).map(|it| format!("imports {it}")));
                let sources = Vec::from_iter(sources.iter().map(|source| source.to_string_lossy()));
                (
                    json!({ "file": file, "ok": true, "world": world, "sha256": sha256, "wrapped": wrapped, "imports": imports, "sources": sources }),
                    lines,
                )
            }
            #[cfg(feature = "plugins")]
            Checked::Plugin { table, report } => {
                let mut value = json!(report);
                (value["file"], value["ok"], value["plugin"]) = (json!(file), json!(true), json!(table));
                (value, describe_plugin(&file, table.as_deref(), &report))
            }
        };
        out.either(&value, Vec::from_iter(lines.iter().map(|line| one_line(line))).join("\n"))?;
    }
    Ok(Exit::Done)
}

fn refuse(file: &str, reason: &str, out: Output) -> Result<Exit> {
    out.complain("error", &format!("{file} is refused: {reason}"));
    if out.json {
        out.value(&json!({ "file": file, "ok": false, "reason": reason }))?;
    }
    Ok(Exit::Failed)
}

#[cfg(feature = "plugins")]
fn describe_plugin(file: &str, name: Option<&str>, report: &flatrun::project::PluginReport) -> Vec<String> {
    let table =
        name.map_or_else(|| "no table of the config names it".to_owned(), |name| format!("[plugin.{name}]"));
    let mut lines = match &report.sha256 {
        Some(sha256) => {
            vec![format!("{file} is a plugin of {} ({table})", report.world), format!("sha256  {sha256}")]
        }
        None => vec![format!("{file} is a part of the host ({table})")],
    };
    lines.push(format!("tools   {}", report.tools.join(", ")));
    lines.extend(report.imports.iter().map(|import| format!("imports {import}")));
    lines.extend([String::new(), format!("{:12} {:6} GRANTED", "", "ASKS")]);
    lines.extend(report.needs.iter().map(|need| {
        let granted = if need.granted.is_empty() { "nothing".to_owned() } else { need.granted.join(", ") };
        format!("{:12} {:6} {granted}", need.what, if need.asked { "yes" } else { "no" })
    }));
    lines
}
