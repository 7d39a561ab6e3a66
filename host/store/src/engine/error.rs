//! fjall's errors and the damage check's findings, in words for the user.

use std::path::Path;
use std::{io, iter};

use flatrun_kernel::error::Error;
use flatrun_system::open_files;

#[derive(Debug, thiserror::Error)]
pub(super) enum OpenError {
    #[error("{0}")]
    Damaged(String),
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("{}", cause(.0))]
    Fjall(#[from] fjall::Error),
}

impl OpenError {
    pub fn missing(folder: &Path, path: &Path) -> Self {
        Self::Damaged(format!("{} is missing", relative(folder, path)))
    }

    pub fn in_store(self, folder: &Path) -> Error {
        let folder = folder.display();
        Error::Store(match self {
            Self::Damaged(why) => format!("the store in {folder} is damaged, and was left as it is: {why}"),
            other => format!("cannot open the store in {folder}: {other}"),
        })
    }
}

pub(super) fn relative(folder: &Path, path: &Path) -> String {
    path.strip_prefix(folder).unwrap_or(path).display().to_string()
}

pub fn read_failed(error: fjall::Error) -> Error {
    Error::Store(format!("cannot read the store: {}", cause(&error)))
}

pub(super) fn write_failed(error: fjall::Error) -> Error {
    Error::Store(format!("cannot write to the store: {}", cause(&error)))
}

/// fjall words its errors for its own developers, so the operating system's error is shown if there is one.
pub fn cause(error: &fjall::Error) -> String {
    let mut causes = iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
    match causes.find_map(|cause| cause.downcast_ref::<io::Error>()) {
        Some(io) => open_files::shortage_in(io).unwrap_or_else(|| io.to_string()),
        None if matches!(error, fjall::Error::Poisoned) => open_files::shortage().unwrap_or_else(|| {
            "a write or a sync failed; the disk may be full, or too many files were open".to_owned()
        }),
        None => format!("{error:?}"),
    }
}
