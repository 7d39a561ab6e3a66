//! The store's folder: its format file, its lock, and the files beside the data.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::json::Json;

/// The version that this build writes, and the newest that it reads.
const FORMAT: u32 = 2;
/// While an upgrade is unfinished, the format file has a line with this and the last id that was upgraded.
const UPGRADED: &str = "upgraded through ";
const FORMAT_FILE: &str = "format";
const NEW_FORMAT_FILE: &str = "format.new";
const LOCK: &str = "lock";
const OWNER_ONLY: u32 = 0o700;

/// A store's folder, locked for this process.
pub struct Folder {
    path: PathBuf,
    id: String,
    lock: File,
}

struct FormatFile {
    format: u32,
    id: String,
    upgraded: Option<String>,
}

impl Folder {
    /// Makes the store if the folder is missing or empty. A folder that is refused is left untouched.
    pub fn lock(path: &Path) -> Result<Self> {
        let failed =
            |error: io::Error| Error::Store(format!("cannot open the store in {}: {error}", path.display()));
        DirBuilder::new().recursive(true).mode(OWNER_ONLY).create(path).map_err(failed)?;
        // List the folder before reading the format file: a process that is making the store writes
        // that file first.
        let mut names = fs::read_dir(path).map_err(failed)?.flatten().map(|entry| entry.file_name());
        let in_use = names.any(|name| name != LOCK && name != NEW_FORMAT_FILE);
        if read_format_file(path)?.is_none() && in_use {
            // Whoever holds the lock may be putting a backup in place.
            let is_held = |lock: File| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock));
            let is_busy = File::open(path.join(LOCK)).is_ok_and(is_held);
            return Err(if is_busy { Error::StoreBusy(path.to_owned()) } else { not_ours(path) });
        }
        let lock = File::options().create(true).append(true).open(path.join(LOCK)).map_err(failed)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::StoreBusy(path.to_owned()),
            TryLockError::Error(error) => failed(error),
        })?;
        fs::set_permissions(path, Permissions::from_mode(OWNER_ONLY)).map_err(failed)?;
        let id = match read_format_file(path)? {
            Some(file) => file.id,
            None => make_store(path).map_err(failed)?,
        };
        Ok(Self { path: path.to_owned(), id, lock })
    }

    /// Makes sure that the store exists, without keeping its lock, so that files may be put beside its data.
    pub fn prepare(path: &Path) -> Result<()> {
        while read_format_file(path)?.is_none() {
            match Self::lock(path) {
                Ok(folder) => folder.unlock(),
                Err(Error::StoreBusy(_)) => std::thread::sleep(std::time::Duration::from_millis(1)),
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Gives an older store the current format number. Returns the last session id that has been
    /// upgraded, or `None` if the upgrade is complete.
    pub(super) fn begin_upgrade(&self) -> Result<Option<String>> {
        match read_format_file(&self.path)?.ok_or_else(|| not_ours(&self.path))? {
            FormatFile { format: FORMAT, upgraded, .. } => Ok(upgraded),
            _ => self.note_upgrade(Some("")).map(|()| Some(String::new())),
        }
    }

    pub(super) fn note_upgrade(&self, through: Option<&str>) -> Result<()> {
        write_format_file(&self.path, &self.id, through).map_err(|error| {
            Error::Store(format!("cannot upgrade the store in {}: {error}", self.path.display()))
        })
    }

    /// Whether an upgrade has begun and not ended. The host that holds the store answers no request meanwhile.
    pub fn is_upgrading(path: &Path) -> bool {
        matches!(read_format_file(path), Ok(Some(FormatFile { upgraded: Some(_), .. })))
    }

    /// The store's id, chosen at random when the store was made.
    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Closing the lock file would not be enough: a child process shares it between its fork and its exec.
    pub fn unlock(&self) {
        if let Err(error) = self.lock.unlock() {
            tracing::warn!("cannot unlock the store: {error}");
        }
    }
}

fn read_format_file(path: &Path) -> Result<Option<FormatFile>> {
    let text = match fs::read_to_string(path.join(FORMAT_FILE)) {
        Ok(text) => text,
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        Err(error) if matches!(error.kind(), ErrorKind::InvalidData | ErrorKind::IsADirectory) => {
            return Err(not_ours(path));
        }
        Err(error) => {
            return Err(Error::Store(format!("cannot read the store in {}: {error}", path.display())));
        }
    };
    let mut words = text.strip_prefix("flatrun store ").unwrap_or_default().split_whitespace();
    match (words.next().and_then(|format| format.parse::<u32>().ok()), words.next()) {
        (Some(format), _) if format > FORMAT => Err(Error::Store(format!(
            "the store in {} has format {format}, and this flatrun reads up to {FORMAT}; use a newer flatrun",
            path.display()
        ))),
        (Some(format @ 1..), Some(id)) => {
            let upgraded = text.lines().find_map(|line| line.strip_prefix(UPGRADED));
            // If the id is unreadable, the upgrade starts over, which does no harm.
            let upgraded = upgraded.map(|json| serde_json::from_str(json).unwrap_or_default());
            Ok(Some(FormatFile { format, id: id.to_owned(), upgraded }))
        }
        _ => Err(not_ours(path)),
    }
}

fn write_format_file(path: &Path, id: &str, upgraded: Option<&str>) -> io::Result<()> {
    let mut new = File::create(path.join(NEW_FORMAT_FILE))?;
    write!(new, "flatrun store {FORMAT}\n{id}\n")?;
    upgraded.iter().try_for_each(|through| writeln!(new, "{UPGRADED}{}", Json::of(through)))?;
    new.sync_all()?;
    fs::rename(path.join(NEW_FORMAT_FILE), path.join(FORMAT_FILE))?;
    File::open(path)?.sync_all()
}

/// Returns the new store's id.
fn make_store(path: &Path) -> io::Result<String> {
    let id = flatrun_system::random::id();
    write_format_file(path, &id, None)?;
    fs::write(path.join(".gitignore"), "*\n")?;
    path.parent().map_or(Ok(()), |parent| File::open(parent)?.sync_all())?;
    Ok(id)
}

fn not_ours(path: &Path) -> Error {
    Error::Store(format!(
        "{} holds files that are not a flatrun store; point `store` at a new or empty folder",
        path.display()
    ))
}
