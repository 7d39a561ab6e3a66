//! `flatrun build`.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, bail};
use flatrun::Error;
use flatrun::project::{BuildConfig, Kind, Project};
use flatrun::text::sha256;
use indicatif::HumanBytes;
use serde_json::json;
use tokio::task::{block_in_place, spawn_blocking};

use super::bundled::{self, BUILD};
use super::languages;
use super::sources::Sources;
use crate::cli::exit::{self, Exit};
use crate::cli::output::{Output, one_line, short_path, waiting};

const POLL_EVERY: Duration = Duration::from_millis(150);

pub(super) async fn run(file: &Path, load: bool, out: Output) -> Result<Exit> {
    let began = Instant::now();
    let (project, table) = read(file)?;
    let bytes = build(&project, &table, load).await?;
    let (component, sha256) = (short_path(&table.component), sha256(&bytes));
    if out.json {
        out.value(&json!({ "component": table.component.to_string_lossy(), "sha256": sha256, "bytes": bytes.len() }))?;
        return Ok(Exit::Done);
    }
    let (size, seconds) = (HumanBytes(bytes.len() as u64), began.elapsed().as_secs_f32());
    out.line(one_line(&format!("Built {component} ({size}) in {seconds:.1} s")))?;
    // The config may name the source, whose digest is not the built file's.
    let reducer =
        (table.kind == Kind::Reducer).then(|| block_in_place(|| project.reducer_digest())).flatten();
    if let Some(sha256) = reducer.filter(|digest| project.reducer_sha256() != Some(digest)) {
        out.line(
            "Confirm it with `flatrun settle SESSION confirm` when a session asks, or under [reducer] with",
        )?;
        out.line(format_args!("sha256 = \"{sha256}\""))?;
    }
    Ok(Exit::Done)
}

fn read(file: &Path) -> Result<(Project, BuildConfig), Error> {
    let project = Project::read(file)?;
    let table = project.build().cloned().ok_or_else(|| {
        Error::Config(format!(
            "{} has no [build] table; `flatrun new` makes a folder with one",
            short_path(file)
        ))
    })?;
    Ok((project, table))
}

/// Ends only with the process. After a failed build a running host keeps the last good one.
pub(super) async fn watch(file: &Path, load: bool, out: Output) -> Result<Exit> {
    let (project, _) = read(file)?;
    let mut sources = Sources::of(project.dir());
    loop {
        if let Err(error) = run(file, load, out).await
            && let closed @ Exit::Signal(_) = exit::report(&error, out)
        {
            return Ok(closed);
        }
        out.note("Watching for changes. Ctrl-C ends it.");
        // An editor may save in several steps, so the files must first stand still.
        let mut changed = false;
        loop {
            tokio::time::sleep(POLL_EVERY).await;
            let now = Sources::of(project.dir());
            if now != sources {
                (sources, changed) = (now, true);
            } else if changed {
                break;
            }
        }
    }
}

pub(super) fn is_stale(project: &Project, table: &BuildConfig) -> bool {
    let built = table.component.metadata().and_then(|file| file.modified());
    built.ok().is_none_or(|built| Sources::of(project.dir()).changed_since(built))
}

/// Replaces the component in one step. With `load`, only if the new one loads.
pub(super) async fn build(project: &Project, table: &BuildConfig, load: bool) -> Result<Vec<u8>> {
    let _one_at_a_time = block_in_place(|| super::tools::lock(&project.dir().join(BUILD)))?;
    let began = SystemTime::now();
    bundled::write_sdk(project.dir(), table.language)?;
    let mut bytes = block_in_place(|| languages::compile(project, table))?;
    if load {
        let (project, table) = (project.clone(), table.clone());
        let loading = spawn_blocking(move || match project.precompile(&table, &bytes)? {
            Some(why) => bail!("the host would refuse it as a {}: {why}", table.kind.name()),
            None => Ok(bytes),
        });
        bytes = waiting("compiling it for this machine", loading).await??;
    }
    replace(&table.component, &bytes, began)
        .with_context(|| format!("cannot write {}", short_path(&table.component)))?;
    Ok(bytes)
}

/// The file gets the time at which the build began, so that an edit during the build leaves it stale.
fn replace(component: &Path, bytes: &[u8], began: SystemTime) -> std::io::Result<()> {
    let draft = component.with_extension("wasm.new");
    component.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mut file = File::create(&draft)?;
    file.write_all(bytes)?;
    file.set_modified(began)?;
    fs::rename(draft, component)
}
