//! `flatrun export` and `flatrun import`.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::Error;
use crate::api::wire::history::Count;
use crate::cli::exit::Exit;
use crate::cli::link::{Link, Route};
use crate::cli::output::waiting;
use crate::history::{HEADER_BYTES, check_header};

pub(super) async fn export(link: &Link, route: Route, output: Option<PathBuf>) -> Result<Exit> {
    // Its checksum covers the bytes as they are, so the programs' text cannot be quoted.
    if output.is_none() && io::stdout().is_terminal() {
        let why = "an export is not for a terminal; give `--output FILE`, or redirect it";
        return Err(Error::Invalid(why.to_owned()).into());
    }
    let copy = async |out: &mut dyn Write| {
        let mut response = link.open(&route).await?;
        let broken = "the export broke off, and the host's log says why; run it again, or `flatrun verify`";
        while let Some(chunk) = response.chunk().await.context(broken)? {
            out.write_all(&chunk)?;
        }
        anyhow::Ok(out.flush()?)
    };
    let Some(output) = output else { return copy(&mut io::stdout()).await.map(|()| Exit::Done) };
    let unwritten = || format!("cannot write {}", output.display());
    // A rename would put a file in the place of a pipe or a device.
    if output.metadata().is_ok_and(|found| !found.is_file()) {
        return copy(&mut File::create(&output).with_context(unwritten)?).await.map(|()| Exit::Done);
    }
    let folder = output.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    let mut draft = tempfile::NamedTempFile::new_in(folder).with_context(unwritten)?;
    waiting("exporting", copy(&mut draft)).await?;
    draft.as_file().sync_all().with_context(unwritten)?;
    draft.persist(&output).with_context(unwritten)?;
    Ok(Exit::Done)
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
    input.by_ref().take(HEADER_BYTES as u64).read_to_end(&mut start).map_err(unread)?;
    check_header(&start)?;
    if let Some(file) = file.as_ref().filter(|file| file.metadata().is_ok_and(|found| found.is_file())) {
        return file.try_clone().map_err(unread);
    }
    let mut copy = tempfile::tempfile().map_err(unread)?;
    io::copy(&mut start.chain(input), &mut copy).and_then(|_| copy.rewind()).map_err(unread)?;
    Ok(copy)
}
