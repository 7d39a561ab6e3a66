//! `flatrun check`, of a plugin.

use std::path::Path;

use anyhow::Result;
use flatrun_config::secrets::Secrets;
use flatrun_config::{Config, PluginConfig, Source};
use flatrun_executors::plugin::{Plugins, Report};
use serde_json::json;

use super::check::refuse;
use crate::Builder;
use crate::cli::exit::Exit;
use crate::cli::output::{Output, one_line};

/// One report for each table of the config that names the file, or else one with nothing granted.
pub(super) fn run(
    builder: &Builder,
    source: &Source,
    bytes: &[u8],
    cache_dir: &Path,
    out: Output,
) -> Result<Exit> {
    let has_config = builder.file().is_some() || Config::find(None).is_ok();
    let config = has_config.then(|| builder.read_config()).transpose()?;
    let tables = config.iter().flat_map(|(config, _)| &config.plugins);
    let mut tables: Vec<_> = tables
        .filter(|(_, table)| is_same(&table.component, source))
        .map(|(name, table)| (Some(name), table))
        .collect();
    let bare = PluginConfig::granted_nothing(source.clone());
    tables.extend(tables.is_empty().then_some((None, &bare)));
    let (plugins, file) = (Plugins::new(cache_dir.to_owned()), source.to_string());
    for (name, table) in tables {
        let own_name = name.map_or("NAME", String::as_str);
        let loaded =
            (*source != Source::FILES).then(|| plugins.load(own_name, bytes, table, &Secrets::default()));
        let report = match loaded {
            None => Report::of_files(own_name, table),
            Some(Ok(plugin)) => Report::new(&plugin, bytes),
            Some(Err(reason)) => return refuse(&file, &reason, out),
        };
        if out.json {
            let mut line = json!(report);
            (line["file"], line["ok"], line["plugin"]) = (json!(file), json!(true), json!(name));
            out.value(&line)?;
        } else {
            describe(&file, name, &report).iter().try_for_each(|line| out.line(one_line(line)))?;
        }
    }
    Ok(Exit::Done)
}

fn describe(file: &str, name: Option<&String>, report: &Report) -> Vec<String> {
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

fn is_same(one: &Source, other: &Source) -> bool {
    match (one, other) {
        (Source::File(one), Source::File(other)) => {
            one.canonicalize().is_ok_and(|one| other.canonicalize().is_ok_and(|other| one == other))
        }
        _ => one == other,
    }
}
