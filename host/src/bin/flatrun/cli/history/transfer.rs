//! `flatrun export` and `flatrun import`.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use flatrun::limits::EXPORT_HEADER;
use flatrun::{Error, check_export};

use crate::cli::exit::Exit;
use crate::cli::link::{Link, Route};
use crate::cli::output::waiting;
use flatrun::http::wire::history::Count;

/// How often an export may break off while its host stays healthy, before the command gives up.
const BREAKS: usize = 3;

pub(super) async fn export(link: &Link, route: Route, output: Option<PathBuf>) -> Result<Exit> {
    // Escaping control characters for a terminal would break the export's checksum.
    if output.is_none() && io::stdout().is_terminal() {
        let why = "an export is not for a terminal; give `--output FILE`, or redirect it";
        return Err(Error::Invalid(why.to_owned()).into());
    }
    // Write to a temporary file and rename it, unless that would replace a pipe or a device.
    let is_a_file = |path: &&PathBuf| !path.metadata().is_ok_and(|found| !found.is_file());
    if let Some(output) = output.as_ref().filter(is_a_file) {
        let unwritten = format!("cannot write {}", output.display());
        let folder = output.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        let mut temporary = tempfile::NamedTempFile::new_in(folder).context(unwritten.clone())?;
        waiting("exporting", download(link, &route, temporary.as_file_mut(), &unwritten)).await?;
        temporary.as_file().sync_all().context(unwritten.clone())?;
        temporary.persist(output).context(unwritten)?;
        File::open(folder)?.sync_all()?;
        return Ok(Exit::Done);
    }
    // What has gone into a pipe cannot be taken back if the export must start over.
    let unkept = format!(
        "cannot keep the export in {} until it is whole; give `--output FILE`, or set TMPDIR",
        std::env::temp_dir().display()
    );
    let mut temporary = tempfile::tempfile().context(unkept.clone())?;
    waiting("exporting", download(link, &route, &mut temporary, &unkept)).await?;
    tokio::task::spawn_blocking(move || {
        let mut out: Box<dyn Write> = match output {
            Some(path) => {
                Box::new(File::create(&path).with_context(|| format!("cannot write {}", path.display()))?)
            }
            None => Box::new(io::stdout()),
        };
        temporary.rewind().and_then(|()| io::copy(&mut temporary, &mut out)).and_then(|_| out.flush())?;
        Ok(Exit::Done)
    })
    .await?
}

/// Starts over if the holder changes, since an export reads one snapshot, which ends with its host.
async fn download(link: &Link, route: &Route, temporary: &mut File, unwritten: &str) -> Result<()> {
    let mut breaks = 0;
    loop {
        temporary.set_len(0).and_then(|()| temporary.rewind()).with_context(|| unwritten.to_owned())?;
        let mut response = link.open(route).await?;
        let broken = loop {
            match response.chunk().await {
                Ok(Some(chunk)) => temporary.write_all(&chunk).with_context(|| unwritten.to_owned())?,
                Ok(None) => return Ok(()),
                Err(broken) => break broken,
            }
        };
        breaks += usize::from(link.has_healthy_holder().await);
        if breaks == BREAKS {
            return Err(broken)
                .context("the export broke off, and the host's log says why; run `flatrun verify`");
        }
    }
}

pub(super) async fn import(link: &Link, path: &Path) -> Result<Count> {
    let path = path.to_owned();
    let file = tokio::task::spawn_blocking(move || rereadable(&path)).await??;
    link.upload(Route::host("import"), &file).await
}

/// The export as a file, which can be sent again if the holder changes.
fn rereadable(path: &Path) -> Result<File, Error> {
    let unread = |why: io::Error| Error::Invalid(format!("cannot read {}: {why}", path.display()));
    let file = (path != Path::new("-")).then(|| File::open(path)).transpose().map_err(unread)?;
    let mut input: Box<dyn Read> =
        file.as_ref().map_or_else(|| Box::new(io::stdin()) as _, |file| Box::new(file) as _);
    let mut start = Vec::new();
    input.by_ref().take(EXPORT_HEADER as u64).read_to_end(&mut start).map_err(unread)?;
    check_export(&start)?;
    if let Some(file) = file.as_ref().filter(|file| file.metadata().is_ok_and(|found| found.is_file())) {
        return file.try_clone().map_err(unread);
    }
    let mut copy = tempfile::tempfile().map_err(unread)?;
    io::copy(&mut start.chain(input), &mut copy).and_then(|_| copy.rewind()).map_err(unread)?;
    Ok(copy)
}
